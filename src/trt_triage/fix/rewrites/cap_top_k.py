"""TensorRT's TopK returns at most 3840 elements; `sort` and `argsort` ask for all of them."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, require
from trt_triage.fix.editing.nodes import constant, operand

LARGEST_K = 3840


def edit(node: ir.Node, editor: Editor) -> None:
    k = operand(node, 1)
    require(editor.facts.range(k).high > LARGEST_K)
    fixed = constant(k)
    capped = editor.op("Min", k, [LARGEST_K]) if fixed is None else editor.constant([LARGEST_K])
    node.replace_input_with(1, capped)
    editor.forget_shapes(*node.outputs)


REWRITE = Rewrite(
    summary=f"Keep only the first {LARGEST_K} elements of a TopK",
    grade=Grade.LOSSY,
    caveat="Whatever ranked lower is gone, which is harmless only if the model discards it anyway.",
    patterns=("topk-k-too-large",),
    edit=edit,
    ops=("TopK",),
    opset=12,
    same_numbers=False,
    before="scores, order = scores.sort(descending=True)",
    after=f"scores, order = scores.topk(min(scores.shape[-1], {LARGEST_K}))",
)
