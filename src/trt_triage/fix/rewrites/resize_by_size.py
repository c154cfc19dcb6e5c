"""Before opset 11, `interpolate(size=...)` divides two shapes to get scales, as floats."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import behind, constant, made_by, operand
from trt_triage.graph.symbolic.grid import Term


def edit(node: ir.Node, editor: Editor) -> None:
    data, scales = operand(node), operand(node, 2)
    ones, ratio = _pair(known(made_by(scales, "Concat")))
    kept = known(constant(ones))
    require((kept == 1).all())
    wanted, current = _pair(known(made_by(ratio, "Div")))
    sides = known(editor.facts.tensor(data).shape)[kept.size :]
    require(editor.facts.tensor(behind(current, "Cast")).values == sides and None not in sides)

    if (fixed := constant(wanted)) is not None:
        require((fixed == fixed.round()).all())
        asked: Sequence[Term] = fixed.astype(int).ravel().tolist()
        wanted = editor.constant(fixed)
    else:
        wanted = operand(known(made_by(wanted, "Cast")))
        require(known(editor.facts.dtype(wanted)).is_integer())
        asked = editor.facts.tensor(wanted).values or [None] * len(sides)
    symbolic, given = editor.facts.symbolic, known(editor.facts.tensor(node.outputs[0]).shape)
    pairs = zip(asked, given[kept.size :], strict=True)
    editor.assume(
        f"{node.name} is meant to give the size that the code asks for. As exported, rounding "
        "can leave it one short",
        unless=all(symbolic.always(symbolic.grid.equal(*pair)) for pair in pairs),
    )
    nearest = node.attributes.get_string("mode", "nearest") == "nearest"
    if editor.facts.exported_opset < 11 and nearest:
        # Those opsets leave the rounding open, and ONNX Runtime rounds up when it shrinks.
        seen = np.concatenate([known(scale) for scale in editor.facts.possible_values(scales)])
        if (seen < 1).any():
            require((seen <= 1).all())
            node.attributes["nearest_mode"] = ir.AttrString("nearest_mode", "ceil")
    leading = editor.slice(editor.op("Shape", data), 0, kept.size)
    sizes = editor.concat(leading, editor.cast(wanted, ir.DataType.INT64))
    empty = editor.constant([], ir.DataType.FLOAT) if editor.opset < 13 else None
    (result,) = editor.repeat(node, [data, empty, empty, sizes])
    editor.replace(result)


def _pair(node: ir.Node) -> tuple[ir.Value, ir.Value]:
    require(len(node.inputs) == 2)
    return operand(node), operand(node, 1)


REWRITE = Rewrite(
    summary="Give Resize the output size itself instead of scales computed from it",
    grade=Grade.RANGE,
    patterns=("resize-scales-not-constant",),
    edit=edit,
    ops=("Resize", "Upsample"),
    opset=11,
    before="torch.onnx.export(model, x, path, opset_version=10)",
    after="torch.onnx.export(model, x, path, opset_version=11)",
)
