"""Before 8.2, Clip takes only constant bounds; Max and Min take any tensor."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, require
from trt_triage.fix.editing.nodes import constant, operand, operands, optional


def edit(node: ir.Node, editor: Editor) -> None:
    require(any(constant(bound) is None for bound in operands(node)[1:]))
    editor.replace(clipped(node, editor))


def clipped(node: ir.Node, editor: Editor) -> ir.Value:
    result = operand(node)
    for op_type, bound in (("Max", optional(node, 1)), ("Min", optional(node, 2))):
        if bound is not None:
            result = editor.op(op_type, result, bound)
    return result


REWRITE = Rewrite(
    summary="Apply Clip's computed bounds with Max and Min",
    grade=Grade.EXACT,
    patterns=("clip-bound-not-constant",),
    edit=edit,
    ops=("Clip",),
    before="x = x.clamp(low, high)",
    after="x = torch.minimum(torch.maximum(x, low), high)",
)
