"""Small operators that TensorRT gained late, or never, and that ONNX gives no definition for."""

import re
from collections.abc import Callable

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import behind, constant, operand, operands, optional

T = ir.DataType


def _mod(node: ir.Node, editor: Editor) -> ir.Value:
    dividend, divisor = operands(node)
    dtype, op = known(editor.facts.dtype(dividend)), editor.op
    require(dtype.is_integer())
    if node.attributes.get_int("fmod", 0) or dtype.min == 0:
        return editor.remainder(dividend, divisor)
    fixed = constant(divisor)
    if fixed is not None and ((fixed > 0) & (fixed <= dtype.max // 2)).all():
        return editor.modulo(dividend, divisor)
    rest, zero = editor.remainder(dividend, divisor), editor.constant(0, dtype)
    signs_differ = (
        op("And", op("Less", a, zero), op("Greater", b, zero))
        for a, b in ((rest, divisor), (divisor, rest))
    )
    return op("Where", op("Or", *signs_differ), op("Add", rest, divisor), rest)


def _is_nan(node: ir.Node, editor: Editor) -> ir.Value:
    return editor.op("Not", editor.op("Equal", operand(node), operand(node)))


def _is_inf(node: ir.Node, editor: Editor) -> ir.Value:
    x = operand(node)
    tests = [
        editor.op("Equal", x, editor.like(infinity, x))
        for side, infinity in (("negative", -np.inf), ("positive", np.inf))
        if node.attributes.get_int(f"detect_{side}", 1)
    ]
    require(tests)
    return editor.op("Or", tests[0], tests[-1])


def _xor(node: ir.Node, editor: Editor) -> ir.Value:
    both = editor.op("And", *operands(node))
    return editor.op("And", editor.op("Or", *operands(node)), editor.op("Not", both))


def _bitwise_not(node: ir.Node, editor: Editor) -> ir.Value:
    require(editor.facts.dtype(operand(node)) in (T.INT32, T.INT64))
    return editor.op("Sub", editor.like(-1, operand(node)), operand(node))


def _bitwise(node: ir.Node, editor: Editor) -> ir.Value:
    """Of two masks that were cast to integers, or of an integer and one constant."""
    masks = [behind(value, "Cast") for value in operands(node)]
    if all(editor.facts.dtype(mask) == T.BOOL for mask in masks):
        logical = editor.op(node.op_type.removeprefix("Bitwise"), *masks)
        return editor.cast(logical, known(editor.facts.dtype(operand(node))))
    x, other = operands(node) if constant(operand(node)) is None else operands(node)[::-1]
    bits = known(constant(other))
    require(editor.facts.dtype(x) in (T.INT32, T.INT64))
    require(bits.size == 1 and 0 <= bits.item() < 2**29)
    # Each run of ones, from bit i up to bit j, keeps x mod 2^j less x mod 2^i.
    common = editor.op("Mul", x, editor.like(np.zeros_like(bits), x))
    for run in re.finditer("1+", f"{bits.item():b}"[::-1]):
        low, high = (editor.modulo(x, editor.like(2**bit, x)) for bit in run.span())
        common = editor.op("Add", common, editor.op("Sub", high, low))
    if node.op_type == "BitwiseAnd":
        return common
    either = editor.op("Add", editor.op("Sub", x, common), other)
    return either if node.op_type == "BitwiseOr" else editor.op("Sub", either, common)


def _triangle(node: ir.Node, editor: Editor) -> ir.Value:
    x = operand(node)
    rank = editor.facts.rank(x)
    rows, columns = (editor.op("Range", 0, editor.size(x, rank - back), 1) for back in (2, 1))
    diagonal = editor.op("Add", editor.along("Unsqueeze", rows, [1]), optional(node, 1) or 0)
    beyond = "Less" if node.attributes.get_int("upper", 1) else "Greater"
    return editor.op("Where", editor.op(beyond, columns, diagonal), editor.like(0, x), x)


_EXPANSIONS: dict[str, Callable[[ir.Node, Editor], ir.Value]] = {
    "BitwiseAnd": _bitwise,
    "BitwiseOr": _bitwise,
    "BitwiseXor": _bitwise,
    "BitwiseNot": _bitwise_not,
    "IsInf": _is_inf,
    "IsNaN": _is_nan,
    "Mod": _mod,
    "Trilu": _triangle,
    "Xor": _xor,
}


def edit(node: ir.Node, editor: Editor) -> None:
    editor.replace(_EXPANSIONS[node.op_type](node, editor))


REWRITE = Rewrite(
    summary="Spell out a small operator in arithmetic and comparisons",
    grade=Grade.EXACT,
    patterns=("unsupported-operator",),
    edit=edit,
    ops=_EXPANSIONS,
    opset=11,
    scope="operator",
    before="",
    after="",
    examples={
        "IsInf": ("y = x.isinf()", "y = x.abs() > torch.finfo(x.dtype).max"),
        "IsNaN": ("y = x.isnan()", "y = x != x"),
        "Mod": ("y = size % window", "y = size - size // window * window"),
        "Trilu": ("y = x.tril()", "y = x.where(torch.arange(h)[:, None] >= torch.arange(w), 0)"),
        "Xor": ("y = mask ^ other", "y = (mask | other) & ~(mask & other)"),
    },
)
