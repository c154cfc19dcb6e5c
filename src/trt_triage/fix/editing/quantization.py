"""Reading QuantizeLinear and DequantizeLinear nodes."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing.editor import Editor
from trt_triage.fix.editing.nodes import Array, constant, known, made_by, operand, optional, require
from trt_triage.graph.operators import MOVEMENT


def parameters(node: ir.Node, editor: Editor) -> tuple[Array, Array]:
    """The scale and the zero point, as doubles that are shaped to broadcast along their axis."""
    require(not node.attributes.get_int("block_size", 0))
    scale = known(constant(operand(node, 1)))
    zero = np.zeros_like(scale) if optional(node, 2) is None else known(constant(operand(node, 2)))
    shape: list[int] = []
    if scale.size > 1:
        rank = editor.facts.rank(operand(node))
        shape = [-1] + [1] * (rank - 1 - node.attributes.get_int("axis", 1) % rank)
    return scale.reshape(shape).astype(np.float64), zero.reshape(shape).astype(np.float64)


def moves_before(value: ir.Value) -> tuple[ir.Value, list[ir.Node]]:
    """Where quantized numbers come from, and the nodes that only pick among them on the way."""
    moves: list[ir.Node] = []
    while (move := made_by(value, *MOVEMENT - {"Concat", "Pad", "Split"}, "MaxPool")) is not None:
        moves.insert(0, move)
        value = operand(move)
    return value, moves


def repeat_moves(moves: list[ir.Node], value: ir.Value, editor: Editor) -> ir.Value:
    for move in moves:
        value = editor.repeat(move, [value, *move.inputs[1:]])[0]
    return value
