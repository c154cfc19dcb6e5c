"""TensorRT's MaxPool has no indices and no dilation. One strided slice per kernel tap has both."""

import itertools
import math

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.editor import END
from trt_triage.fix.editing.nodes import is_used, operand

_LARGEST_WINDOW = 64


def edit(node: ir.Node, editor: Editor) -> None:
    get, data = node.attributes, operand(node)
    wants_indices = len(node.outputs) == 2 and is_used(node.outputs[1])
    dilated = max(get.get_ints("dilations", [1])) > 1
    require((wants_indices or dilated) and known(editor.facts.dtype(data)).is_floating_point())
    require(
        get.get_string("auto_pad", "NOTSET") == "NOTSET" and not get.get_int("storage_order", 0)
    )
    require(math.prod(known(get.get_ints("kernel_shape"))) <= _LARGEST_WINDOW)

    taps = _taps(node, data, editor.like(-np.inf, data), editor)
    pooled = editor.op("Max", *taps)
    if not wants_indices:
        editor.replace(pooled)
        return
    shape = editor.op("Shape", data)
    volume = editor.op("ReduceProd", shape, keepdims=0)
    positions = editor.op("Reshape", editor.op("Range", 0, volume, 1), shape)
    places = _taps(node, positions, editor.constant(-1), editor)
    # From the last tap to the first, so that the first of equal maxima wins. Padding never does.
    indices = places[-1]
    for tap, place in zip(taps[-2::-1], places[-2::-1], strict=True):
        wins = editor.op("And", editor.op("Equal", tap, pooled), editor.op("Greater", place, -1))
        indices = editor.op("Where", wins, place, indices)
    editor.replace(pooled, indices)


def _taps(node: ir.Node, data: ir.Value, fill: ir.Value, editor: Editor) -> list[ir.Value]:
    """For each place in the kernel, the element that every window has there."""
    get = node.attributes
    kernel = np.array(known(get.get_ints("kernel_shape")))
    count = len(kernel)
    strides, dilations = (np.array(get.get_ints(n, [1] * count)) for n in ("strides", "dilations"))
    before, after = np.reshape(get.get_ints("pads", [0] * 2 * count), (2, count))
    span = dilations * (kernel - 1)
    if get.get_int("ceil_mode", 0):
        # The last window may hang over, provided that it starts inside the image.
        after = np.minimum(after + strides - 1, span)
    padded = editor.op("Pad", data, [0, 0, *before, 0, 0, *after], fill)
    axes = [*range(2, 2 + count)]
    offsets = (dilations * place for place in itertools.product(*map(range, kernel)))
    return [
        editor.op("Slice", padded, [*start], [end or END for end in start - span], axes, [*strides])
        for start in offsets
    ]


REWRITE = Rewrite(
    summary="Compute a MaxPool that has indices or dilation from slices of its windows",
    grade=Grade.EXACT,
    patterns=("maxpool-indices", "pooling-dilation"),
    edit=edit,
    ops=("MaxPool",),
    opset=11,
    before=(
        "y, indices = F.max_pool2d(x, 2, return_indices=True)\nz = F.max_unpool2d(g(y), indices, 2)"
    ),
    after=(
        "y = F.max_pool2d(x, 2)  # a tie unpools to every tied position\n"
        "z = F.interpolate(g(y), scale_factor=2) * (x == F.interpolate(y, scale_factor=2))"
    ),
)
