"""TensorRT parses nodes and optional outputs that nothing reads, and may refuse them."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, require
from trt_triage.fix.editing.nodes import is_used


def edit(node: ir.Node, editor: Editor) -> None:
    """Only finds them: every rewrite ends by clearing away what is unused."""
    unused = [value.name and not is_used(value) for value in node.outputs]
    has_optional = node.op_type in ("Attention", "Dropout", "LayerNormalization", "MaxPool")
    require(all(unused) or (has_optional and unused[-1]))


REWRITE = Rewrite(
    summary="Remove optional outputs and nodes that nothing reads",
    grade=Grade.EXACT,
    patterns=("extra-outputs-unsupported", "maxpool-indices"),
    edit=edit,
    ops=None,
    scope="operator",
    before="y, _ = F.max_pool2d(x, 2, return_indices=True)",
    after="y = F.max_pool2d(x, 2)",
)
