"""Interpolating uint8, as torchvision's transforms do, rounds in a way of each runtime's own."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, require
from trt_triage.fix.editing.nodes import is_used, operand
from trt_triage.fix.editing.retyping import run_as
from trt_triage.fix.rewrites import widen_integers

T = ir.DataType


def edit(node: ir.Node, editor: Editor) -> None:
    require(_interpolates(node, editor) and is_used(node.outputs[0]))
    # The uint8 tensors around it have to go in the same step, or the failure only moves.
    editor.sweep(_rounded_resize, widen_integers.edit)


def _interpolates(node: ir.Node, editor: Editor) -> bool:
    return (
        node.op_type == "Resize"
        and node.attributes.get_string("mode", "nearest") != "nearest"
        and editor.facts.dtype(operand(node)) == T.UINT8
    )


def _rounded_resize(node: ir.Node, editor: Editor) -> None:
    def rounded(result: ir.Value) -> ir.Value:
        bounds = (editor.constant(bound, T.FLOAT) for bound in (0, 255))
        result = editor.op("Clip", editor.op("Round", result), *bounds)
        result.dtype = T.FLOAT
        return result

    require(_interpolates(node, editor))
    run_as(node, T.UINT8, T.FLOAT, editor, rounded)


REWRITE = Rewrite(
    summary="Interpolate a uint8 image in floats, and round the result",
    grade=Grade.LOSSY,
    caveat="Pixels can differ by the rounding, usually one level of 255.",
    patterns=("uint8-intermediate",),
    edit=edit,
    ops=("Resize",),
    opset=11,
    scope="model",
    same_numbers=False,
    before='y = F.interpolate(image, (H, W), mode="bilinear").float()',
    after='y = F.interpolate(image.float(), (H, W), mode="bilinear").round()',
)
