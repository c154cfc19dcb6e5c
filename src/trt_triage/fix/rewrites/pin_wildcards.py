"""A Reshape's -1 that always stands for the same number, which TensorRT cannot work out."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import constant, operand


def edit(node: ir.Node, editor: Editor) -> None:
    target = operand(node, 1)
    require(constant(target) is None or -1 in known(constant(target)))
    axes = [axis for axis, size in enumerate(editor.steady_values(target)) if size == -1]
    require(len(axes) == 1)
    (axis,) = axes
    result = node.outputs[0]
    require(editor.facts.dims(result)[axis] is None)
    size = known(editor.steady_dims(result)[axis])
    # Adding to the -1 keeps the target one vector, with no empty slice at either end.
    offset = np.zeros(editor.facts.rank(result))
    offset[axis] = size + 1
    node.replace_input_with(1, editor.op("Add", target, editor.constant(offset)))


REWRITE = Rewrite(
    summary="Write out each Reshape -1 that stands for one number throughout the profile",
    grade=Grade.RANGE,
    patterns=("conv-dynamic-channels", "conv-weight-count", "reshape-volume"),
    edit=edit,
    ops=("Reshape",),
    before="x = x.view(n, groups, -1, h, w)",
    after="x = x.view(n, groups, channels // groups, h, w)",
)
