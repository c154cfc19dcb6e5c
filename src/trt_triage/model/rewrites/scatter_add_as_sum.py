"""A scatter that adds, restated as a sum of the updates whose index matches each position."""

import onnx_ir as ir

from trt_triage.model.editing.editor import Editor
from trt_triage.model.editing.nodes import known, operand, operands, require
from trt_triage.model.editing.rewrite import Grade, Rewrite


def edit(node: ir.Node, editor: Editor) -> None:
    require(node.attributes.get_string("reduction", "none") == "add")
    data, indices, updates = operands(node)
    indices = editor.cast(indices, ir.DataType.INT64)
    sums = _sum_by_row if node.op_type == "ScatterND" else _sum_by_element
    editor.replace(editor.op("Add", data, sums(node, indices, updates, editor)))


def _sum_by_element(
    node: ir.Node, indices: ir.Value, updates: ir.Value, editor: Editor
) -> ir.Value:
    data = operand(node)
    rank = editor.facts.rank(data)
    axis = node.attributes.get_int("axis", 0) % rank
    size = editor.size(data, axis)
    positions = editor.op("Reshape", editor.op("Range", 0, size, 1), [-1] + [1] * (rank - axis - 1))
    indices, updates = (
        editor.along("Unsqueeze", v, [axis + 1]) for v in (editor.modulo(indices, size), updates)
    )
    landed = editor.op(
        "Where", editor.op("Equal", indices, positions), updates, editor.like(0, data)
    )
    sums = editor.along("ReduceSum", landed, [axis], keepdims=0)
    # On the other axes, the indices may be smaller than the data.
    missing = editor.op("Sub", editor.op("Shape", data), editor.op("Shape", sums))
    return editor.op("Pad", sums, editor.concat([0] * rank, missing))


def _sum_by_row(node: ir.Node, indices: ir.Value, updates: ir.Value, editor: Editor) -> ir.Value:
    data = operand(node)
    dtype = known(editor.facts.dtype(data))
    require(dtype.is_floating_point())
    depth = known(editor.facts.dims(operand(node, 1))[-1])
    indices = editor.op("Reshape", indices, [-1, depth])
    flat, rows = editor.constant(0), editor.constant(1)
    for axis in range(depth):
        size = editor.size(data, axis)
        index = editor.modulo(editor.op("Gather", indices, axis, axis=1), size)
        flat, rows = (
            editor.op("Add", editor.op("Mul", flat, size), index),
            editor.op("Mul", rows, size),
        )
    lands = editor.op("Equal", editor.along("Unsqueeze", editor.op("Range", 0, rows, 1), [1]), flat)
    updates = editor.op("Reshape", updates, editor.concat(editor.op("Shape", flat), [-1]))
    sums = editor.op("MatMul", editor.cast(lands, dtype), updates)
    return editor.op("Reshape", sums, editor.op("Shape", data))


REWRITE = Rewrite(
    summary="Compute a scatter-add by comparing every index with every position",
    grade=Grade.RANGE,
    caveat="Holds for finite updates. Its memory grows with the positions times the updates.",
    patterns=("scatter-reduction",),
    edit=edit,
    ops=("ScatterElements", "ScatterND"),
    before="out = out.index_add(0, index, source)",
    after="out = out + (torch.arange(len(out))[:, None] == index).float() @ source",
)
