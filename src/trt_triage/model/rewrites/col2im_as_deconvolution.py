"""Col2Im (`F.fold`) sums overlapping patches, as a transposed convolution of ones does."""

import math

import numpy as np
import onnx_ir as ir

from trt_triage.model.editing.editor import Editor
from trt_triage.model.editing.nodes import integers, known, operand, require
from trt_triage.model.editing.rewrite import Grade, Rewrite


def edit(node: ir.Node, editor: Editor) -> None:
    data, image = operand(node), operand(node, 1)
    block = known(integers(node, "", 2))
    count, taps = len(block), math.prod(block)
    require(count in (2, 3))
    get = node.attributes
    strides, dilations = (
        list(get.get_ints(name, [1] * count)) for name in ("strides", "dilations")
    )
    pads = list(get.get_ints("pads", [0] * 2 * count))

    # The image's extent beyond the first patch, in which the later ones lie a stride apart.
    span = np.multiply(dilations, np.subtract(block, 1))
    margin = np.add(pads[:count], pads[count:]) - span - 1
    grid = editor.op("Add", editor.op("Div", editor.op("Add", image, margin.tolist()), strides), 1)
    patches = editor.op("Reshape", data, editor.concat([-1, taps], grid))
    # TensorRT takes a stride or a dilation but not both, so the kernel is spread out instead.
    kernel = np.zeros((taps, 1, *span + 1))
    kernel[tuple(slice(None, None, step) for step in (1, 1, *dilations))] = np.eye(taps).reshape(
        taps, 1, *block
    )
    summed = editor.op("ConvTranspose", patches, editor.like(kernel, data), strides=strides)

    # The patches may stop short of the far edge by up to a stride.
    summed = editor.op("Pad", summed, [0] * (count + 4) + strides)
    ends = editor.op("Add", image, pads[:count])
    cropped = editor.op("Slice", summed, pads[:count], ends, [*range(2, 2 + count)])
    shape = editor.op("Shape", data)
    channels = editor.op("Div", editor.slice(shape, 1, 2), taps)
    editor.replace(
        editor.op("Reshape", cropped, editor.concat(editor.slice(shape, 0, 1), channels, image))
    )


REWRITE = Rewrite(
    summary="Compute Col2Im as a transposed convolution",
    grade=Grade.EXACT,
    patterns=("unsupported-operator",),
    edit=edit,
    ops=("Col2Im",),
    before="y = F.fold(patches, (h, w), k, stride=s)",
    after=(
        "ones = torch.eye(k * k).view(k * k, 1, k, k)\n"
        "grid = patches.reshape(-1, k * k, (h - k) // s + 1, (w - k) // s + 1)\n"
        "y = F.conv_transpose2d(grid, ones, stride=s).view(n, -1, h, w)"
    ),
)
