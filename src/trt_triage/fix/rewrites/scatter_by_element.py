"""No TensorRT has a ScatterND that combines. From 10.0 a plugin runs such a ScatterElements."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite
from trt_triage.fix.editing.scatters import by_element, in_shape_of_data, reduction_of


def edit(node: ir.Node, editor: Editor) -> None:
    reduction_of(node)
    data, indices, updates, axis, _ = by_element(node, editor)
    reduction = node.attributes.get_string("reduction")
    result = editor.op("ScatterElements", data, indices, updates, axis=axis, reduction=reduction)
    editor.replace(in_shape_of_data(node, result, editor))


REWRITE = Rewrite(
    summary="Write a combining ScatterND as a ScatterElements, which TensorRT has a plugin for",
    grade=Grade.EXACT,
    patterns=("scatter-reduction",),
    edit=edit,
    ops=("ScatterND",),
    scope="operator",
    releases=">=10",
    before="out = out.index_add(0, index, source)",
    after="out = out.scatter_add(0, index[:, None].expand_as(source), source)",
)
