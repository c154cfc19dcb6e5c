"""AffineGrid by hand: ONNX's own definition of it fails on a batch of one."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import operands

T = ir.DataType


def edit(node: ir.Node, editor: Editor) -> None:
    theta, size = operands(node)
    require(editor.facts.dtype(theta) != T.DOUBLE)
    count = known(editor.facts.dims(size)[0]) - 2
    extent = editor.slice(size, 2)
    shape = editor.concat(extent, [1])
    # Each position as (x, y, 1) or (x, y, z, 1), where x runs along the last axis.
    columns = [_coordinates(node, extent, axis, count, editor) for axis in reversed(range(count))]
    columns = [editor.op("Expand", c, shape) for c in (*columns, editor.constant(1, T.FLOAT))]
    positions = editor.op("Reshape", editor.op("Concat", *columns, axis=count), [1, -1, count + 1])
    positions = editor.cast(positions, known(editor.facts.dtype(theta)))
    grid = editor.op("MatMul", positions, editor.op("Transpose", theta, perm=[0, 2, 1]))
    editor.replace(editor.op("Reshape", grid, editor.concat([0], extent, [count])))


def _coordinates(
    node: ir.Node, extent: ir.Value, axis: int, count: int, editor: Editor
) -> ir.Value:
    """From -1 to 1 along one axis, at the pixels' centres or from corner to corner."""
    size = editor.op("Gather", extent, axis)
    last = editor.op("Sub", size, 1)
    doubled = editor.op("Mul", editor.op("Range", 0, size, 1), 2)
    if node.attributes.get_int("align_corners", 0):
        size = last = editor.op("Max", last, 1)
    ratio = (editor.cast(value, T.FLOAT) for value in (editor.op("Sub", doubled, last), size))
    return editor.op("Reshape", editor.op("Div", *ratio), [-1] + [1] * (count - axis))


REWRITE = Rewrite(
    summary="Compute AffineGrid as a matrix product with a grid of positions",
    grade=Grade.EXACT,
    patterns=("unsupported-operator",),
    edit=edit,
    ops=("AffineGrid",),
    scope="model",
    before="grid = F.affine_grid(theta, (n, c, h, w))",
    after=(
        "base = F.pad(F.affine_grid(torch.eye(2, 3)[None], (1, c, h, w)), (0, 1), value=1)\n"
        "grid = (base.view(1, -1, 3) @ theta.transpose(1, 2)).view(n, h, w, 2)"
    ),
)
