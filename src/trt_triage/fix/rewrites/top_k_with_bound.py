"""Before 8.6, K must be a constant. A K that varies is a slice of the most that it can be."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import constant, operand
from trt_triage.fix.rewrites.cap_top_k import LARGEST_K


def edit(node: ir.Node, editor: Editor) -> None:
    data, k = operand(node), operand(node, 1)
    require(constant(k) is None and known(editor.facts.dtype(data)).is_floating_point())
    bound = editor.facts.range(k).high
    require(bound <= LARGEST_K)
    rank = editor.facts.rank(data)
    axis = node.attributes.get_int("axis", -1) % rank

    # The axis may be shorter than the bound, so it is lengthened. Of equal elements the earlier
    # wins, so the padding never does.
    shortest = editor.facts.possible_dims(data)[axis]
    if shortest is None or shortest.min() < bound:
        pads = [int(bound) * (place == rank + axis) for place in range(2 * rank)]
        worst = -np.inf if node.attributes.get_int("largest", 1) else np.inf
        data = editor.op("Pad", data, pads, editor.like(worst, data))
    node.attributes["sorted"] = ir.AttrInt64("sorted", 1)
    results = editor.repeat(node, [data, editor.constant([bound])])
    editor.replace(*(editor.op("Slice", result, [0], k, [axis]) for result in results))


REWRITE = Rewrite(
    summary="Run TopK with the largest K that it can have, and slice the result",
    grade=Grade.RANGE,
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
