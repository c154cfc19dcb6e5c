"""TensorRT's quantization is symmetric and signed. Other schemes still run as plain arithmetic."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import constant, made_by, operand, optional
from trt_triage.fix.editing.quantization import moves_before, parameters, repeat_moves
from trt_triage.fix.editing.retyping import widened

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
    source, moves = moves_before(value)
    return repeat_moves(moves, _quantized(source, editor), editor)


def _quantized(value: ir.Value, editor: Editor) -> ir.Value:
    if (quantize := made_by(value, "QuantizeLinear")) is None:
        return widened(value, T.FLOAT, editor)
    dtype = known(editor.facts.dtype(value))
    scale, shift = _parameters(quantize, editor)
    steps = editor.op("Round", editor.op("Div", editor.cast(operand(quantize), T.FLOAT), scale))
    bounds = (editor.constant(bound, T.FLOAT) for bound in (dtype.min, dtype.max))
    return editor.op("Clip", editor.op("Add", steps, shift), *bounds)


def _parameters(node: ir.Node, editor: Editor) -> tuple[ir.Value, ir.Value]:
    scale, zero = parameters(node, editor)
    return editor.constant(scale, T.FLOAT), editor.constant(zero, T.FLOAT)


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
