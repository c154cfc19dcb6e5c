"""Boolean-mask indexing, as exporters spell it, restated on whole tensors."""

import math

import onnx_ir as ir

from trt_triage.model.editing.editor import Editor
from trt_triage.model.editing.nodes import (
    ELEMENTWISE,
    behind,
    constant,
    integers,
    known,
    made_by,
    operand,
    operands,
    require,
    upstream,
)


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
    mask = editor.cast(mask, ir.DataType.BOOL)
    return editor.along("Unsqueeze", mask, axes) if axes else mask


def everywhere(value: ir.Value, mask: ir.Value, data: ir.Value, editor: Editor) -> ir.Value:
    """Compute `value`, given for the selected elements of `data` only, for all of them."""
    trailing = editor.facts.rank(data) - editor.facts.rank(_root(mask))

    def spread(value: ir.Value) -> ir.Value:
        if (gather := made_by(value, "GatherND")) is not None and _selects(value):
            require(_same(_root(mask_of(operand(gather, 1), editor)), _root(mask)))
            require(editor.facts.rank(operand(gather)) == editor.facts.rank(data))
            return operand(gather)
        if (node := made_by(value, *ELEMENTWISE)) is not None and _selects(value):
            inputs = [None if item is None else spread(item) for item in node.inputs]
            return editor.repeat(node, inputs)[0]
        # Anything else must be the same for every selected row.
        dims = editor.facts.dims(value)
        require(all(dim == 1 for dim in dims[: max(len(dims) - trailing, 0)]))
        require(len(dims) <= editor.facts.rank(data))
        return value

    return spread(_unadapted(value, editor))


def _unadapted(value: ir.Value, editor: Editor) -> ir.Value:
    """Drop the nodes with which exporters fit a value to the number of selected elements."""
    while (node := made_by(value, "Expand", "Reshape", "Slice")) is not None:
        if node.op_type == "Slice":
            require(integers(node, "starts", 1) == [0] and _selects(operand(node, 2)))
        elif not _adapts(node, editor):
            break
        value = operand(node)
    return value


def _adapts(node: ir.Node, editor: Editor) -> bool:
    target = constant(operand(node, 1))
    if target is not None:
        return node.op_type == "Reshape" and target.size == 1 and math.prod(target.flat) == -1
    return not editor.facts.follows_shapes(operand(node, 1))


def _selects(value: ir.Value) -> bool:
    return any(node.op_type == "NonZero" for node in upstream([value]))


def _root(mask: ir.Value) -> ir.Value:
    """The mask before it was broadcast over trailing axes."""
    mask = behind(mask, "Expand", "Identity")
    while (node := made_by(mask, "Unsqueeze")) and integers(node, "axes", 1) == [-1]:
        mask = operand(node)
    return mask


def _same(first: ir.Value | None, second: ir.Value | None) -> bool:
    """`x[x > 0] = f(x[x > 0])` computes its mask twice."""
    if first is second or first is None or second is None:
        return first is second
    if (one := constant(first)) is not None and (other := constant(second)) is not None:
        return one.shape == other.shape and bool((one == other).all())
    a, b = made_by(first, *ELEMENTWISE), made_by(second, *ELEMENTWISE)
    return (
        a is not None
        and b is not None
        and (a.op_type, len(a.inputs), str(a.attributes))
        == (b.op_type, len(b.inputs), str(b.attributes))
        and all(map(_same, a.inputs, b.inputs))
    )
