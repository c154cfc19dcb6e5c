"""Each asymmetric range becomes the smallest symmetric one that holds it, so INT8 is kept."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import Array, constant, made_by, operand
from trt_triage.fix.editing.quantization import moves_before, parameters, repeat_moves

T = ir.DataType
_SYMMETRIC = "trt_triage.symmetric"


def edit(node: ir.Node, editor: Editor) -> None:
    dtype = known(editor.facts.dtype(operand(node)))
    scale, zero = parameters(node, editor)
    require(dtype == T.UINT8 or (dtype == T.INT8 and zero.any()))
    source, moves = moves_before(operand(node))
    if quantize := made_by(source, "QuantizeLinear"):
        require(scale.size == 1 or constant(operand(quantize)) is not None)  # By channel.
        if _SYMMETRIC not in quantize.meta:  # Several nodes may dequantize one tensor.
            editor.node = quantize
            quantize.meta[_SYMMETRIC] = _quantize(quantize, operand(quantize), dtype, editor)
            editor.node = node
        levels = repeat_moves(moves, quantize.meta[_SYMMETRIC], editor)
    else:
        require(not moves)
        weights = editor.like((known(constant(source)) - zero) * scale, operand(node, 1))
        levels = _quantize(node, weights, dtype, editor)
    editor.replace(_step("DequantizeLinear", node, levels, dtype, editor))


def _quantize(like: ir.Node, data: ir.Value, dtype: T, editor: Editor) -> ir.Value:
    # Quantizers delete a Relu and let the range, which starts at 0, do its work.
    clamps = (parameters(like, editor)[1] == dtype.min).all()
    if clamps and constant(data) is None and not made_by(data, "Relu", "Sigmoid", "Softmax"):
        data = editor.op("Relu", data)
    return _step("QuantizeLinear", like, data, dtype, editor)


def _step(op_type: str, like: ir.Node, data: ir.Value, dtype: T, editor: Editor) -> ir.Value:
    scale = _symmetric(*parameters(like, editor), dtype)
    scale = scale.reshape(-1) if scale.ndim else scale
    axis = {"axis": like.attributes.get_int("axis", 1)} if scale.ndim else {}
    zero = editor.constant(np.zeros_like(scale), T.INT8)
    return editor.op(op_type, data, editor.like(scale, operand(like, 1)), zero, **axis)


def _symmetric(scale: Array, zero: Array, dtype: T) -> Array:
    return np.asarray(scale * np.maximum((zero - dtype.min) / 128, (dtype.max - zero) / 127))


REWRITE = Rewrite(
    summary="Make each quantization range symmetric and signed, so that the layers stay in INT8",
    grade=Grade.LOSSY,
    caveat="Each range loses up to one bit, so check your accuracy. Quantizing the float model"
    " again, symmetrically, loses as much unless it is calibrated better.",
    patterns=("qdq-zero-point-not-zero", "qdq-uint8"),
    edit=edit,
    ops=("DequantizeLinear",),
    opset=11,
    scope="model",
    same_numbers=False,
    before="quantize_static(path, output, reader)",
    after="quantize_static(path, output, reader, extra_options={\n"
    '    "ActivationSymmetric": True, "WeightSymmetric": True, "QuantizeBias": False\n})',
)
