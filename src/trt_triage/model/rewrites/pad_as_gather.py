"""Reflect and edge padding came with TensorRT 8.2, and wrap with 10.0. Each repeats elements."""

from collections.abc import Sequence

import onnx_ir as ir

from trt_triage.model.editing.editor import Editor
from trt_triage.model.editing.nodes import integers, known, operand, optional, require
from trt_triage.model.editing.rewrite import Grade, Rewrite


def edit(node: ir.Node, editor: Editor) -> None:
    mode = node.attributes.get_string("mode", "constant")
    require(mode != "constant" and optional(node, 3) is None)
    pads = known(integers(node, "pads", 1))
    require(min(pads) >= 0)
    result, rank = operand(node), len(pads) // 2
    for axis, (before, after) in enumerate(zip(pads[:rank], pads[rank:], strict=True)):
        # Positions before the start count from 0, and those past the end from the size.
        head, tail = {
            "edge": ([0] * before, [-1] * after),
            "reflect": (range(before, 0, -1), range(-2, -2 - after, -1)),
            "wrap": (range(-before, 0), range(after)),
        }[mode]
        if before or after:
            parts = (_take(result, head, axis, editor), result, _take(result, tail, axis, editor))
            result = editor.op("Concat", *filter(None, parts), axis=axis)
    editor.replace(result)


def _take(data: ir.Value, indices: Sequence[int], axis: int, editor: Editor) -> ir.Value | None:
    if not indices:
        return None
    # Old releases take no negative indices.
    start = editor.size(data, axis) if indices[0] < 0 else 0
    return editor.op("Gather", data, editor.op("Add", list(indices), start), axis=axis)


REWRITE = Rewrite(
    summary="Pad by gathering the border elements and concatenating them",
    grade=Grade.EXACT,
    patterns=("pad-mode-unsupported",),
    edit=edit,
    ops=("Pad",),
    scope="operator",
    before='x = F.pad(x, (1, 1, 0, 0), mode="reflect")',
    after="x = torch.cat([x[..., 1:2], x, x[..., -2:-1]], -1)",
)
