"""TensorRT quantizes a bias by itself, and takes it in floats. No layer loses INT8 by that."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, require
from trt_triage.fix.editing.nodes import constant, operand
from trt_triage.fix.rewrites import dequantize_as_arithmetic


def edit(node: ir.Node, editor: Editor) -> None:
    data = operand(node)
    require(editor.facts.dtype(data) == ir.DataType.INT32 and constant(data) is not None)
    dequantize_as_arithmetic.edit(node, editor)


REWRITE = Rewrite(
    summary="Turn each int32 bias into the floats that it stands for",
    grade=Grade.EXACT,
    patterns=("dequantize-int32-bias",),
    edit=edit,
    ops=("DequantizeLinear",),
    opset=11,
    scope="model",
    before="quantize_static(path, output, reader)",
    after='quantize_static(path, output, reader, extra_options={"QuantizeBias": False})',
)
