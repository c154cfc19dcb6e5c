"""Two types meet in one node. TensorRT 8 made int64 into int32, and so let that mix pass."""

from collections import defaultdict
from collections.abc import Sequence

import onnx
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import operand
from trt_triage.fix.editing.ranges import exact_integers

T = ir.DataType
_WIDENING = [T.BOOL, T.UINT8, T.INT32, T.INT64, T.FLOAT16, T.FLOAT, T.DOUBLE]
"""PyTorch's order of promotion, which is what the exporter failed to write down."""

_WEIGHTED = ("Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul")
_INT64_INPUT = {
    **dict.fromkeys(("Expand", "GatherND", "Pad", "Reshape", "ScatterND", "Tile", "TopK"), 1),
    "ConstantOfShape": 0,
    "Resize": 3,
}


def edit(node: ir.Node, editor: Editor) -> None:
    require(node.domain == "" and onnx.defs.has(node.op_type, editor.opset))
    require(node.op_type != "Identity" or editor.facts.tensor(operand(node)).dtype)  # A sequence.
    schema = onnx.defs.get_schema(node.op_type, editor.opset)
    dtypes = {i: editor.facts.dtype(v) for i, v in enumerate(node.inputs) if v is not None}
    groups = _sharing_a_type(schema.inputs, node.inputs)
    agreed = {
        name: _agreed(node, {i: dtypes[i] for i in at}, editor) for name, at in groups.items()
    }
    wanted = {index: agreed[name] for name, indices in groups.items() for index in indices}
    wanted |= _demanded(node.op_type, dtypes)
    wrong = {i: dtype for i, dtype in wanted.items() if dtype and dtypes[i] not in (dtype, None)}
    for index, dtype in wrong.items():
        value = operand(node, index)
        if dtype.is_floating_point() and not known(dtypes[index]).is_floating_point():
            limit = exact_integers(dtype)
            fits = editor.facts.range(value).within(limit)
            editor.assume(f"{value.name} stays within ±{limit:,}, or may be rounded", unless=fits)
    for index, dtype in wrong.items():
        node.replace_input_with(index, editor.cast(operand(node, index), dtype))

    # Record the results' true types even here, where nothing was wrong, for the nodes after it.
    results = {
        index: common
        for name, indices in _sharing_a_type(schema.outputs, node.outputs).items()
        for index in indices
        if name in groups and (common := wanted[groups[name][0]])
    }
    if node.op_type == "Cast":
        results = {0: T(known(node.attributes.get_int("to")))}
    promised = {i: v.dtype for i, v in enumerate(node.outputs) if v.is_graph_output() and v.dtype}
    if broken := [index for index in promised if results.get(index) not in (promised[index], None)]:
        outputs = list(editor.repeat(node, node.inputs))
        editor.replace(
            *(editor.cast(v, promised[i]) if i in broken else v for i, v in enumerate(outputs))
        )
    else:
        for index, result in results.items():
            node.outputs[index].dtype = result
    require(wrong or broken)


def _sharing_a_type(
    formal: Sequence[onnx.defs.OpSchema.FormalParameter], values: Sequence[ir.Value | None]
) -> dict[str, list[int]]:
    """The places of the tensors that ONNX wants to be of one type, by its name for that type."""
    groups = defaultdict(list)
    for index, value in enumerate(values if formal else ()):
        parameter = formal[min(index, len(formal) - 1)]
        if value is not None and parameter.is_homogeneous:
            groups[parameter.type_str].append(index)
    return dict(groups)


def _agreed(node: ir.Node, dtypes: dict[int, T | None], editor: Editor) -> T | None:
    present = set(dtypes.values()) - {None}
    if len(present) < 2 or not present.issubset(_WIDENING):
        return present.pop() if len(present) == 1 else None
    # What a converter to FP16 left in float32 stays so only up to the next layer with weights.
    wide = [operand(node, index) for index, dtype in dtypes.items() if dtype != T.FLOAT16]
    recorded = editor.facts.source.recorded_half
    if node.op_type in _WEIGHTED and all(value.name in recorded for value in wide):
        return T.FLOAT16
    return [dtype for dtype in _WIDENING if dtype in present][-1]


def _demanded(op_type: str, dtypes: dict[int, T | None]) -> dict[int, T]:
    if op_type == "CumSum":
        return {0: T.INT64} if dtypes[0] == T.BOOL else {}
    return {i: T.INT64 for i in dtypes if (i, dtypes[i]) == (_INT64_INPUT.get(op_type), T.INT32)}


REWRITE = Rewrite(
    summary="Add a Cast where two types meet, such as int32 and int64, or float16 and float32",
    grade=Grade.EXACT,
    patterns=("mixed-int32-int64", "mixed-operand-types", "mixed-float-types"),
    edit=edit,
    ops=None,
    mends_onnx=True,
    scope="model",
    before="both = torch.cat([positions, lengths])  # of two types",
    after="both = torch.cat([positions, lengths.to(positions.dtype)])",
)
