"""ONNX Runtime's dynamic quantization uses integer operators that no TensorRT has."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import constant, made_by, operand, optional

T = ir.DataType


def edit(node: ir.Node, editor: Editor) -> None:
    quantize = known(made_by(operand(node), "DynamicQuantizeLinear"))
    weights = known(constant(operand(node, 1))).astype(np.float32)
    if (zero_point := optional(node, 3)) is not None:
        zero = known(constant(zero_point))
        by_filter = node.op_type == "ConvInteger" and zero.size > 1
        weights = weights - (zero.reshape([-1] + [1] * (weights.ndim - 1)) if by_filter else zero)
    casts = node.outputs[0].consumers()
    require(
        all(cast.op_type == "Cast" and cast.attributes.get_int("to") == T.FLOAT for cast in casts)
    )

    attributes = {name: attribute.value for name, attribute in node.attributes.items()}
    op_type = node.op_type.removesuffix("Integer")
    result = editor.op(op_type, operand(quantize), editor.constant(weights, T.FLOAT), **attributes)
    node.outputs[0].dtype = T.FLOAT
    editor.replace(result)
    # The activations are no longer divided by their scale, so nothing may multiply by it.
    if quantize.outputs[1].uses():
        editor.node = quantize
        quantize.outputs[1].replace_all_uses_with(editor.constant(1, T.FLOAT))


REWRITE = Rewrite(
    summary="Run dynamically quantized layers in floats, on their rounded weights",
    grade=Grade.LOSSY,
    caveat=(
        "Activations are no longer rounded, so this is neither the quantized model nor the float"
        " one. Build from the float model instead if you have it."
    ),
    patterns=("unsupported-operator",),
    edit=edit,
    ops=("ConvInteger", "MatMulInteger"),
    scope="model",
    same_numbers=False,
    before='quantize_dynamic("model.onnx", "model_quantized.onnx")',
    after="# Give TensorRT model.onnx itself",
)
