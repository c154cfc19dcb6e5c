"""Boolean-mask indexing, as exporters spell it, restated on whole tensors."""

import math
from functools import cache

import onnx_ir as ir

from trt_triage.model.editing.editor import Editor
from trt_triage.model.editing.nodes import (
    ELEMENTWISE,
    MOVEMENT,
    REDUCTIONS,
    behind,
    constant,
    integers,
    known,
    made_by,
    operand,
    operands,
    optional,
    require,
    upstream,
)

T = ir.DataType


def mask_of(indices: ir.Value, editor: Editor) -> ir.Value:
    """The mask whose set positions these [count, rank] indices list."""
    if (concat := made_by(indices, "Concat")) is not None:
        # x[torch.where(mask)] takes the indices apart by column and puts them together again.
        columns = [_column(value) for value in operands(concat)]
        indices = columns[0][0]
        mask = mask_of(indices, editor)
        require(columns == [(indices, axis) for axis in range(editor.facts.rank(mask))])
        return mask
    return operand(known(made_by(operand(known(made_by(indices, "Transpose"))), "NonZero")))


def _column(value: ir.Value) -> tuple[ir.Value, int]:
    value = behind(value, "Unsqueeze", "Expand", "Squeeze")
    node = known(made_by(value, "Split", "Slice"))
    if node.op_type == "Split":
        return operand(node), known(value.index())
    require(integers(node, "axes", 3) == [1])
    return operand(node), known(integers(node, "starts", 1))[0]


def condition(mask: ir.Value, data: ir.Value, editor: Editor) -> ir.Value:
    """The mask as booleans, lined up with the leading axes of `data`."""
    axes = range(editor.facts.rank(mask), editor.facts.rank(data))
    mask = editor.cast(mask, T.BOOL)
    return editor.along("Unsqueeze", mask, axes) if axes else mask


def everywhere(value: ir.Value, mask: ir.Value, data: ir.Value, editor: Editor) -> ir.Value:
    """Compute `value`, given for the selected elements of `data` only, for all of them."""
    root, rank = _root(mask, editor), editor.facts.rank(data)
    trailing = rank - editor.facts.rank(root)

    @cache
    def spread(value: ir.Value) -> ir.Value:
        node = value.producer()
        if node is None or not _selects(value):  # It must be the same for every selected row.
            dims = editor.facts.dims(value)
            require(len(dims) <= rank and set(dims[: max(len(dims) - trailing, 0)]) <= {1})
            return value
        if node.op_type == "GatherND":
            require(_same(_root(mask_of(operand(node, 1), editor), editor), root))
            require(editor.facts.rank(operand(node)) == rank and not _selects(operand(node)))
            return operand(node)
        if made_by(value, *ELEMENTWISE):
            return editor.repeat(node, [item and spread(item) for item in node.inputs])[0]
        require(trailing and not any(map(_selects, operands(node)[1:])))
        return _along_rows(node, spread(operand(node)), editor)

    inner = _unadapted(value, editor)
    if made_by(value, "Slice") and not _selects(inner) and set(editor.facts.dims(inner)) - {1}:
        return _in_order(inner, mask, data, editor)
    return spread(inner)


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


def _unadapted(value: ir.Value, editor: Editor) -> ir.Value:
    """Drop the nodes with which exporters fit a value to the number of selected elements."""
    while (node := made_by(value, "Expand", "Reshape", "Slice")) and _adapts(node, editor):
        value = operand(node)
    return value


def _adapts(node: ir.Node, editor: Editor) -> bool:
    if node.op_type == "Slice":
        start = constant(optional(node, 1))
        return start is not None and start.tolist() == [0] and _selects(operand(node, 2))
    target = constant(operand(node, 1))
    if target is not None:
        return node.op_type == "Reshape" and target.size == 1 and math.prod(target.flat) == -1
    return not editor.facts.follows_shapes(operand(node, 1))


def _selects(value: ir.Value) -> bool:
    return any(node.op_type == "NonZero" for node in upstream([value]))


def _root(mask: ir.Value, editor: Editor) -> ir.Value:
    """The mask before it was broadcast over trailing axes."""
    mask = behind(mask, "Expand", "Identity")
    while (node := made_by(mask, "Unsqueeze")) and integers(node, "axes", 1) in (
        [-1],
        [editor.facts.rank(mask) - 1],
    ):
        mask = operand(node)
    return mask


def _same(first: ir.Value | None, second: ir.Value | None) -> bool:
    """`x[x > 0] = f(x[x > 0])` computes its mask twice."""
    if first is second or first is None or second is None:
        return first is second
    if (one := constant(first)) is not None and (other := constant(second)) is not None:
        return one.shape == other.shape and bool((one == other).all())
    a, b = (made_by(v, *ELEMENTWISE, *MOVEMENT - {"Split"}, *REDUCTIONS) for v in (first, second))
    return (
        a is not None
        and b is not None
        and (a.op_type, len(a.inputs), str(a.attributes))
        == (b.op_type, len(b.inputs), str(b.attributes))
        and all(map(_same, a.inputs, b.inputs))
    )
