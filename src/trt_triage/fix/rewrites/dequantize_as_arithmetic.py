"""TensorRT's quantization is symmetric and signed. Other schemes still run as plain arithmetic."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import constant, made_by, operand, optional
from trt_triage.fix.editing.retyping import widened
from trt_triage.graph.operators import MOVEMENT

T = ir.DataType


def edit(node: ir.Node, editor: Editor) -> None:
    data = operand(node)
    dtype, zero = known(editor.facts.dtype(data)), optional(node, 2)
    require(dtype in (T.UINT8, T.INT8, T.INT32, T.UINT16, T.INT16))
    require(dtype != T.INT8 or (zero is not None and known(constant(zero)).any()))
    scale, shift = _parameters(node, editor)
    centred = editor.op("Sub", _levels(data, editor), shift)
    result = editor.op("Mul", centred, scale)
    result.dtype = T.FLOAT
    editor.replace(editor.cast(result, known(editor.facts.dtype(operand(node, 1)))))


def _levels(value: ir.Value, editor: Editor) -> ir.Value:
    """The quantized numbers, as floats."""
    steps = []
    while (step := made_by(value, *MOVEMENT - {"Concat", "Pad", "Split"}, "MaxPool")) is not None:
        steps.append(step)
        value = operand(step)
    levels = _quantized(value, editor)
    for step in reversed(steps):
        levels = editor.repeat(step, [levels, *step.inputs[1:]])[0]
    return levels


def _quantized(value: ir.Value, editor: Editor) -> ir.Value:
    if (quantize := made_by(value, "QuantizeLinear")) is None:
        return widened(value, T.FLOAT, editor)
    dtype = known(editor.facts.dtype(value))
    scale, shift = _parameters(quantize, editor)
    steps = editor.op("Round", editor.op("Div", editor.cast(operand(quantize), T.FLOAT), scale))
    bounds = (editor.constant(bound, T.FLOAT) for bound in (dtype.min, dtype.max))
    return editor.op("Clip", editor.op("Add", steps, shift), *bounds)


def _parameters(node: ir.Node, editor: Editor) -> tuple[ir.Value, ir.Value]:
    """The scale and the zero point, shaped to broadcast along their axis."""
    require(not node.attributes.get_int("block_size", 0))
    scale = known(constant(operand(node, 1)))
    zero = np.zeros_like(scale) if optional(node, 2) is None else known(constant(operand(node, 2)))
    shape: list[int] = []
    if scale.size > 1:
        rank = editor.facts.rank(operand(node))
        shape = [-1] + [1] * (rank - 1 - node.attributes.get_int("axis", 1) % rank)
    return editor.constant(scale.reshape(shape), T.FLOAT), editor.constant(
        zero.reshape(shape), T.FLOAT
    )


REWRITE = Rewrite(
    summary="Compute asymmetric or unsigned quantization in floats",
    grade=Grade.LOSSY,
    caveat="The numbers stay, but these layers are no longer quantized, and lose INT8's speed and"
    " size. To keep them, quantize the float model again, symmetrically and in int8.",
    patterns=("qdq-zero-point-not-zero", "qdq-uint8", "dequantize-int32-bias"),
    edit=edit,
    ops=("DequantizeLinear",),
    opset=11,
    before="observer = MinMaxObserver(dtype=torch.quint8, qscheme=torch.per_tensor_affine)",
    after="observer = MinMaxObserver(dtype=torch.qint8, qscheme=torch.per_tensor_symmetric)",
)
