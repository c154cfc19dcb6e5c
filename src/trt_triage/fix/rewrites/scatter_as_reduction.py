"""A scatter that combines, as a reduction over the updates whose index matches each position."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import operand, operands

_REDUCTIONS = {
    "add": ("Add", "ReduceSum", 0.0),
    "mul": ("Mul", "ReduceProd", 1.0),
    "max": ("Max", "ReduceMax", -np.inf),
    "min": ("Min", "ReduceMin", np.inf),
}
"""How two results combine, how many do, and the element that changes nothing."""


def edit(node: ir.Node, editor: Editor) -> None:
    combine, reduce, neutral = known(
        _REDUCTIONS.get(node.attributes.get_string("reduction", "none"))
    )
    data, indices, updates = operands(node)
    if not known(editor.facts.dtype(data)).is_floating_point():
        require(np.isfinite(neutral))
        fits = combine == "Add" and editor.facts.sum_fits(updates)
        editor.assume(f"What {node.name} combines does not overflow its type", unless=fits)
    indices = editor.cast(indices, ir.DataType.INT64)
    if node.op_type == "ScatterND":
        require(combine == "Add")
        gathered = _sum_by_row(node, indices, updates, editor)
    else:
        gathered = _by_element(node, indices, reduce, editor.like(neutral, data), editor)
    editor.replace(editor.op(combine, data, gathered))


def _by_element(
    node: ir.Node, indices: ir.Value, reduce: str, neutral: ir.Value, editor: Editor
) -> ir.Value:
    data, _, updates = operands(node)
    rank = editor.facts.rank(data)
    axis = node.attributes.get_int("axis", 0) % rank
    size = editor.size(data, axis)
    positions = editor.op("Reshape", editor.op("Range", 0, size, 1), [-1] + [1] * (rank - axis - 1))
    indices, updates = (
        editor.along("Unsqueeze", v, [axis + 1]) for v in (editor.modulo(indices, size), updates)
    )
    landed = editor.op("Where", editor.op("Equal", indices, positions), updates, neutral)
    reduced = editor.along(reduce, landed, [axis], keepdims=0)
    # On the other axes, the indices may be smaller than the data.
    missing = editor.op("Sub", editor.op("Shape", data), editor.op("Shape", reduced))
    return editor.op("Pad", reduced, editor.concat([0] * rank, missing), neutral)


def _sum_by_row(node: ir.Node, indices: ir.Value, updates: ir.Value, editor: Editor) -> ir.Value:
    data = operand(node)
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
    # A product with `lands` would be smaller, but would spread one NaN or infinity to every row.
    landed = editor.op(
        "Where", editor.along("Unsqueeze", lands, [2]), updates, editor.like(0, data)
    )
    sums = editor.along("ReduceSum", landed, [1], keepdims=0)
    return editor.op("Reshape", sums, editor.op("Shape", data))


REWRITE = Rewrite(
    summary="Compute a combining scatter by comparing every index with every position",
    grade=Grade.EXACT,
    caveat="Its memory grows with the positions times the updates.",
    patterns=("scatter-reduction",),
    edit=edit,
    ops=("ScatterElements", "ScatterND"),
    before="out = out.index_add(0, index, source)",
    after="out = out + (torch.arange(len(out))[:, None] == index).float() @ source",
)
