"""Col2Im (`F.fold`) sums overlapping patches. Each pixel can gather its own, one axis at a time."""

import math

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known
from trt_triage.fix.editing.nodes import integers, operand


def edit(node: ir.Node, editor: Editor) -> None:
    data, image, op = operand(node), operand(node, 1), editor.op
    block = known(integers(node, "", 2))
    count, get = len(block), node.attributes
    strides, dilations = (get.get_ints(name, [1] * count) for name in ("strides", "dilations"))
    pads = get.get_ints("pads", [0] * 2 * count)

    # The image's extent beyond the first patch, in which the later ones lie a stride apart.
    margins = [sum(pads[a::count]) - dilations[a] * (block[a] - 1) - 1 for a in range(count)]
    grid = op("Add", op("Div", op("Add", image, margins), list(strides)), 1)
    channels = op("Div", editor.slice(op("Shape", data), 1, 2), math.prod(block))
    patches = op("Reshape", data, editor.concat([0], channels, block, grid))
    # Each axis of the image becomes one of [place in the patch, patch].
    order = [0, 1, *(2 + axis + side for axis in range(count) for side in (0, count))]
    merged = editor.concat([0, 0], op("Mul", grid, block))
    result = op("Reshape", op("Transpose", patches, perm=order), merged)

    for axis, size in enumerate(block):
        starts = [[place * dilations[axis] - pads[axis]] for place in range(size)]
        offset = op("Sub", op("Range", 0, op("Gather", image, axis), 1), editor.constant(starts))
        patch, total = op("Div", offset, strides[axis]), op("Gather", grid, axis)
        inside = op("And", op("Greater", offset, -1), op("Less", patch, total))
        lands = op("And", inside, op("Equal", op("Mul", patch, strides[axis]), offset))
        first = op("Mul", editor.constant([[place] for place in range(size)]), total)
        sources = op("Where", lands, op("Add", first, patch), op("Mul", total, size))
        zero_at_end = [int(place == count + 4 + axis) for place in range(2 * count + 4)]
        terms = op("Gather", op("Pad", result, zero_at_end), sources, axis=2 + axis)
        result = editor.along("ReduceSum", terms, [2 + axis], keepdims=0)
    editor.replace(result)


REWRITE = Rewrite(
    summary="Compute Col2Im by gathering and summing the patches that cover each pixel",
    grade=Grade.EXACT,
    patterns=("unsupported-operator",),
    edit=edit,
    ops=("Col2Im",),
    scope="model",
    before="y = F.fold(patches, (h, w), k, stride=s)",
    after=(
        "ones = torch.eye(k * k).view(k * k, 1, k, k)\n"
        "grid = patches.reshape(-1, k * k, (h - k) // s + 1, (w - k) // s + 1)\n"
        "y = F.conv_transpose2d(grid, ones, stride=s).view(n, -1, h, w)"
    ),
)
