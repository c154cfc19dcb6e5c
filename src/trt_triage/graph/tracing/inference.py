"""One node's outputs from its inputs: ONNX infers the shapes and computes the small values."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto, TypeProto, checker, defs, helper, shape_inference

from trt_triage.graph.fused import fused_outputs
from trt_triage.graph.operators import BROADCASTING, RANDOM
from trt_triage.graph.protos import attribute
from trt_triage.graph.tracing.tensors import VALUE_LIMIT, Dims, TensorInfo

_WINDOWED = ("Conv", "ConvInteger", "MaxPool", "AveragePool", "LpPool")
_MALFORMED = (defs.SchemaError, checker.ValidationError, ValueError, IndexError, TypeError)


class Mismatch(NamedTuple):
    """Why a node cannot take the shapes of its inputs."""

    kind: Literal[
        "broadcast",
        "channels",
        "concat",
        "expand",
        "features",
        "negative",
        "other",
        "reshape",
        "window",
    ]
    given: Sequence[Dims | None]
    wanted: Dims = ()
    """The shape of the result or of the window, or the count that the weights are for."""
    reason: str = ""
    """For `other`, what ONNX says."""

    @property
    def sizes(self) -> tuple[int, ...]:
        """The numbers that disagree."""
        shapes = [[size for size in shape or () if size] for shape in (*self.given, self.wanted)]
        if self.kind == "reshape":
            shapes = [[*shape, math.prod(shape)] for shape in shapes]
        return tuple(size for shape in shapes for size in shape)


class Result(NamedTuple):
    outputs: tuple[TensorInfo, ...]
    mismatch: Mismatch | None = None


def apply(node: NodeProto, inputs: Sequence[TensorInfo], opset: int) -> Result:
    """`inputs` has an entry for each of the node's inputs, the omitted ones too."""
    if fused := fused_outputs(node, inputs):
        return Result(tuple(TensorInfo(*output) for output in fused))
    try:
        inputs = unified(node, inputs, opset)
        outputs = _infer(node, inputs, opset)
        mismatch = _CHECKS.get(node.op_type, _negative_output)(node, inputs, outputs[0])
    except shape_inference.InferenceError as error:
        # ONNX raises this too for a malformed node, which no shapes would cure.
        if (general := _general(node, inputs, opset)) is None:
            return Result((TensorInfo(),) * len(node.output))
        return Result(general, _refusal(node, inputs, error))
    except _MALFORMED:
        return Result((TensorInfo(),) * len(node.output))
    if mismatch and node.op_type in _WINDOWED:  # TensorRT carries on, with an empty tensor.
        return Result(tuple(map(_emptied, outputs)), mismatch)
    if mismatch:
        return Result(tuple(info.blurred() for info in outputs), mismatch)
    return Result(_with_values(node, inputs, outputs, opset))


def evaluate(node: NodeProto, inputs: Mapping[str, Any], opset: int) -> list[Any]:
    """Run one node on ONNX's reference evaluator."""
    from onnx.reference import ReferenceEvaluator  # Many reductions never get here.

    evaluator = ReferenceEvaluator(GraphProto(node=[node]), opsets={node.domain: opset})
    return list(evaluator.run(list(node.output), dict(inputs)))


def _refusal(node: NodeProto, inputs: Sequence[TensorInfo], error: Exception) -> Mismatch:
    """In the operator's own terms where it has some: ONNX's error speaks of its inference."""
    op, shapes = node.op_type, [info.shape for info in inputs if info.typed]
    if op == "Expand" and inputs[1].values:
        return Mismatch("expand", [inputs[0].shape], tuple(inputs[1].values))
    if op == "Gemm" and (mismatch := _gemm(node, inputs, TensorInfo())):
        return mismatch
    if op == "Concat" or op in BROADCASTING:
        return Mismatch("concat" if op == "Concat" else "broadcast", shapes)
    total = (sum(attribute(node, "split") or inputs[-1].values),) if op == "Split" else ()
    return Mismatch("other", shapes, total, str(error).rpartition("] ")[2].strip())


def unified(node: NodeProto, inputs: Sequence[TensorInfo], opset: int) -> list[TensorInfo]:
    """Operands that ought to share a type take the first's, so that shapes get past a mix."""
    formal = defs.get_schema(node.op_type, opset, node.domain).inputs
    types: dict[str, int] = {}
    result = list(inputs)
    for index, info in enumerate(inputs if formal else ()):
        parameter = formal[min(index, len(formal) - 1)]
        if info.dtype and parameter.is_homogeneous:
            dtype = types.setdefault(parameter.type_str, info.dtype)
            result[index] = info if dtype == info.dtype else TensorInfo(dtype, info.shape)
    return result


def _emptied(info: TensorInfo) -> TensorInfo:
    return info._replace(shape=info.shape and tuple(dim and max(dim, 0) for dim in info.shape))


def infer_types(node: NodeProto, inputs: Sequence[TensorInfo], opset: int) -> list[TypeProto]:
    """What ONNX says of each output, which is nothing if it refuses the node."""
    types: dict[str, TypeProto] = {}
    with suppress(shape_inference.InferenceError, *_MALFORMED):
        types = _types(node, unified(node, inputs, opset), opset)
    return [types.get(name, TypeProto()) for name in node.output]


def _types(node: NodeProto, inputs: Sequence[TensorInfo], opset: int) -> dict[str, TypeProto]:
    schema = defs.get_schema(node.op_type, opset, node.domain)
    named = {name: info for name, info in zip(node.input, inputs, strict=True) if name}
    given = {name: info.type_proto() for name, info in named.items()}
    data = {name: info.tensor(name) for name, info in named.items() if info.data is not None}
    opsets = [helper.make_opsetid(node.domain, opset)]
    if schema.has_type_and_shape_inference_function:
        return shape_inference.infer_node_outputs(schema, node, given, data, opset_imports=opsets)
    # An operator that is defined by a function, which only a whole model gets expanded.
    declared = [helper.make_value_info(name, kind) for name, kind in given.items()]
    graph = helper.make_graph([node], "node", declared, [], list(data.values()))
    model = shape_inference.infer_shapes(helper.make_model(graph, opset_imports=opsets))
    return {value.name: value.type for value in model.graph.value_info}


