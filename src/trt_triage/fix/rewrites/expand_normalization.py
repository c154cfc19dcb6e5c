"""Normalizations in plain arithmetic. ONNX's own expansions use E[x²] - E[x]², which cancels."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import operand, optional

T = ir.DataType


def edit(node: ir.Node, editor: Editor) -> None:
    data, scale, bias = operand(node), operand(node, 1), optional(node, 2)
    dtype, rank = known(editor.facts.dtype(data)), editor.facts.rank(data)
    x = data if dtype == T.DOUBLE else editor.cast(data, T.FLOAT)
    epsilon = node.attributes.get_float("epsilon", 1e-5)

    by_channel = node.op_type in ("GroupNormalization", "InstanceNormalization")
    axes = range(2 if by_channel else node.attributes.get_int("axis", -1) % rank, rank)
    if node.op_type == "GroupNormalization":
        require(editor.opset >= 21)  # Before, its scale was by group.
        x, axes = (
            editor.op("Reshape", x, [0, known(node.attributes.get_int("num_groups")), -1]),
            range(2, 3),
        )
        x.dtype = T.DOUBLE if dtype == T.DOUBLE else T.FLOAT

    centred = node.op_type != "RMSNormalization"
    result, centre, spread = standardized(x, axes, epsilon, centred, editor)
    if node.op_type == "GroupNormalization":
        result = editor.op("Reshape", result, editor.op("Shape", data))
    if dtype not in (T.FLOAT, T.DOUBLE):
        result = editor.cast(result, dtype)
    for op_type, term in (("Mul", scale), ("Add", bias)):
        if term is not None:
            term = editor.op("Reshape", term, [-1] + [1] * (rank - 2)) if by_channel else term
            result = editor.op(op_type, result, term)
    editor.replace(result, centre, editor.op("Reciprocal", spread))


def standardized(
    x: ir.Value, axes: range, epsilon: float, centred: bool, editor: Editor
) -> tuple[ir.Value, ir.Value, ir.Value]:
    """With the mean and the spread. Unless it is `centred`, the mean is not taken off."""
    op, mean = editor.op, editor.along("ReduceMean", x, axes)
    offsets = op("Sub", x, mean) if centred else x
    variance = editor.along("ReduceMean", op("Mul", offsets, offsets), axes)
    spread = op("Sqrt", op("Add", variance, editor.like(epsilon, x)))
    return op("Div", offsets, spread), mean, spread


REWRITE = Rewrite(
    summary="Spell out a normalization as means, a square root and a division",
    grade=Grade.EXACT,
    caveat="With --fp16 the squares can overflow: keep the new layers in float32.",
    patterns=(
        "unsupported-operator",
        "normalization-rank",
        "extra-outputs-unsupported",
        "operator-needs-static-shape",
    ),
    edit=edit,
    ops=("GroupNormalization", "InstanceNormalization", "LayerNormalization", "RMSNormalization"),
    scope="operator",
    before="y = F.layer_norm(x, x.shape[-1:], weight, bias, eps)",
    after=(
        "centred = x - x.mean(-1, keepdim=True)\n"
        "y = centred / (centred.pow(2).mean(-1, keepdim=True) + eps).sqrt() * weight + bias"
    ),
    examples={
        "GroupNormalization": ("", ""),
        "InstanceNormalization": (
            "y = F.instance_norm(x, eps=eps)",
            "centred = x - x.mean((2, 3), keepdim=True)\n"
            "y = centred / (centred.pow(2).mean((2, 3), keepdim=True) + eps).sqrt()",
        ),
        "RMSNormalization": (
            "y = F.rms_norm(x, x.shape[-1:], weight, eps)",
            "y = x / (x.pow(2).mean(-1, keepdim=True) + eps).sqrt() * weight",
        ),
    },
)
