"""A Resize by constant scales, as Gathers of neighbouring elements, one axis at a time."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import constant, operand, optional

T = ir.DataType


def edit(node: ir.Node, editor: Editor) -> None:
    fields, result = node.attributes, operand(node)
    dtype, scales = known(editor.facts.dtype(result)), known(constant(optional(node, 2)))
    mode = fields.get_string("mode", "nearest")
    origin = fields.get_string("coordinate_transformation_mode", "half_pixel")
    require(scales.size and origin in ("asymmetric", "half_pixel") and "axes" not in fields)
    require(not fields.get_int("antialias", 0))
    floors = mode == "nearest" and fields.get_string("nearest_mode") == "floor"
    require(floors or (mode == "linear" and dtype.is_floating_point()))
    by_data = None in known(editor.facts.tensor(result).shape)
    require(by_data or dtype in (T.BOOL, T.INT32, T.INT64))  # Any other Resize builds.
    op = editor.op

    def number(value: float) -> ir.Value:
        return editor.constant(value, T.FLOAT)

    for axis, scale in ((axis, float(s)) for axis, s in enumerate(scales) if s != 1):
        size = editor.size(result, axis)
        length, last = editor.cast(size, T.FLOAT), op("Sub", size, 1)
        if scale.is_integer():
            count = op("Mul", size, int(scale))
        else:
            count = editor.cast(op("Floor", op("Mul", length, number(scale))), T.INT64)
        shift = number(0.5 if origin == "half_pixel" else 0)
        steps = editor.cast(op("Range", 0, count, 1), T.FLOAT)
        places = op(
            "Max", op("Sub", op("Div", op("Add", steps, shift), number(scale)), shift), number(0)
        )
        whole = op("Floor", places)
        below = op("Min", editor.cast(whole, T.INT64), last)
        lower = op("Gather", result, below, axis=axis)
        if mode == "linear":
            upper = op("Gather", result, op("Min", op("Add", below, 1), last), axis=axis)
            share = op("Reshape", op("Sub", places, whole), [-1] + [1] * (len(scales) - axis - 1))
            shares = [editor.cast(s, dtype) for s in (op("Sub", number(1), share), share)]
            lower = op("Add", op("Mul", lower, shares[0]), op("Mul", upper, shares[1]))
        result = lower
    editor.replace(result)


REWRITE = Rewrite(
    summary="Resize by gathering each element's neighbours",
    grade=Grade.EXACT,
    patterns=("myelin-internal-error", "operator-input-integer"),
    edit=edit,
    ops=("Resize",),
    opset=12,
    scope="model",
    before='y = F.interpolate(x, scale_factor=2, mode="nearest")',
    after="y = x.repeat_interleave(2, -1).repeat_interleave(2, -2)",
)
