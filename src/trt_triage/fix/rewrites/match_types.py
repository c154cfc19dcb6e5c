"""Two types meet in one node. TensorRT 8 made int64 into int32, and so let that mix pass."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import operand
from trt_triage.fix.editing.ranges import exact_integers
from trt_triage.graph.operators import COMPARISONS, MOVEMENT, REDUCTIONS

T = ir.DataType
_WIDENING = [T.BOOL, T.UINT8, T.INT32, T.INT64, T.FLOAT16, T.FLOAT, T.DOUBLE]
"""PyTorch's order of promotion, which is what the exporter failed to write down."""

_COMBINING = {"Add", "Clip", "Concat", "Div", "MatMul", "Max", "Min", "Mod", "Mul", "Range", "Sub"}
_KEEPING = MOVEMENT | REDUCTIONS | {"Abs", "CumSum", "Neg", "Relu", "Sigmoid", "Sqrt", "Where"}
_INT64_INPUT = {
    **dict.fromkeys(("Expand", "GatherND", "Pad", "Reshape", "ScatterND", "Tile", "TopK"), 1),
    "ConstantOfShape": 0,
    "Resize": 3,
}


def edit(node: ir.Node, editor: Editor) -> None:
    dtypes = {i: editor.facts.dtype(v) for i, v in enumerate(node.inputs) if v is not None}
    wanted = _wanted(node.op_type, dtypes)
    wrong = {index: dtype for index, dtype in wanted.items() if dtypes[index] != dtype}
    for index, dtype in wrong.items():
        value = operand(node, index)
        if dtype.is_floating_point() and not known(dtypes[index]).is_floating_point():
            limit = exact_integers(dtype)
            fits = editor.facts.range(value).within(limit)
            editor.assume(f"{value.name} stays within ±{limit:,}, or may be rounded", unless=fits)
    for index, dtype in wrong.items():
        node.replace_input_with(index, editor.cast(operand(node, index), dtype))

    # Record the result's true type even here, where nothing was wrong, for the nodes after it.
    if node.op_type in _COMBINING | _KEEPING:
        dtype = known(editor.facts.dtype(operand(node, 1 if node.op_type == "Where" else 0)))
        promised = [v.dtype if v.is_graph_output() and v.dtype else dtype for v in node.outputs]
        if set(promised) == {dtype}:
            for value in node.outputs:
                value.dtype = dtype
        else:
            editor.replace(*map(editor.cast, editor.repeat(node, node.inputs), promised))
    require(wrong)


def _wanted(op_type: str, dtypes: dict[int, T | None]) -> dict[int, T]:
    if op_type == "CumSum":
        return {0: T.INT64} if dtypes[0] == T.BOOL else {}
    if op_type in _INT64_INPUT:
        return {i: T.INT64 for i in dtypes if (i, dtypes[i]) == (_INT64_INPUT[op_type], T.INT32)}
    if op_type in ("Slice", "Where"):
        dtypes = {index: dtype for index, dtype in dtypes.items() if index}
    elif op_type not in _COMBINING | COMPARISONS:
        return {}
    present = [dtype for dtype in _WIDENING if dtype in dtypes.values()]
    return {index: present[-1] for index, dtype in dtypes.items() if dtype in present}


REWRITE = Rewrite(
    summary="Cast to the wider type where two meet, such as int32 and int64",
    grade=Grade.EXACT,
    patterns=("mixed-int32-int64", "mixed-operand-types", "mixed-float-types"),
    edit=edit,
    ops={*_COMBINING, *COMPARISONS, *_KEEPING, *_INT64_INPUT},
    mends_onnx=True,
    scope="model",
    before="both = torch.cat([positions, lengths])  # int64 and int32",
    after="both = torch.cat([positions, lengths.long()])",
)
