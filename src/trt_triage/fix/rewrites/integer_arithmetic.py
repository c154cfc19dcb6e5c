"""Operators that some releases run on floats only, in the arithmetic that they have for integers.

Floats would do only up to 2^24.
"""

from collections.abc import Callable
from functools import partial, reduce

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import constant, operand, operands
from trt_triage.fix.rewrites.clip_as_min_max import clipped

T = ir.DataType
_LONGEST_CHAIN = 64


def _negated(node: ir.Node, editor: Editor) -> ir.Value:
    return editor.op("Sub", editor.like(0, operand(node)), operand(node))


def _sign(node: ir.Node, editor: Editor) -> ir.Value:
    x = operand(node)
    return editor.op("Min", editor.op("Max", x, editor.like(-1, x)), editor.like(1, x))


def _power(node: ir.Node, editor: Editor) -> ir.Value:
    exponent = known(constant(operand(node, 1)))
    require(exponent.ndim == 0 and exponent.item() in (1, 2, 3))
    return reduce(partial(editor.op, "Mul"), [operand(node)] * int(exponent))


def _place_of_extreme(node: ir.Node, editor: Editor) -> ir.Value:
    """The extreme is found among the integers, and its place among zeros and ones."""
    x, axis = operand(node), node.attributes.get_int("axis", 0)
    extreme = editor.along(node.op_type.replace("Arg", "Reduce"), x, [axis])
    marks = editor.cast(editor.op("Equal", x, extreme), T.FLOAT)
    return editor.op("ArgMax", marks, **{name: a.value for name, a in node.attributes.items()})


def _product(node: ir.Node, editor: Editor) -> ir.Value:
    left, right = operands(node)
    require(min(editor.facts.rank(left), editor.facts.rank(right)) > 1)
    terms = editor.along("Unsqueeze", left, [-1]), editor.along("Unsqueeze", right, [-3])
    products, length = editor.op("Mul", *terms), editor.facts.dims(left)[-1]
    fits = editor.facts.sum_fits(left, right)
    if not fits and length and length <= _LONGEST_CHAIN:  # A hash relies on wrapping around.
        rows = [editor.op("Gather", products, row, axis=-2) for row in range(length)]
        return reduce(partial(editor.op, "Add"), rows)
    editor.assume(f"The sums in {node.name} do not overflow their type", unless=fits)
    return editor.along("ReduceSum", products, [-2], keepdims=0)


_EXPANSIONS: dict[str, Callable[[ir.Node, Editor], ir.Value]] = {
    "Abs": lambda node, editor: editor.op("Max", operand(node), _negated(node, editor)),
    "ArgMax": _place_of_extreme,
    "ArgMin": _place_of_extreme,
    "Clip": clipped,
    "MatMul": _product,
    "Neg": _negated,
    "Pow": _power,
    "Relu": lambda node, editor: editor.op("Max", operand(node), editor.like(0, operand(node))),
    "Sign": _sign,
}


def edit(node: ir.Node, editor: Editor) -> None:
    require(editor.facts.dtype(operand(node)) in (T.INT32, T.INT64))
    editor.replace(_EXPANSIONS[node.op_type](node, editor))


REWRITE = Rewrite(
    summary="Spell out an operator that does not take integers in those that do",
    grade=Grade.EXACT,
    patterns=("operator-input-integer",),
    edit=edit,
    ops=_EXPANSIONS,
    opset=12,
    scope="operator",
    before="last = ids.argmax(-1)",
    after="last = (ids == ids.amax(-1, keepdim=True)).float().argmax(-1)",
    examples={
        "Abs": ("y = ids.abs()", "y = torch.maximum(ids, 0 - ids)"),
        "ArgMin": ("y = ids.argmin(-1)", "y = (ids == ids.amin(-1, True)).float().argmax(-1)"),
        "Clip": ("y = ids.clamp(low, high)", "y = torch.minimum(torch.maximum(ids, low), high)"),
        "MatMul": ("y = ids @ table", "y = (ids.unsqueeze(-1) * table).sum(-2)"),
        "Neg": ("y = -ids", "y = ids * -1"),
        "Pow": ("y = ids**2", "y = ids * ids"),
        "Relu": ("y = ids.relu()", "y = torch.maximum(ids, torch.zeros_like(ids))"),
        "Sign": ("y = ids.sign()", "y = (ids > 0).long() - (ids < 0).long()"),
    },
)
