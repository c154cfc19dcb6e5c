"""Before 8.4, a Range with computed bounds must count in integers."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import constant, made_by, operand, operands
from trt_triage.fix.editing.ranges import exact_integers


def edit(node: ir.Node, editor: Editor) -> None:
    dtype = known(editor.facts.dtype(node.outputs[0]))
    require(dtype.is_floating_point())
    require(any(constant(value) is None for value in operands(node)))
    counted = editor.op("Range", *(_as_integer(value, dtype, editor) for value in operands(node)))
    editor.replace(editor.cast(counted, dtype))


def _as_integer(value: ir.Value, dtype: ir.DataType, editor: Editor) -> ir.Value:
    limit = exact_integers(dtype)
    if (fixed := constant(value)) is not None:
        require(fixed == np.round(fixed) and abs(fixed) <= limit)
        return editor.constant(fixed)
    whole = operand(known(made_by(value, "Cast")))
    require(known(editor.facts.dtype(whole)).is_integer())
    fits = editor.facts.range(whole).within(limit)
    editor.assume(f"{whole.name} stays within ±{limit:,}", unless=fits)
    return editor.cast(whole, ir.DataType.INT64)


REWRITE = Rewrite(
    summary="Count a Range in integers and cast the result",
    grade=Grade.RANGE,
    patterns=("range-type-unsupported",),
    edit=edit,
    ops=("Range",),
    needed_by={"<8.4": "refuses a Range of floats whose bounds are computed"},
    before="steps = torch.arange(x.shape[-1], dtype=torch.float32)",
    after="steps = torch.arange(x.shape[-1]).float()",
)
