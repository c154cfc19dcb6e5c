"""Operators that TensorRT, or an older release of it, does not run on booleans."""

from functools import partial

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, require
from trt_triage.fix.editing.nodes import operand, operands
from trt_triage.fix.editing.retyping import run_as
from trt_triage.graph.operators import MOVEMENT

T = ir.DataType


def edit(node: ir.Node, editor: Editor) -> None:
    if node.op_type == "Where":
        require(editor.facts.dtype(operand(node, 1)) == T.BOOL)
        chosen, if_true, if_false = operands(node)
        either = (
            editor.op("And", chosen, if_true),
            editor.op("And", editor.op("Not", chosen), if_false),
        )
        editor.replace(editor.op("Or", *either))
        return
    require(editor.facts.dtype(operand(node)) == T.BOOL)
    require(node.attributes.get_string("reduction", "none") == "none")
    if node.op_type in ("ReduceMax", "ReduceMin"):  # Of no elements, they are the type's ends.
        limit = ("Max", 0) if node.op_type == "ReduceMax" else ("Min", 1)
        run_as(node, T.BOOL, T.INT32, editor, partial(_limited, editor, *limit))
    else:
        run_as(node, T.BOOL, T.INT32, editor)


def _limited(editor: Editor, op_type: str, limit: int, value: ir.Value) -> ir.Value:
    return editor.op(op_type, value, editor.constant(limit, T.INT32))


REWRITE = Rewrite(
    summary="Run an operator that does not take booleans on integers",
    grade=Grade.EXACT,
    patterns=("operator-input-bool", "bool-tensor-unsupported"),
    edit=edit,
    ops=MOVEMENT | {"Equal", "ReduceMax", "ReduceMin", "ScatterND", "Trilu", "Where"},
    scope="operator",
    contiguous=True,
    before="mask = mask.expand(n, -1)",
    after="mask = mask.int().expand(n, -1).bool()",
)
