"""From opset 18 a reduction's axes are an input, which the parser ignores before TensorRT 10."""

import onnx
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import integers, operand, optional
from trt_triage.graph.operators import REDUCTIONS

_OPSET = 17
_OTHER_MEANING = ("DFT", "GridSample")


def edit(node: ir.Node, editor: Editor) -> None:
    require(editor.opset > _OPSET and optional(node, 1) is not None)
    # An opset is the whole model's, so every node must have an older form.
    for other, attributes in [(n, _older(n, editor)) for n in editor.model.graph.all_nodes()]:
        if other.op_type in REDUCTIONS - {"ReduceSum"}:
            other.resize_inputs(1)
        other.attributes.clear()
        other.attributes.update(attributes)
    editor.model.opset_imports[""] = _OPSET


def _older(node: ir.Node, editor: Editor) -> dict[str, ir.Attr]:
    """The node's attributes at the older opset. Those that it gained since must be at default."""
    attributes = dict(node.attributes)
    if node.domain:
        return attributes
    require(onnx.defs.has(node.op_type, _OPSET) and node.op_type not in _OTHER_MEANING)
    old, new = (onnx.defs.get_schema(node.op_type, opset) for opset in (_OPSET, editor.opset))
    for name in attributes.keys() - old.attributes.keys():
        value = attributes.pop(name).value
        if name == "num_outputs":  # Split, which could only divide evenly before.
            size = editor.facts.dims(operand(node))[node.attributes.get_int("axis", 0)]
            require(known(size) % value == 0)
        else:
            default = new.attributes[name].default_value
            require(default.name and value == ir.serde.deserialize_attribute(default).value)
    if node.op_type not in REDUCTIONS - {"ReduceSum"}:
        require(not any(node.inputs[old.max_input :]))
    elif axes := integers(node, "axes", 1):
        attributes["axes"] = ir.AttrInt64s("axes", axes)
    return attributes


REWRITE = Rewrite(
    summary=f"Convert the model to opset {_OPSET}, where a reduction's axes are an attribute",
    grade=Grade.EXACT,
    patterns=(),
    edit=edit,
    ops=REDUCTIONS - {"ReduceSum"},
    needed_by={"<10": "ignores axes that are an input, and reduces over every axis"},
    scope="model",
    before="torch.onnx.export(model, x, path)",
    after="torch.onnx.export(model, x, path, opset_version=16, dynamo=False)",
)
