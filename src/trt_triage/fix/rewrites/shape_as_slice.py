"""Before TensorRT 10, the parser ignores Shape's `start` and `end`, which torch.export uses."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, require
from trt_triage.fix.editing.editor import END
from trt_triage.fix.editing.nodes import operand


def edit(node: ir.Node, editor: Editor) -> None:
    start, end = node.attributes.get_int("start", 0), node.attributes.get_int("end", END)
    require((start, end) != (0, END))
    editor.replace(editor.slice(editor.op("Shape", operand(node)), start, min(end, END)))


REWRITE = Rewrite(
    summary="Take part of a shape with Slice instead of Shape's start and end",
    grade=Grade.EXACT,
    patterns=(),
    edit=edit,
    ops=("Shape",),
    needed_by={"<10": "ignores the start and end of a Shape, and returns every dimension"},
    scope="model",
    before="torch.onnx.export(model, x, path)",
    after="torch.onnx.export(model, x, path, opset_version=16, dynamo=False)",
)
