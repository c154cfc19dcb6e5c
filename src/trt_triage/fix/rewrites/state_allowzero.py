"""From opset 14, TensorRT 8.0 to 8.4 read Reshape's optional `allowzero` with no default."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, require


def edit(node: ir.Node, editor: Editor) -> None:
    require(editor.opset >= 14 and "allowzero" not in node.attributes)
    node.attributes["allowzero"] = ir.AttrInt64("allowzero", 0)


REWRITE = Rewrite(
    summary="Write out Reshape's default allowzero",
    grade=Grade.EXACT,
    patterns=("attribute-not-found",),
    edit=edit,
    ops=("Reshape",),
    needed_by={">=8,<8.5": "refuses a Reshape of opset 14 or later that has no allowzero"},
    scope="model",
    before="torch.onnx.export(model, x, path, opset_version=14)",
    after="torch.onnx.export(model, x, path, opset_version=13)",
)
