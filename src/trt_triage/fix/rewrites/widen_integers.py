"""TensorRT computes nothing in 8- or 16-bit integers; uint8 may only enter or leave by a cast."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import constant, operand, operands
from trt_triage.fix.editing.retyping import narrowed, run_as, widened
from trt_triage.graph.index import reach
from trt_triage.graph.operators import COMPARISONS, MOVEMENT

T = ir.DataType
_NARROW = (T.UINT8, T.INT8, T.UINT16, T.INT16)
_SELECTING = (MOVEMENT | COMPARISONS).union(
    ("ArgMax", "ArgMin", "Clip", "Max", "MaxPool", "Min", "NonZero", "ReduceMax", "ReduceMin"),
    ("Resize", "ScatterND", "Shape", "TopK", "Where"),
)
"""These pick among their inputs, so floats, which all of them take, give the same answer."""
_ARITHMETIC = {
    *("Abs", "Add", "Div", "Mod", "Mul", "Neg", "Sub"),
    *("BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor"),
}
_OPERATORS = _SELECTING | _ARITHMETIC | {"BitShift", "Cast"}
_QUANTIZED = ("DequantizeLinear", "QLinearConv", "QLinearMatMul", "MatMulInteger", "ConvInteger")


def edit(node: ir.Node, editor: Editor) -> None:
    require(node.domain == "" and node.op_type in _OPERATORS)
    dtypes = (editor.facts.dtype(value) for value in (*operands(node), *node.outputs))
    narrow = known(next((dtype for dtype in dtypes if dtype in _NARROW), None))
    require(not _feeds_quantized(node))
    require(node.attributes.get_string("reduction", "none") == "none")  # A sum would not wrap.
    if node.op_type == "Cast":
        return _edit_cast(node, editor)
    if node.op_type == "BitShift":
        places = np.minimum(known(constant(operand(node, 1))), narrow.bitwidth).astype(np.int32)
        op_type = "Mul" if node.attributes.get_string("direction") == "LEFT" else "Div"
        factor = editor.constant(2**places, T.INT32)
        shifted = editor.op(op_type, widened(operand(node), T.INT32, editor), factor)
        return editor.replace(narrowed(_wrap(shifted, narrow, editor), narrow, editor))
    if node.op_type in _ARITHMETIC:
        return run_as(node, narrow, T.INT32, editor, lambda result: _wrap(result, narrow, editor))
    require(node.op_type != "Resize" or node.attributes.get_string("mode", "nearest") == "nearest")
    return run_as(node, narrow, T.FLOAT, editor)


def _edit_cast(node: ir.Node, editor: Editor) -> None:
    data, target = operand(node), T(known(node.attributes.get_int("to")))
    source = editor.facts.dtype(data)
    enters = source == T.UINT8 and data.is_graph_input() and target in (T.FLOAT, T.FLOAT16)
    leaves = target == T.UINT8 and source in (T.FLOAT, T.FLOAT16) and not node.outputs[0].uses()
    require(node.graph is not editor.model.graph or not (enters or leaves))
    if target not in _NARROW:
        return editor.replace(widened(data, target, editor))
    wide = widened(data, T.INT32, editor)
    fitted = wide if source in (T.BOOL, target) else _wrap(wide, target, editor)
    return editor.replace(narrowed(fitted, target, editor))


def _wrap(value: ir.Value, dtype: T, editor: Editor) -> ir.Value:
    """Overflow as the narrow type does."""
    lowest = editor.constant(dtype.min, T.INT32)
    span = editor.constant(2**dtype.bitwidth, T.INT32)
    return editor.op("Add", editor.modulo(editor.op("Sub", value, lowest), span), lowest)


def _feeds_quantized(node: ir.Node) -> bool:
    users = reach(node.successors(), lambda u: u.successors() if u.op_type in MOVEMENT else ())
    return any(user.op_type in _QUANTIZED for user in users)


REWRITE = Rewrite(
    summary="Cast 8- and 16-bit integers first, and work on them in a type that TensorRT has",
    grade=Grade.EXACT,
    patterns=(
        "uint8-intermediate",
        "tensor-type-unsupported",
        "quantized-constant-not-dequantized",
        "narrow-type-outside-qdq",
    ),
    edit=edit,
    ops=_OPERATORS,
    contiguous=True,
    before="x = image.permute(0, 3, 1, 2).float()",
    after="x = image.float().permute(0, 3, 1, 2)  # and masks as bool or int32, not byte",
)
