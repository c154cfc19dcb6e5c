"""Reflect and edge padding came with TensorRT 8.2, and wrap with 10.0. Each repeats elements."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import integers, operand, optional


def edit(node: ir.Node, editor: Editor) -> None:
    mode = node.attributes.get_string("mode", "constant")
    require(mode in ("edge", "reflect", "wrap") and optional(node, 3) is None)
    pads = known(integers(node, "pads", 1))
    require(min(pads) >= 0)
    result, rank = operand(node), len(pads) // 2
    for axis, (before, after) in enumerate(zip(pads[:rank], pads[rank:], strict=True)):
        if before or after:
            end = editor.op("Add", editor.size(result, axis), after)
            result = _take(result, axis, mode, editor.op("Range", -before, end, 1), editor)
    editor.replace(result)


def _take(data: ir.Value, axis: int, mode: str, places: ir.Value, editor: Editor) -> ir.Value:
    """The elements that stand at these places, however far outside the axis they are."""
    op, size = editor.op, editor.size(data, axis)
    last = op("Sub", size, 1)
    if mode == "edge":
        inside = op("Min", op("Max", places, 0), last)
    elif mode == "wrap":
        inside = editor.modulo(places, size)
    else:
        period = op("Max", op("Mul", last, 2), 1)
        phase = editor.modulo(places, period)
        inside = op("Min", phase, op("Sub", period, phase))
    return op("Gather", data, inside, axis=axis)


REWRITE = Rewrite(
    summary="Pad by gathering the element that belongs at each place",
    grade=Grade.EXACT,
    patterns=("pad-mode-unsupported",),
    edit=edit,
    ops=("Pad",),
    opset=12,
    scope="operator",
    before='x = F.pad(x, (1, 1, 0, 0), mode="reflect")',
    after="x = torch.cat([x[..., 1:2], x, x[..., -2:-1]], -1)",
)
