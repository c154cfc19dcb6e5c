"""A Squeeze without axes has a rank that depends on its input, which an engine cannot have."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import integers, operand


def edit(node: ir.Node, editor: Editor) -> None:
    require(integers(node, "axes", 1) is None)
    data = operand(node)
    require(None in editor.facts.dims(data))
    possible = [known(sizes).tolist() for sizes in editor.facts.possible_dims(data)]
    axes = [axis for axis, sizes in enumerate(possible) if 1 in sizes]
    require(all(possible[axis] == [1] for axis in axes))
    editor.replace(editor.along("Squeeze", data, axes) if axes else data)


REWRITE = Rewrite(
    summary="Name the axes of a Squeeze that has none",
    grade=Grade.RANGE,
    patterns=("squeeze-without-axes",),
    edit=edit,
    ops=("Squeeze",),
    before="x = pool(x).squeeze()",
    after="x = pool(x).flatten(1)",
)
