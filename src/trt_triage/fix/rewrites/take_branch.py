"""An If that tests a shape, as `squeeze(dim)` exports, and always goes the same way."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known
from trt_triage.fix.editing.nodes import operand


def edit(node: ir.Node, editor: Editor) -> None:
    taken = "then_branch" if known(editor.steady_values(operand(node))[0]) else "else_branch"
    editor.replace(*editor.splice(node.attributes[taken].as_graph(), []))


REWRITE = Rewrite(
    summary="Replace an If on shapes with the branch that it always takes",
    grade=Grade.RANGE,
    patterns=("if-branch-shapes-differ", "if-condition-not-constant"),
    edit=edit,
    ops=("If",),
    before="x = x.squeeze(1)",
    after="x = x[:, 0]  # or nothing at all, if that dimension is never 1",
)
