"""An antialiased Resize is a product with a banded matrix along each axis.

Only the band is computed. The zeros around it would spread one NaN or infinity over the image.
"""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import constant, made_by, operand, optional

T = ir.DataType


def edit(node: ir.Node, editor: Editor) -> None:
    get = node.attributes
    require(get.get_int("antialias", 0))
    require(get.get_string("mode", "nearest") in ("linear", "cubic"))
    require(get.get_string("keep_aspect_ratio_policy", "stretch") == "stretch")
    data = operand(node)
    dtype = known(editor.facts.dtype(data))
    require(dtype.is_floating_point() and dtype != T.DOUBLE)
    rank = editor.facts.rank(data)
    axes = [axis % rank for axis in get.get_ints("axes", range(rank))]

    result = data
    for position, axis in enumerate(axes):
        if not _unchanged(node, position, axis, editor):
            pixels, weights = _band(node, position, axis, editor)
            zero_at_end = [int(place == rank + axis) for place in range(2 * rank)]
            taps = editor.op("Gather", editor.op("Pad", result, zero_at_end), pixels, axis=axis)
            weights = editor.op("Reshape", weights, [0, 0] + [1] * (rank - 1 - axis))
            weighted = editor.op("Mul", taps, editor.cast(weights, dtype))
            result = editor.along("ReduceSum", weighted, [axis], keepdims=0)
    editor.replace(result)


def _unchanged(node: ir.Node, position: int, axis: int, editor: Editor) -> bool:
    """Provably so. Resampling an axis to its own size would be right too, only slower."""
    data, sizes = operand(node), optional(node, 3)
    if sizes is None:
        return bool(known(constant(optional(node, 2)))[position] == 1)
    size = editor.facts.dims(data)[axis]
    if size is not None and size == editor.facts.dims(node.outputs[0])[axis]:
        return True
    joined = made_by(sizes, "Concat")
    leading = made_by(operand(joined), "Shape") if joined else None
    return (
        leading is not None
        and operand(leading) is data
        and leading.attributes.get_int("start", 0) == 0
        and position == axis < leading.attributes.get_int("end", 0)
    )


def _band(node: ir.Node, position: int, axis: int, editor: Editor) -> tuple[ir.Value, ir.Value]:
    """The pixel and the weight of each [tap, output pixel]. One past the end stands for none."""
    op = editor.op

    def number(value: float) -> ir.Value:
        return editor.constant(value, T.FLOAT)

    old = editor.size(operand(node), axis)
    if (sizes := optional(node, 3)) is not None:
        new = op("Gather", sizes, position)
        scale = op("Div", editor.cast(new, T.FLOAT), editor.cast(old, T.FLOAT))
    else:
        scale = op("Gather", operand(node, 2), position)
        new = editor.cast(op("Floor", op("Mul", editor.cast(old, T.FLOAT), scale)), T.INT64)

    support = 1 if node.attributes.get_string("mode") == "linear" else 2
    reach = op("Mul", op("Add", op("Div", old, new), 1), support)
    offsets = op("Range", op("Sub", 0, reach), op("Add", reach, 2), 1)
    centres = _centres(node, old, new, scale, editor)
    taps = op("Add", editor.along("Unsqueeze", offsets, [1]), editor.cast(centres, T.INT64))
    distance = op("Abs", op("Sub", editor.cast(taps, T.FLOAT), centres))
    distance = op("Mul", distance, op("Min", scale, number(1)))
    # Without `exclude_outside`, the filter's reach beyond an edge counts towards the edge pixel.
    pixels = op("Min", op("Max", taps, 0), op("Sub", old, 1))
    used = op("Less", distance, number(support))
    if node.attributes.get_int("exclude_outside", 0):
        used = op("And", used, op("Equal", pixels, taps))
    weights = op("Where", used, _filter(node, distance, editor), number(0))
    used = op("Greater", op("Abs", weights), number(0))
    return op("Where", used, pixels, old), op(
        "Div", weights, editor.along("ReduceSum", weights, [0])
    )


def _centres(
    node: ir.Node, old: ir.Value, new: ir.Value, scale: ir.Value, editor: Editor
) -> ir.Value:
    """Where each output pixel lies in the input."""
    op = editor.op
    mode = node.attributes.get_string("coordinate_transformation_mode", "half_pixel")
    pixels = editor.cast(op("Range", 0, new, 1), T.FLOAT)
    if mode == "asymmetric":
        return op("Div", pixels, scale)
    if mode == "align_corners":
        gaps = (op("Sub", old, 1), op("Max", op("Sub", new, 1), 1))
        return op("Mul", pixels, op("Div", *(editor.cast(gap, T.FLOAT) for gap in gaps)))
    require(mode in ("half_pixel", "pytorch_half_pixel"))
    half = editor.constant(0.5, T.FLOAT)
    centres = op("Sub", op("Div", op("Add", pixels, half), scale), half)
    if mode == "pytorch_half_pixel":
        return op("Mul", centres, editor.cast(op("Greater", new, 1), T.FLOAT))
    return centres


def _filter(node: ir.Node, distance: ir.Value, editor: Editor) -> ir.Value:
    """The triangle, or Keys' cubic. Each piece is 0 at its end, so clamping cuts it off there."""

    def piece(end: float, *coefficients: float) -> ir.Value:
        x = editor.op("Min", distance, editor.constant(end, T.FLOAT))
        total, *others = (editor.constant(c, T.FLOAT) for c in coefficients)
        for coefficient in others:
            total = editor.op("Add", editor.op("Mul", total, x), coefficient)
        return total

    if node.attributes.get_string("mode") == "linear":
        return piece(1, -1, 1)
    a = node.attributes.get_float("cubic_coeff_a", -0.75)
    near = editor.op("Less", distance, editor.constant(1, T.FLOAT))
    return editor.op(
        "Where", near, piece(1, a + 2, -a - 3, 0, 1), piece(2, a, -5 * a, 8 * a, -4 * a)
    )


REWRITE = Rewrite(
    summary="Compute an antialiased Resize as a banded matrix product along each axis",
    grade=Grade.EXACT,
    patterns=("resize-antialias",),
    edit=edit,
    ops=("Resize",),
    scope="model",
    before='y = F.interpolate(x, (H, W), mode="bilinear", antialias=True)',
    after=(
        "# Once, for inputs of h by w:\n"
        'rows = F.interpolate(torch.eye(h)[None, None], (H, h), mode="bilinear", antialias=True)\n'
        'cols = F.interpolate(torch.eye(w)[None, None], (w, W), mode="bilinear", antialias=True)\n'
        "y = rows @ x @ cols"
    ),
)
