"""Before 8.6, K must be a constant. A K that varies is a slice of the most that it can be."""

import numpy as np
import onnx_ir as ir

from trt_triage.model.editing.editor import Editor
from trt_triage.model.editing.nodes import (
    behind,
    constant,
    known,
    made_by,
    operand,
    operands,
    require,
)
from trt_triage.model.editing.rewrite import Grade, Rewrite


def edit(node: ir.Node, editor: Editor) -> None:
    data, k = operand(node), operand(node, 1)
    require(constant(k) is None and known(editor.facts.dtype(data)).is_floating_point())
    bound = _bound(k, editor)
    rank = editor.facts.rank(data)
    axis = node.attributes.get_int("axis", -1) % rank

    # The axis may be shorter than the bound, so it is lengthened with elements that never win.
    pads = [0] * (2 * rank)
    pads[rank + axis] = bound
    worst = -np.inf if node.attributes.get_int("largest", 1) else np.inf
    padded = editor.op("Pad", data, pads, editor.like(worst, data))
    results = editor.repeat(node, [padded, editor.constant([bound])])
    editor.replace(*(editor.op("Slice", result, [0], k, [axis]) for result in results))


def _bound(k: ir.Value, editor: Editor) -> int:
    """The constant in `min(size, 1000)`, or else the largest K that the profile gives."""
    least = made_by(behind(k, "Cast", "Reshape", "Unsqueeze"), "Min", "ReduceMin")
    terms = [] if least is None else operands(least)
    if least is not None and least.op_type == "ReduceMin":
        joined = made_by(behind(operand(least), "Cast"), "Concat")
        terms = [] if joined is None else operands(joined)
    limits = [int(fixed.min()) for fixed in map(constant, terms) if fixed is not None]
    return min(limits) if limits else max(int(seen.item()) for seen in editor.facts.seen_values(k))


REWRITE = Rewrite(
    summary="Run TopK with the largest K that it can have, and slice the result",
    grade=Grade.RANGE,
    caveat="Holds for {profile}, and for scores that are finite.",
    patterns=("topk-k-not-constant",),
    edit=edit,
    ops=("TopK",),
    opset=11,
    scope="operator",
    before="values, indices = scores.topk(min(scores.shape[-1], 100))",
    after=(
        "values, indices = F.pad(scores, (0, 100), value=-math.inf).topk(100)\n"
        "values, indices = values[..., : scores.shape[-1]], indices[..., : scores.shape[-1]]"
    ),
)
