"""A scatter that combines, as a reduction over the updates whose index matches each position."""

from contextlib import suppress

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import DoesNotFit, Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import operands
from trt_triage.fix.editing.scatters import (
    Reduction,
    Scatter,
    by_element,
    in_shape_of_data,
    reduction_of,
)

_MOST_PAIRS = 1 << 24
"""Of an update and a position, in one tensor. With more, the updates are taken in chunks."""
_CHUNKS = (8, 64)


def edit(node: ir.Node, editor: Editor) -> None:
    reduction, (data, _, updates) = reduction_of(node), operands(node)
    if not known(editor.facts.dtype(data)).is_floating_point():
        require(np.isfinite(reduction.neutral))
        fits = reduction.of_two == "Add" and editor.facts.sum_fits(updates)
        editor.assume(f"What {node.name} combines does not overflow its type", unless=fits)
    scatter, neutral = by_element(node, editor), editor.like(reduction.neutral, data)
    positions = _most_positions(node, scatter, editor)
    if positions * editor.facts.most_elements(updates) <= _MOST_PAIRS:
        result = _at_once(scatter, reduction, neutral, editor)
    else:
        width = editor.facts.most_elements(data) / positions if np.isfinite(positions) else 1
        chunk = int(np.clip(np.sqrt(_MOST_PAIRS / width), *_CHUNKS))
        result = _in_chunks(scatter, reduction, neutral, chunk, editor)
    editor.replace(in_shape_of_data(node, result, editor))


def _most_positions(node: ir.Node, scatter: Scatter, editor: Editor) -> float:
    data, indices, _ = operands(node)
    with suppress(DoesNotFit):
        sizes = editor.facts.possible_dims(data)
        if node.op_type == "ScatterND":
            indexed = sizes[: editor.facts.dims(indices)[-1]]
        else:
            indexed = [sizes[scatter.axis]]
        return max(float(np.prod([float(known(size).max()) for size in indexed])), 1)
    return np.inf


def _landing(
    scatter: Scatter, places: ir.Value, reduction: Reduction, neutral: ir.Value, editor: Editor
) -> ir.Value:
    """For each of these places, the updates that land on it, combined."""
    indices, updates = (editor.along("Unsqueeze", v, [scatter.axis + 1]) for v in scatter[1:3])
    # A product with the comparison would be smaller, but would spread one NaN to every place.
    landed = editor.op("Where", editor.op("Equal", indices, places), updates, neutral)
    return editor.along(reduction.of_many, landed, [scatter.axis], keepdims=0)


def _along_axis(vector: ir.Value, scatter: Scatter, editor: Editor) -> ir.Value:
    return editor.op("Reshape", vector, [-1] + [1] * (scatter.rank - scatter.axis - 1))


def _at_once(scatter: Scatter, reduction: Reduction, neutral: ir.Value, editor: Editor) -> ir.Value:
    data, op = scatter.data, editor.op
    places = _along_axis(op("Range", 0, editor.size(data, scatter.axis), 1), scatter, editor)
    landed = _landing(scatter, places, reduction, neutral, editor)
    # On the other axes, the indices may be smaller than the data.
    missing = op("Sub", op("Shape", data), op("Shape", landed))
    padded = op("Pad", landed, editor.concat([0] * scatter.rank, missing), neutral)
    return op(reduction.of_two, data, padded)


def _in_chunks(
    scatter: Scatter, reduction: Reduction, neutral: ir.Value, chunk: int, editor: Editor
) -> ir.Value:
    """Updates of a chunk that share an index all write one value, so their order is no matter."""
    op, axis = editor.op, scatter.axis
    count = editor.size(scatter.indices, axis)
    last = op("Sub", count, 1)

    def step(number: ir.Value, data: ir.Value) -> ir.Value:
        rows = op("Add", op("Mul", number, chunk), range(chunk))
        indices, updates = (op("Gather", v, op("Min", rows, last), axis=axis) for v in scatter[1:3])
        updates = op(
            "Where", _along_axis(op("Less", rows, count), scatter, editor), updates, neutral
        )
        part = scatter._replace(indices=indices, updates=updates)
        places = editor.along("Unsqueeze", indices, [axis])
        landed = _landing(part, places, reduction, neutral, editor)
        combined = op(reduction.of_two, op("GatherElements", data, indices, axis=axis), landed)
        return op("ScatterElements", data, indices, combined, axis=axis)

    passes = op("Div", op("Add", last, chunk), chunk)
    return editor.loop(passes, scatter.data, known(neutral.dtype), scatter.rank, step)


REWRITE = Rewrite(
    summary="Compute a combining scatter by comparing indices, in a loop if there are many",
    grade=Grade.EXACT,
    caveat="It is slower than the plugin that TensorRT 10 and later have for ScatterElements.",
    patterns=("scatter-reduction",),
    edit=edit,
    ops=("ScatterElements", "ScatterND"),
    before="out = out.index_add(0, index, source)",
    after="out = out + (torch.arange(len(out))[:, None] == index).float() @ source",
)
