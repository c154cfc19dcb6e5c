"""No TensorRT has sequences. `split` and `unbind` make one only to take its pieces out again."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import constant, made_by, operand, operands, optional


def edit(node: ir.Node, editor: Editor) -> None:
    if (listed := made_by(operand(node), "SequenceConstruct")) is not None:
        return editor.replace(_from_list(node, operands(listed), editor))
    require(node.op_type == "SequenceAt")
    return _from_split(node, known(made_by(operand(node), "SplitToSequence")), editor)


def _from_list(node: ir.Node, items: list[ir.Value], editor: Editor) -> ir.Value:
    if node.op_type == "SequenceAt":
        return items[int(known(constant(operand(node, 1))).item())]
    axis = known(node.attributes.get_int("axis"))
    if node.attributes.get_int("new_axis", 0):
        items = [editor.along("Unsqueeze", item, [axis]) for item in items]
    return editor.op("Concat", *items, axis=axis)


def _from_split(node: ir.Node, split: ir.Node, editor: Editor) -> None:
    data, sizes = operand(split), optional(split, 1)
    axis = split.attributes.get_int("axis", 0) % editor.facts.rank(data)
    index = editor.op("Reshape", editor.cast(operand(node, 1), ir.DataType.INT64), [1])
    if sizes is None:
        piece = editor.op("Gather", data, index, axis=axis)
        keep = split.attributes.get_int("keepdims", 1)
        editor.replace(piece if keep else editor.along("Squeeze", piece, [axis]))
        return
    size = editor.cast(sizes, ir.DataType.INT64)
    if editor.facts.rank(sizes):
        index = editor.modulo(index, editor.op("Shape", size))
        earlier = editor.op("Slice", editor.concat([0], size), [0], editor.op("Add", index, 1))
        start, size = editor.op("ReduceSum", earlier), editor.op("Gather", size, index)
    else:
        require(known(constant(operand(node, 1))) >= 0)
        start = editor.op("Mul", index, size)
    editor.replace(editor.op("Slice", data, start, editor.op("Add", start, size), [axis]))


REWRITE = Rewrite(
    summary="Use the pieces of a split or a list directly, with no sequence between",
    grade=Grade.EXACT,
    patterns=("unsupported-operator",),
    edit=edit,
    ops=("ConcatFromSequence", "SequenceAt"),
    scope="model",
    before="head, tail = x.split([k, x.shape[1] - k], 1)",
    after="head, tail = x[:, :k], x[:, k:]",
)
