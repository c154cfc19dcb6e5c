"""Early parsers of TensorRT 10 refuse a ScatterND that has a `reduction`, even one of `none`."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, require


def edit(node: ir.Node, editor: Editor) -> None:
    require(node.attributes.get_string("reduction") == "none")
    del node.attributes["reduction"]


REWRITE = Rewrite(
    summary="Leave out ScatterND's default reduction",
    grade=Grade.EXACT,
    patterns=("scatter-reduction",),
    edit=edit,
    ops=("ScatterND",),
    scope="model",
    before="",
    after="",
)