def _infer(node: NodeProto, inputs: Sequence[TensorInfo], opset: int) -> tuple[TensorInfo, ...]:
    types = _types(node, inputs, opset)
    outputs = [
        TensorInfo.of_type(types[name]) if name in types else TensorInfo() for name in node.output
    ]
    if outputs[0].shape is None and (rank := _rank(node, inputs)) is not None:
        outputs[0] = outputs[0]._replace(shape=(None,) * rank)
    return tuple(outputs)


def _rank(node: NodeProto, inputs: Sequence[TensorInfo]) -> int | None:
    """Ranks that ONNX leaves unknown when an operand's values or dimensions are."""
    if node.op_type in ("Reshape", "ConstantOfShape"):
        return inputs[-1].size
    if node.op_type in ("Slice", "Pad", "Resize", "Tile", "TopK") and inputs[0].shape is not None:
        return len(inputs[0].shape)
    return 4 if node.op_type == "STFT" else None


def _general(
    node: NodeProto, inputs: Sequence[TensorInfo], opset: int
) -> tuple[TensorInfo, ...] | None:
    """The outputs' types and ranks, whatever the dimensions."""
    blurred = [
        info._replace(data=None) if len(info.shape or ()) < 2 else info.blurred() for info in inputs
    ]
    for operands in (blurred, [info.blurred() for info in inputs]):
        try:
            return tuple(info.blurred() for info in _infer(node, operands, opset))
        except (shape_inference.InferenceError, checker.ValidationError, ValueError):
            continue
    return None


def _with_values(
    node: NodeProto, inputs: Sequence[TensorInfo], outputs: tuple[TensorInfo, ...], opset: int
) -> tuple[TensorInfo, ...]:
    if node.op_type == "Shape" and inputs[0].shape is not None:
        dims = inputs[0].shape[attribute(node, "start") : attribute(node, "end")]
        return outputs if None in dims else (outputs[0].holding(dims),)
    if node.op_type == "Size" and inputs[0].size is not None:
        return (outputs[0].holding(inputs[0].size),)
    named = {name: info for name, info in zip(node.input, inputs, strict=True) if name}
    if (
        any(info.data is None for info in named.values())
        or any((info.size or 0) > VALUE_LIMIT or not info.dtype for info in outputs)
        or (node.op_type != "NonZero" and any(info.size is None for info in outputs))
        or node.op_type in {*RANDOM, "Dropout"}
    ):
        return outputs
    try:
        with np.errstate(all="ignore"):
            arrays = evaluate(node, {name: info.array() for name, info in named.items()}, opset)
        return tuple(info.holding(array) for info, array in zip(outputs, arrays, strict=True))
    except Exception:  # Its operators raise whatever numpy does; the values just stay unknown.
        return outputs


# ONNX's inference lets these mistakes through.


def _negative_output(
    node: NodeProto, inputs: Sequence[TensorInfo], output: TensorInfo
) -> Mismatch | None:
    if output.shape and any(dim is not None and dim < 0 for dim in output.shape):
        return Mismatch("negative", [inputs[0].shape], output.shape)
    return None


def _reshape(node: NodeProto, inputs: Sequence[TensorInfo], output: TensorInfo) -> Mismatch | None:
    if inputs[0].size is None or output.dims is None or inputs[0].size == output.size:
        return None
    return Mismatch("reshape", [inputs[0].shape], output.dims)


def _window(node: NodeProto, inputs: Sequence[TensorInfo], output: TensorInfo) -> Mismatch | None:
    dims, is_conv = inputs[0].dims, node.op_type.startswith("Conv")
    weights = inputs[1].dims if is_conv else None
    kernel = attribute(node, "kernel_shape") or (weights or ())[2:]
    if not dims or len(kernel) != len(dims) - 2:
        return None
    if weights and dims[1] != (channels := weights[1] * attribute(node, "group", 1)):
        return Mismatch("channels", [dims[1:2]], (channels,))
    pads = attribute(node, "pads", [0] * 2 * len(kernel))
    dilations = attribute(node, "dilations", [1] * len(kernel))
    overhangs = any(
        dims[2 + axis] + sum(pads[axis :: len(kernel)]) < (size - 1) * dilations[axis] + 1
        for axis, size in enumerate(kernel)
    )
    may_overhang = attribute(node, "ceil_mode") or b"SAME" in attribute(node, "auto_pad", b"")
    empty = math.prod(dims[2:]) == 0 or min((output.dims or (1, 1, 1))[2:]) < 1
    if empty or (overhangs and not may_overhang):
        return Mismatch("window", [dims], tuple(kernel))
    return None


def _gemm(node: NodeProto, inputs: Sequence[TensorInfo], output: TensorInfo) -> Mismatch | None:
    left, right = inputs[0].dims, inputs[1].dims
    if not left or not right or not len(left) == len(right) == 2:
        return None
    given, wanted = left[1 - attribute(node, "transA", 0)], right[attribute(node, "transB", 0)]
    return None if given == wanted else Mismatch("features", [(given,)], (wanted,))


_CHECKS: dict[str, Callable[[NodeProto, Sequence[TensorInfo], TensorInfo], Mismatch | None]] = {
    "Reshape": _reshape,
    "Gemm": _gemm,
    **dict.fromkeys(_WINDOWED, _window),
}
