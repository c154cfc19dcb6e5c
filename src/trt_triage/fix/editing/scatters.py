"""What the rewrites of a combining scatter share."""

from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing.editor import Editor
from trt_triage.fix.editing.nodes import known, operands, require


class Reduction(NamedTuple):
    of_two: str
    of_many: str
    neutral: float


_REDUCTIONS = {
    "add": Reduction("Add", "ReduceSum", 0.0),
    "mul": Reduction("Mul", "ReduceProd", 1.0),
    "max": Reduction("Max", "ReduceMax", -np.inf),
    "min": Reduction("Min", "ReduceMin", np.inf),
}


class Scatter(NamedTuple):
    """The operands of a ScatterElements, with indices that are int64 and not negative."""

    data: ir.Value
    indices: ir.Value
    updates: ir.Value
    axis: int
    rank: int


def reduction_of(node: ir.Node) -> Reduction:
    return known(_REDUCTIONS.get(node.attributes.get_string("reduction", "none")))


def by_element(node: ir.Node, editor: Editor) -> Scatter:
    """A ScatterND becomes one on a table, whose result has to be given the data's shape again."""
    (data, given, updates), op = operands(node), editor.op
    if node.op_type == "ScatterElements":
        rank = editor.facts.rank(data)
        axis = node.attributes.get_int("axis", 0) % rank
        indices = editor.modulo(editor.cast(given, ir.DataType.INT64), editor.size(data, axis))
        return Scatter(data, indices, updates, axis, rank)
    require(depth := known(editor.facts.dims(given)[-1]))
    tuples = op("Reshape", editor.cast(given, ir.DataType.INT64), [-1, depth])
    rows = editor.constant(0)
    for axis in range(depth):
        size = editor.size(data, axis)
        index = editor.modulo(op("Gather", tuples, [axis], axis=1), size)
        rows = op("Add", op("Mul", rows, size), index)
    table = op("Flatten", data, axis=depth)
    shape = editor.concat(
        op("Gather", op("Shape", rows), [0]), op("Gather", op("Shape", table), [1])
    )
    return Scatter(table, op("Expand", rows, shape), op("Reshape", updates, shape), 0, 2)


def in_shape_of_data(node: ir.Node, result: ir.Value, editor: Editor) -> ir.Value:
    if node.op_type == "ScatterElements":
        return result
    return editor.op("Reshape", result, editor.op("Shape", node.inputs[0]))
