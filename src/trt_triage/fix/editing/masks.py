"""Boolean-mask indexing, as exporters spell it, restated on whole tensors."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing.editor import Editor
from trt_triage.fix.editing.nodes import (
    behind,
    constant,
    in_order_of_use,
    integers,
    is_used,
    known,
    made_by,
    operand,
    operands,
    optional,
    reads,
    require,
)
from trt_triage.graph.operators import ELEMENTWISE, MOVEMENT, REDUCTIONS

T = ir.DataType
_REPEATABLE = ELEMENTWISE | REDUCTIONS | MOVEMENT - {"Split"} | {"Shape"}


def mask_of(indices: ir.Value, editor: Editor) -> ir.Value:
    """The mask whose set positions these [count, rank] indices list."""
    if (concat := made_by(indices, "Concat")) is not None:
        # x[torch.where(mask)] takes the indices apart by column and puts them together again.
        require(concat.attributes.get_int("axis") in (1, -1))
        columns = [_column(value) for value in operands(concat)]
        indices = columns[0][0]
        mask = mask_of(indices, editor)
        require(columns == [(indices, axis) for axis in range(editor.facts.rank(mask))])
        return mask
    transpose = known(made_by(indices, "Transpose"))
    require(list(transpose.attributes.get_ints("perm", [1, 0])) == [1, 0])
    mask = operand(known(made_by(operand(transpose), "NonZero")))
    while (idle := made_by(mask, "Expand", "Identity")) is not None:
        if not editor.facts.same_sizes(operand(idle), mask, slice(None)):
            break
        mask = operand(idle)
    return mask


def _column(value: ir.Value) -> tuple[ir.Value, int]:
    value = behind(value, "Unsqueeze", "Expand", "Squeeze")
    node = known(made_by(value, "Split", "Slice"))
    if node.op_type == "Split":
        require(node.attributes.get_int("axis", 0) in (1, -1))
        require(set(integers(node, "split", 1) or [1]) == {1})
        return operand(node), known(value.index())
    (start,) = known(integers(node, "starts", 1))[:1]
    require(integers(node, "axes", 3) == [1] and integers(node, "ends", 2) == [start + 1])
    return operand(node), start


def condition(mask: ir.Value, data: ir.Value, editor: Editor) -> ir.Value:
    """The mask as booleans, lined up with the leading axes of `data`."""
    axes = range(editor.facts.rank(mask), editor.facts.rank(data))
    mask = editor.cast(mask, T.BOOL)
    return editor.along("Unsqueeze", mask, axes) if axes else mask


def everywhere(
    value: ir.Value, mask: ir.Value, data: ir.Value, editor: Editor, flattened: bool = False
) -> ir.Value:
    """Compute `value`, given for the selected elements of `data` only, for all of them.

    With `flattened`, it may have been fitted to their number, as a ScatterND's updates are.
    """
    facts, rank = editor.facts, editor.facts.rank(data)
    _assume_lined_up(mask, data, editor)
    selecting = _selecting(value)
    rows = mask
    if flattened and (source := _first_elements(value, selecting)) is not None:
        if source not in selecting and set(facts.dims(source)) - {1}:
            return _in_order(source, mask, data, editor)
        require(facts.rank(mask) == rank)
        value = source
        if (flat := made_by(source, "Reshape")) is not None and facts.rank(source) == 1:
            value = operand(flat)
            if value in selecting:
                rows = _rows(mask, rank + 1 - facts.rank(value), editor)
                require(_same_rows(value, data, rank - facts.rank(rows), editor))
    trailing = rank - facts.rank(rows)
    while flattened and (fitted := made_by(value, "Expand", "Reshape")) is not None:
        if operand(fitted, 1) not in selecting:
            break
        value = operand(fitted)
        require(fitted.op_type == "Expand" or _same_rows(value, data, trailing, editor))
    return _spread(value, selecting, rows, data, editor)


def _spread(
    value: ir.Value, selecting: set[ir.Value], mask: ir.Value, data: ir.Value, editor: Editor
) -> ir.Value:
    """`value` has a row for each element of `mask` that is set."""
    facts = editor.facts
    trailing = facts.rank(data) - facts.rank(mask)
    whole: dict[ir.Value, ir.Value] = {}

    def of(value: ir.Value) -> ir.Value:
        if value not in selecting:  # It must be the same for every selected row.
            dims = facts.dims(value)
            require(len(dims) <= trailing or (len(dims) == trailing + 1 and dims[0] == 1))
        return whole.get(value, value)

    def needs(node: ir.Node) -> list[ir.Value]:
        return [] if node.op_type == "GatherND" else [v for v in operands(node) if v in selecting]

    for node in in_order_of_use([value] if value in selecting else [], needs):
        if node.op_type == "GatherND":
            result = operand(node)
            require(_same(mask_of(operand(node, 1), editor), mask) and result not in selecting)
            require(not node.attributes.get_int("batch_dims", 0))
            require(facts.rank(result) == facts.rank(data))
            _assume_lined_up(mask, result, editor)
        elif made_by(node.outputs[0], *ELEMENTWISE):
            inputs = [item and of(item) for item in node.inputs]
            if node.op_type == "Div" and known(facts.dtype(operand(node))).is_integer():
                # The elements that are left out must not be divided by: a zero would trap.
                one = editor.like(1, operand(node))
                inputs[1] = editor.op("Where", condition(mask, data, editor), inputs[1], one)
            result = editor.repeat(node, inputs)[0]
        else:
            require(trailing and not node.domain and not selecting.intersection(node.inputs[1:]))
            result = _along_rows(node, of(operand(node)), editor)
        require(not any(map(is_used, node.outputs[1:])))
        whole[node.outputs[0]] = result
    return of(value)


def _assume_lined_up(mask: ir.Value, data: ir.Value, editor: Editor) -> None:
    """ONNX lets a mask be smaller than what it selects from. PyTorch does not."""
    editor.assume(
        f"The mask {mask.name} has the shape of the leading axes of {data.name}",
        unless=editor.facts.same_sizes(mask, data, slice(editor.facts.rank(mask))),
    )


def _same_rows(value: ir.Value, data: ir.Value, trailing: int, editor: Editor) -> bool:
    """Whether the value is a list of rows like those of `data`, or is one number."""
    facts = editor.facts
    if set(facts.dims(value)) <= {1}:
        return True
    same = not trailing or facts.same_sizes(value, data, slice(-trailing, None))
    return same and facts.rank(value) == trailing + 1


def _along_rows(node: ir.Node, rows: ir.Value, editor: Editor) -> ir.Value:
    """A linear layer, softmax or normalization over the last axis treats each row alone."""
    get = node.attributes
    if node.op_type == "Gemm":
        require(
            not get.get_int("transA", 0)
            and get.get_float("alpha", 1) == get.get_float("beta", 1) == 1
        )
        weights, bias = operand(node, 1), optional(node, 2)
        require(bias is None or editor.facts.rank(bias) < 2)
        product = editor.op(
            "MatMul", rows, editor.op("Transpose", weights) if get.get_int("transB", 0) else weights
        )
        return product if bias is None else editor.op("Add", product, bias)
    if node.op_type == "MatMul":
        require(editor.facts.rank(operand(node, 1)) == 2)
    else:
        require(node.op_type in ("LayerNormalization", "LogSoftmax", "Softmax"))
        require(get.get_int("axis", -1 if editor.opset >= 13 else 1) == -1)
    return editor.repeat(node, [rows, *node.inputs[1:]])[0]


def _in_order(source: ir.Value, mask: ir.Value, data: ir.Value, editor: Editor) -> ir.Value:
    """`masked_scatter`: the nth selected element takes the nth element of the source."""
    require(editor.facts.rank(mask) == editor.facts.rank(data))
    chosen = editor.op("Reshape", editor.cast(editor.cast(mask, T.BOOL), T.INT32), [-1])
    count = editor.cast(editor.op("CumSum", chosen, 0), T.INT64)
    flat = editor.op("Reshape", source, [-1])
    padded = editor.op("Pad", flat, [1, 0])  # For the elements before the first selected one.
    return editor.op("Reshape", editor.op("Gather", padded, count), editor.op("Shape", data))


def _first_elements(value: ir.Value, selecting: set[ir.Value]) -> ir.Value | None:
    """The vector of which this value is as much as there are selected elements."""
    node = made_by(value, "Slice")
    if node is None or optional(node, 2) not in selecting or optional(node, 4) is not None:
        return None
    return operand(node) if integers(node, "starts", 1) == [0] else None


def _selecting(value: ir.Value) -> set[ir.Value]:
    """Of the values that this one is computed from, those that come from a NonZero."""
    found: set[ir.Value] = set()
    for node in in_order_of_use([value], reads):
        if node.op_type == "NonZero" or found.intersection(reads(node)):
            found.update(node.outputs)
    return found


def _rows(mask: ir.Value, rank: int, editor: Editor) -> ir.Value:
    """The mask of this rank that was broadcast over trailing axes to give `mask`."""
    full = mask
    while editor.facts.rank(mask) > rank:
        node = known(made_by(mask, "Expand", "Identity", "Unsqueeze"))
        before, after = editor.facts.rank(operand(node)), editor.facts.rank(mask)
        if node.op_type == "Unsqueeze":
            require(all(axis % after >= before for axis in known(integers(node, "axes", 1))))
        else:
            require(before == after)
        mask = operand(node)
    require(editor.facts.rank(mask) == rank)
    _assume_lined_up(mask, full, editor)
    return mask


def _same(first: ir.Value, second: ir.Value) -> bool:
    """`x[x > 0] = f(x[x > 0])` computes its mask twice."""
    pending: list[tuple[ir.Value | None, ir.Value | None]] = [(first, second)]
    seen = set()
    while pending:
        pair = pending.pop()
        if pair[0] is pair[1] or pair in seen:
            continue
        seen.add(pair)
        one, other = map(constant, pair)
        if one is not None and other is not None:
            if one.dtype != other.dtype or not np.array_equal(one, other):
                return False
            continue
        a, b = (made_by(value, *_REPEATABLE) for value in pair)
        if a is None or b is None or _operation(a) != _operation(b):
            return False
        pending += zip(a.inputs, b.inputs, strict=True)
    return True


def _operation(node: ir.Node) -> object:
    return node.op_type, len(node.inputs), {name: a.value for name, a in node.attributes.items()}
