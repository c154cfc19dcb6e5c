"""An input that must be a constant, is computed from shapes, and never changes in the profile."""

from contextlib import suppress

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import DoesNotFit, Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import PARAMETERS, constant, optional


def edit(node: ir.Node, editor: Editor) -> None:
    frozen = {}
    for index in PARAMETERS[node.op_type]:
        value = optional(node, index)
        if value is not None and constant(value) is None:
            with suppress(DoesNotFit):
                elements = [known(element) for element in editor.steady_values(value)]
                shape = [-1] * editor.facts.rank(value)
                frozen[index] = editor.like(np.reshape(elements, shape), value)
    require(frozen)
    for index, value in frozen.items():
        node.replace_input_with(index, value)


REWRITE = Rewrite(
    summary="Replace a parameter computed from shapes with the one value that it takes",
    grade=Grade.RANGE,
    patterns=(
        "input-not-constant",
        "axes-not-constant",
        "topk-k-not-constant",
        "pad-pads-not-constant",
        "resize-scales-not-constant",
    ),
    edit=edit,
    ops=PARAMETERS,
    scope="operator",
    before="values, indices = scores.topk(torch.tensor(scores.shape[-1]).clamp(max=100))",
    after="values, indices = scores.topk(100)  # likewise pads, scales and axes: Python numbers",
)
