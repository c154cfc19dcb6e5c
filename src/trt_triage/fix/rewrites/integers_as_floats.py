"""Operators that some releases run on floats only."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import operand
from trt_triage.fix.editing.ranges import exact_integers
from trt_triage.fix.editing.retyping import run_as

T = ir.DataType


def edit(node: ir.Node, editor: Editor) -> None:
    data = operand(node)
    dtype = known(editor.facts.dtype(data))
    require(dtype in (T.INT32, T.INT64))
    limit = exact_integers(T.FLOAT)
    # A product's bounds are not worked out, and TensorRT may compute one in TF32.
    fits = node.op_type == "TopK" and editor.facts.range(data).within(limit)
    editor.assume(f"The integers in and out of {node.name} stay within ±{limit:,}", unless=fits)
    if node.op_type == "TopK":  # Its K and its indices stay int64.
        values, indices = editor.repeat(node, [editor.cast(data, T.FLOAT), *node.inputs[1:]])
        editor.replace(editor.cast(values, dtype), indices)
    else:
        run_as(node, dtype, T.FLOAT, editor)


REWRITE = Rewrite(
    summary="Run an operator that does not take integers on floats",
    grade=Grade.RANGE,
    caveat="The layer must run in float32.",
    patterns=("operator-input-integer",),
    edit=edit,
    ops=("Einsum", "MatMul", "Pow", "TopK"),
    scope="operator",
    before="values, indices = labels.topk(k)",
    after="values, indices = labels.float().topk(k)",
)
