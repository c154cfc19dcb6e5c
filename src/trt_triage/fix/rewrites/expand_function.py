"""ONNX defines many newer operators (Gelu, Mish, HardSwish, Attention, ...) by older ones."""

from contextlib import suppress

import numpy as np
import onnx
import onnx.inliner
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import operands, optional, subgraphs

_SPELLED_OUT_ELSEWHERE = (
    "AffineGrid",
    "GroupNorm",
    "InstanceNorm",
    "LayerNorm",
    "RMSNorm",
    "DynamicQuantize",
)
_UNSTABLE = ("MeanVarianceNormalization", "ReduceLogSumExp", "Softplus")
"""Their definitions overflow or cancel where a kernel need not."""


def edit(node: ir.Node, editor: Editor) -> None:
    require(node.domain == "" and not subgraphs(node))
    require(not node.op_type.startswith(_SPELLED_OUT_ELSEWHERE))
    stable = node.op_type not in _UNSTABLE
    editor.assume(f"The inputs of {node.op_type} are of moderate size", unless=stable)
    inputs = [
        None
        if value is None
        else ir.val(f"input{index}", known(editor.facts.dtype(value)), editor.facts.dims(value))
        for index, value in enumerate(node.inputs)
    ]
    outputs = [
        ir.val(f"output{index}", editor.facts.dtype(v)) for index, v in enumerate(node.outputs)
    ]
    call = ir.Node("", node.op_type, inputs, node.attributes.values(), outputs=outputs)
    given = [value for value in inputs if value is not None]
    graph = ir.Graph(given, outputs, nodes=[call], opset_imports={"": editor.opset}, name="call")
    proto = ir.serde.serialize_model(ir.Model(graph, ir_version=editor.model.ir_version))
    # The definitions lean on CastLike, which is as new to TensorRT as what they define.
    for op_type in (node.op_type, "CastLike"):
        with suppress(
            RuntimeError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError
        ):
            typed = onnx.shape_inference.infer_shapes(proto)
            proto = onnx.inliner.inline_selected_functions(
                typed, [("", op_type)], inline_schema_functions=True
            )
    body = ir.serde.deserialize_model(proto)
    require(all(step.op_type != node.op_type for step in body.graph))
    if node.op_type == "Attention" and optional(node, 3) is not None:
        precision = node.attributes.get_int("softmax_precision") or known(given[0].dtype)
        _zero_masked_rows(body.graph, ir.DataType(precision))
    editor.replace(*editor.splice(body.graph, operands(node)))


def _zero_masked_rows(graph: ir.Graph, dtype: ir.DataType) -> None:
    """A row that is all masked gives NaN by the definition, and 0 in PyTorch and ONNX Runtime."""
    for softmax in [node for node in graph if node.op_type == "Softmax"]:
        (scores,), (weights,) = softmax.inputs, softmax.outputs
        users = list(weights.uses())
        lowest, zero = (
            ir.node("Constant", [], {"value": ir.tensor(np.array(number, dtype.numpy()))})
            for number in (-np.inf, 0)
        )
        masked = ir.node("Equal", [scores, lowest.outputs[0]])
        guarded = ir.node("Where", [masked.outputs[0], zero.outputs[0], weights])
        graph.insert_after(softmax, [lowest, zero, masked, guarded])
        for user, index in users:
            user.replace_input_with(index, guarded.outputs[0])


REWRITE = Rewrite(
    summary="Replace an operator with its definition in the ONNX standard",
    grade=Grade.EXACT,
    patterns=("unsupported-operator",),
    edit=edit,
    ops=None,
    scope="operator",
    before="",
    after="",
    examples={
        "Attention": (
            "y = F.scaled_dot_product_attention(q, k, v)",
            "y = (q @ k.transpose(-2, -1) * q.shape[-1] ** -0.5).softmax(-1) @ v",
        ),
        "Gelu": ("y = F.gelu(x)", "y = 0.5 * x * (1 + torch.erf(x / math.sqrt(2)))"),
        "HardSwish": ("y = F.hardswish(x)", "y = x * F.hardsigmoid(x)"),
        "Mish": ("y = F.mish(x)", "y = x * F.softplus(x).tanh()"),
        "Swish": ("y = F.silu(x)", "y = x * x.sigmoid()"),
    },
)
