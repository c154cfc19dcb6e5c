"""An If that tests a shape, as `squeeze(dim)` exports, and always goes the same way."""

import onnx_ir as ir

from trt_triage.model.editing.editor import Editor
from trt_triage.model.editing.nodes import operand
from trt_triage.model.editing.rewrite import Grade, Rewrite


def edit(node: ir.Node, editor: Editor) -> None:
    taken = "then_branch" if editor.facts.steady_value(operand(node)).item() else "else_branch"
    editor.replace(*editor.splice(node.attributes[taken].as_graph(), []))


REWRITE = Rewrite(
    summary="Replace an If on shapes with the branch that it always takes",
    grade=Grade.RANGE,
    caveat="Holds for {profile}: the same branch was taken at every shape tried there.",
    patterns=("if-branch-shapes-differ", "if-condition-not-constant"),
    edit=edit,
    ops=("If",),
    before="x = x.squeeze(1)",
    after="x = x[:, 0]  # or nothing at all, if that dimension is never 1",
)
