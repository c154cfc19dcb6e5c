"""TensorRT has no float64. Some releases narrow it by themselves, and others refuse the model."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, require
from trt_triage.fix.editing.nodes import operands, subgraphs
from trt_triage.fix.editing.retyping import run_as

T = ir.DataType


def edit(node: ir.Node, editor: Editor) -> None:
    require(node.domain == "" and node.op_type != "Constant" and not subgraphs(node))
    require(any(editor.facts.dtype(v) == T.DOUBLE for v in (*operands(node), *node.outputs)))
    editor.assume("What the model computes in float64 needs only float32's 7 digits and range")
    if node.op_type == "Cast" and node.attributes.get_int("to") == T.DOUBLE:
        node.attributes["to"] = ir.AttrInt64("to", T.FLOAT.value)
    if (fill := node.attributes.get("value")) and fill.type == ir.AttributeType.TENSOR:
        single = ir.tensor(fill.as_tensor().numpy().astype(np.float32))
        node.attributes["value"] = ir.AttrTensor("value", single)
    if node.attributes.get_int("dtype") == T.DOUBLE:
        node.attributes["dtype"] = ir.AttrInt64("dtype", T.FLOAT.value)
    run_as(node, T.DOUBLE, T.FLOAT, editor)


REWRITE = Rewrite(
    summary="Compute float64 tensors in float32",
    grade=Grade.ASSUMED,
    patterns=("tensor-type-unsupported", "initializer-type-unsupported"),
    edit=edit,
    ops=None,
    contiguous=True,
    before="scale = torch.from_numpy(np.array([0.5]))",
    after="scale = torch.from_numpy(np.array([0.5], dtype=np.float32))",
)
