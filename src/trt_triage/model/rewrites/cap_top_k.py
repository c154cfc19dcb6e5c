"""TensorRT's TopK returns at most 3840 elements; `sort` and `argsort` ask for all of them."""

import onnx_ir as ir

from trt_triage.model.editing.editor import Editor
from trt_triage.model.editing.nodes import constant, operand, require
from trt_triage.model.editing.rewrite import Grade, Rewrite

_LIMIT = 3840


def edit(node: ir.Node, editor: Editor) -> None:
    k = operand(node, 1)
    if editor.facts.follows_shapes(k):
        require(max(seen.item() for seen in editor.facts.seen_values(k)) > _LIMIT)
    fixed = constant(k)
    capped = editor.op("Min", k, [_LIMIT]) if fixed is None else editor.constant([_LIMIT])
    node.replace_input_with(1, capped)
    editor.forget_shapes(*node.outputs)


REWRITE = Rewrite(
    summary=f"Keep only the first {_LIMIT} elements of a TopK",
    grade=Grade.LOSSY,
    caveat="Whatever ranked lower is gone, which is harmless only if the model discards it anyway.",
    patterns=("topk-k-too-large",),
    edit=edit,
    ops=("TopK",),
    opset=12,
    before="scores, order = scores.sort(descending=True)",
    after=f"scores, order = scores.topk(min(scores.shape[-1], {_LIMIT}))",
)
