"""A squeeze of a dimension that is 1 for some inputs only: an engine's ranks are fixed."""

import onnx_ir as ir

from trt_triage.model.editing.editor import Editor
from trt_triage.model.editing.nodes import behind, integers, known, made_by, operand, require
from trt_triage.model.editing.rewrite import Grade, Rewrite


def edit(node: ir.Node, editor: Editor) -> None:
    result = _other_branch(node, editor) if node.op_type == "If" else _steady_axes(node, editor)
    editor.forget_shapes(*node.outputs)
    editor.replace(result)


def _other_branch(node: ir.Node, editor: Editor) -> ir.Value:
    require(len(node.outputs) == 1)
    squeezed, kept = (node.attributes[f"{name}_branch"].as_graph() for name in ("then", "else"))
    data = behind(operand(known(made_by(squeezed.outputs[0], "Squeeze"))), "Identity")
    require(behind(kept.outputs[0], "Identity") is data)
    require(len({bool(seen) for seen in editor.facts.seen_values(operand(node))}) == 2)
    return data


def _steady_axes(node: ir.Node, editor: Editor) -> ir.Value:
    require(integers(node, "axes", 1) is None)
    require(len(set(map(len, editor.facts.seen_shapes(node.outputs[0])))) > 1)
    data = operand(node)
    axes = [axis for axis, size in enumerate(editor.facts.steady_dims(data)) if size == 1]
    return editor.along("Squeeze", data, axes) if axes else data


REWRITE = Rewrite(
    summary="Keep a dimension that the model squeezes only when it is 1",
    grade=Grade.INTERFACE,
    caveat="Outputs keep that dimension when it is 1, too. Their elements are the same.",
    patterns=("if-branch-shapes-differ", "squeeze-without-axes"),
    edit=edit,
    ops=("If", "Squeeze"),
    before="return y.squeeze(0)",
    after="return y",
)
