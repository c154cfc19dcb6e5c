"""TensorRT needs a convolution's channel count when it builds; `view(n, -1, h, w)` hides it."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import constant, made_by, operand, operands
from trt_triage.graph.operators import ELEMENTWISE

_KEEPS_SHAPE = (ELEMENTWISE - {"Where"}) | {"QuantizeLinear", "DequantizeLinear"}


def edit(node: ir.Node, editor: Editor) -> None:
    weights = editor.facts.dims(operand(node, 1))
    if node.op_type == "Conv":
        channels = known(weights[1]) * node.attributes.get_int("group", 1)
    else:
        channels = known(weights[0])
    data = operand(node)
    require(editor.facts.dims(data)[1] is None)

    # At the Reshape itself where there is one: that removes the -1, and parts no fused layers.
    origin = data
    while (step := made_by(origin, *_KEEPS_SHAPE)) and _passes_channels(step):
        origin = operand(step)
    # A convolution in a branch says nothing about the runs that take the other branch.
    if (reshape := made_by(origin, "Reshape")) is not None and reshape.graph is node.graph:
        editor.node = reshape
        target = operand(reshape, 1)
        if (editor.facts.tensor(target).values or ())[1:2] == (-1,):
            editor.alike.add(node.name)  # Which of these a builder can work out varies by release.
        pinned = editor.concat(editor.slice(target, 0, 1), [channels], editor.slice(target, 2))
        reshape.replace_input_with(1, pinned)
    else:
        node.replace_input_with(
            0, editor.op("Reshape", data, [0, channels] + [0] * len(weights[2:]))
        )


def _passes_channels(node: ir.Node) -> bool:
    """Only a scalar cannot broadcast the channels to another count."""
    others = (constant(value) for value in operands(node)[1:])
    return all(other is not None and other.size == 1 and other.ndim < 2 for other in others)


REWRITE = Rewrite(
    summary="Pin each convolution's input channels to the count that its weights need",
    grade=Grade.EXACT,
    patterns=("conv-dynamic-channels", "conv-weight-count"),
    edit=edit,
    ops=("Conv", "ConvTranspose"),
    before="x = conv(x.view(n, -1, h, w))",
    after="x = conv(x.view(n, conv.in_channels, h, w))",
)
