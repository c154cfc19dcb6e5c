"""`x[mask] = v` and `x[mask].sum()` export with NonZero, though no shape depends on the mask."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.masks import condition, everywhere, mask_of
from trt_triage.fix.editing.nodes import integers, made_by, operand, operands
from trt_triage.graph.index import reach
from trt_triage.graph.operators import ELEMENTWISE

T = ir.DataType


def edit(node: ir.Node, editor: Editor) -> None:
    editor.replace((_assigned if node.op_type == "ScatterND" else _reduced)(node, editor))


def _assigned(node: ir.Node, editor: Editor) -> ir.Value:
    data, indices, updates = operands(node)
    require(node.attributes.get_string("reduction", "none") == "none")
    mask = mask_of(indices, editor)
    values = everywhere(updates, mask, data, editor, flattened=True)
    return editor.op("Where", condition(mask, data, editor), values, data)


def _reduced(node: ir.Node, editor: Editor) -> ir.Value:
    selected = operand(node)
    gather = _selection(selected)
    data, mask = operand(gather), mask_of(operand(gather, 1), editor)
    rank = editor.facts.rank(data) - editor.facts.rank(mask) + 1
    require(len(integers(node, "axes", 1) or ()) in (0, rank))
    require(not node.attributes.get_int("noop_with_empty_axes", 0))
    dtype = known(editor.facts.dtype(selected))
    chosen = condition(mask, data, editor)

    lowest, highest = (-np.inf, np.inf) if dtype.is_floating_point() else (dtype.min, dtype.max)
    neutral = {"ReduceMax": lowest, "ReduceMin": highest}.get(node.op_type, 0)
    values = everywhere(selected, mask, data, editor)
    filled = editor.op("Where", chosen, values, editor.constant(neutral, dtype))
    if node.op_type == "ReduceMean":
        wide = T.FLOAT if dtype in (T.FLOAT16, T.BFLOAT16) else dtype  # The sum would overflow.
        ones = editor.op("Expand", editor.cast(chosen, T.INT32), editor.op("Shape", filled))
        count = editor.op(
            "Max", editor.op("ReduceSum", ones, keepdims=0), editor.constant(1, T.INT32)
        )
        total = editor.op("ReduceSum", editor.cast(filled, wide), keepdims=0)
        mean = editor.op("Div", total, editor.cast(count, wide))
        mean.dtype = wide
        result = editor.cast(mean, dtype)
    else:
        result = editor.op(node.op_type, filled, keepdims=0)
    return (
        editor.op("Reshape", result, [1] * rank)
        if node.attributes.get_int("keepdims", 1)
        else result
    )


def _selection(value: ir.Value) -> ir.Node:
    """The GatherND that this value is an elementwise function of."""

    def operands_of(item: ir.Value) -> list[ir.Value]:
        return operands(node) if (node := made_by(item, *ELEMENTWISE)) else []

    gathers = (made_by(item, "GatherND") for item in reach([value], operands_of))
    return known(next(filter(None, gathers), None))


REWRITE = Rewrite(
    summary="Assign or reduce through a mask with Where instead of NonZero",
    grade=Grade.RANGE,
    patterns=("rtx-lacks-operator", "unsupported-operator", "data-dependent-shape-in-fused-region"),
    edit=edit,
    opset=12,
    ops=("ScatterND", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"),
    scope="model",
    before="x[mask] = f(x[mask])\ntotal = x[mask].sum()",
    after="x = torch.where(mask, f(x), x)\ntotal = torch.where(mask, x, 0).sum()",
)
