"""The operators that ONNX Runtime's optimizer fuses, as its ContribOperators.md defines them."""

import math
from collections.abc import Callable

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.attention import attention, multi_head_attention
from trt_triage.fix.editing.nodes import is_used, operand, optional
from trt_triage.fix.rewrites.expand_normalization import standardized
from trt_triage.graph.fused import DOMAIN

T = ir.DataType
_ACTIVATIONS = {
    "Clip": (),
    "HardSigmoid": ("alpha", "beta"),
    "LeakyRelu": ("alpha",),
    **dict.fromkeys(("Relu", "Sigmoid", "Tanh"), ()),
}
"""With the attributes that their parameters stand for."""


def edit(node: ir.Node, editor: Editor) -> None:
    require(node.domain == DOMAIN or node.op_type == "SimplifiedLayerNormalization")
    results = _EXPANSIONS[node.op_type](node, editor)
    made = dict(zip(node.outputs, results, strict=False))
    require(all(made.get(value) is not None for value in node.outputs if is_used(value)))
    editor.replace(*results)


def _plus(value: ir.Value, term: ir.Value | None, editor: Editor) -> ir.Value:
    return value if term is None else editor.op("Add", value, term)


def _gelu(node: ir.Node, editor: Editor) -> list[ir.Value | None]:
    op, x = editor.op, _plus(operand(node), optional(node, 1), editor)

    def number(value: float) -> ir.Value:
        return editor.like(value, operand(node))

    if node.op_type == "QuickGelu":
        alpha = number(node.attributes.get_float("alpha", 1.702))
        return [op("Mul", x, op("Sigmoid", op("Mul", x, alpha)))]
    if node.op_type == "FastGelu":
        slope = op("Add", op("Mul", op("Mul", x, number(0.044715)), x), number(1))
        curve = op("Tanh", op("Mul", op("Mul", x, number(math.sqrt(2 / math.pi))), slope))
    else:
        curve = op("Erf", op("Div", x, number(math.sqrt(2))))
    return [op("Mul", op("Mul", x, number(0.5)), op("Add", curve, number(1)))]


def _norm(
    node: ir.Node, x: ir.Value, scale: ir.Value, bias: ir.Value | None, editor: Editor
) -> ir.Value:
    alone = node.op_type == "SimplifiedLayerNormalization"
    epsilon = node.attributes.get_float("epsilon", 1e-5 if alone else 1e-12)
    centred, axis = "Simplified" not in node.op_type, node.attributes.get_int("axis", -1)
    if centred and editor.opset >= 17:
        terms = [scale] if bias is None else [scale, bias]
        return editor.op("LayerNormalization", x, *terms, axis=-1, epsilon=epsilon)
    axes = range(axis, 0 if axis < 0 else editor.facts.rank(x))
    result, _, _ = standardized(editor.cast(x, T.FLOAT), axes, epsilon, centred, editor)
    result.dtype = T.FLOAT
    result = editor.cast(result, known(editor.facts.dtype(scale)))
    return _plus(editor.op("Mul", result, scale), bias, editor)


def _rms_norm(node: ir.Node, editor: Editor) -> list[ir.Value | None]:
    return [_norm(node, operand(node), operand(node, 1), None, editor)]


def _skip_norm(node: ir.Node, editor: Editor) -> list[ir.Value | None]:
    simplified = "Simplified" in node.op_type
    beta, bias = (None, optional(node, 3)) if simplified else (optional(node, 3), optional(node, 4))
    total = editor.op("Add", _plus(operand(node), bias, editor), operand(node, 1))
    return [_norm(node, total, operand(node, 2), beta, editor), None, None, total]


def _embedding(node: ir.Node, editor: Editor) -> list[ir.Value | None]:
    op, ids, mask = editor.op, operand(node), optional(node, 7)
    positions = optional(node, 8) or op("Range", 0, editor.size(ids, 1), 1)
    total = op(
        "Add", op("Gather", operand(node, 2), ids), op("Gather", operand(node, 3), positions)
    )
    if segments := optional(node, 1):
        total = op("Add", total, op("Gather", operand(node, 4), segments))
    lengths = None
    if mask is not None:
        ones = editor.cast(op("Equal", mask, editor.like(1, mask)), T.INT32)
        lengths = editor.along("ReduceSum", ones, [1], keepdims=0)
    return [_norm(node, total, operand(node, 5), operand(node, 6), editor), lengths, total]


def _matmul(node: ir.Node, editor: Editor) -> list[ir.Value | None]:
    factors = []
    for index, side in enumerate("AB"):
        factor = operand(node, index)
        swap, batch = (node.attributes.get_int(f"trans{kind}{side}", 0) for kind in ("", "Batch"))
        if (swap or batch) and (rank := editor.facts.rank(factor)) > 1:
            order = [*range(1, rank - 1), 0, rank - 1] if batch else [*range(rank)]
            order[-2:] = order[-2:][:: -1 if swap else 1]
            factor = editor.op("Transpose", factor, perm=order)
        factors.append(factor)
    product, alpha = editor.op("MatMul", *factors), node.attributes.get_float("alpha", 1.0)
    return [product if alpha == 1 else editor.op("Mul", product, editor.like(alpha, operand(node)))]


def _activated(node: ir.Node, editor: Editor) -> list[ir.Value | None]:
    """A Conv or a Gemm, and then its activation."""
    attributes = {name: field.value for name, field in node.attributes.items()}
    activation = attributes.pop("activation", "")
    named = {name: attributes.pop(f"activation_{name}", None) for name in ("alpha", "beta")}
    listed = attributes.pop("activation_params", None) or list(named.values())
    names = known(_ACTIVATIONS.get(activation))
    result = editor.op(node.op_type.removeprefix("Fused"), *node.inputs[:3], **attributes)
    result = _plus(result, optional(node, 3), editor)
    bounds = [editor.like(known(bound), operand(node)) for bound in listed if activation == "Clip"]
    settings = {n: value for n, value in zip(names, listed, strict=False) if value is not None}
    return [editor.op(activation, result, *bounds, **settings)]


_EXPANSIONS: dict[str, Callable[[ir.Node, Editor], list[ir.Value | None]]] = {
    **dict.fromkeys(("BiasGelu", "FastGelu", "Gelu", "QuickGelu"), _gelu),
    **dict.fromkeys(("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"), _skip_norm),
    **dict.fromkeys(("FusedConv", "FusedGemm"), _activated),
    "Attention": attention,
    "EmbedLayerNormalization": _embedding,
    "FusedMatMul": _matmul,
    "MultiHeadAttention": multi_head_attention,
    "SimplifiedLayerNormalization": _rms_norm,
}

REWRITE = Rewrite(
    summary="Spell out the operators that ONNX Runtime's optimizer fused",
    grade=Grade.EXACT,
    caveat="TensorRT makes its own fusions, so the model from before the optimizer does as well.",
    patterns=("unsupported-operator",),
    edit=edit,
    ops=tuple(_EXPANSIONS),
    domains=("", DOMAIN),
    opset=11,
    scope="model",
    before='optimize_model("model.onnx").save_model_to_file("optimized.onnx")',
    after="# Give TensorRT model.onnx itself",
)
