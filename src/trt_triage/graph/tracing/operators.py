"""One node's outputs from its inputs: ONNX infers the shapes and computes the small values."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from onnx import (
    GraphProto,
    NodeProto,
    TypeProto,
    ValueInfoProto,
    checker,
    defs,
    helper,
    shape_inference,
)

from trt_triage.graph.protos import attribute
from trt_triage.graph.tracing.facts import VALUE_LIMIT, Fact
from trt_triage.shapes import format_shape

_WINDOWED = ("Conv", "ConvInteger", "MaxPool", "AveragePool", "LpPool")
_RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")
_MALFORMED = (defs.SchemaError, checker.ValidationError, ValueError, IndexError, TypeError)


class Result(NamedTuple):
    outputs: tuple[Fact, ...]
    problem: str = ""
    """Why these input shapes cannot work, as a phrase that follows the node's name."""


def apply(node: NodeProto, inputs: Sequence[Fact], opset: int) -> Result:
    """`inputs` has a Fact for each of the node's inputs, the omitted ones too."""
    try:
        inputs = _unified(node, inputs, opset)
        outputs = _infer(node, inputs, opset)
        problem = _CHECKS.get(node.op_type, _negative_output)(node, inputs, outputs[0])
    except shape_inference.InferenceError as error:
        # ONNX raises this too for a malformed node, which no shapes would cure.
        if (general := _general(node, inputs, opset)) is None:
            return Result((Fact(),) * len(node.output))
        return Result(general, _refusal(node, inputs, str(error).rpartition("] ")[2].strip()))
    except _MALFORMED:
        return Result((Fact(),) * len(node.output))
    if problem and node.op_type in _WINDOWED:  # TensorRT carries on, with an empty tensor.
        return Result(tuple(map(_emptied, outputs)), problem)
    if problem:
        return Result(tuple(fact.blurred() for fact in outputs), problem)
    return Result(_with_values(node, inputs, outputs, opset))


def _refusal(node: NodeProto, inputs: Sequence[Fact], reason: str) -> str:
    """In the operator's own terms where it has some: ONNX's `reason` speaks of its inference."""
    shapes = " and ".join(fact.shape_text for fact in inputs if fact.typed)
    if node.op_type == "Concat":
        return f"cannot join {shapes} along axis {attribute(node, 'axis')}"
    if node.op_type == "Expand" and inputs[1].values:
        return f"cannot expand {inputs[0].shape_text} to {format_shape(tuple(inputs[1].values))}"
    if node.op_type == "Gemm" and (problem := _gemm(node, inputs, Fact())):
        return problem
    if reason == "Incompatible dimensions":
        return f"cannot broadcast {shapes}"
    return f"cannot take {shapes} ({reason})"


def _unified(node: NodeProto, inputs: Sequence[Fact], opset: int) -> list[Fact]:
    """Operands that ought to share a type take the first's, so that shapes get past a mix."""
    formal = defs.get_schema(node.op_type, opset, node.domain).inputs
    types: dict[str, int] = {}
    unified = list(inputs)
    for index, fact in enumerate(inputs if formal else ()):
        parameter = formal[min(index, len(formal) - 1)]
        if fact.dtype and parameter.is_homogeneous:
            dtype = types.setdefault(parameter.type_str, fact.dtype)
            unified[index] = fact if dtype == fact.dtype else Fact(dtype, fact.shape)
    return unified


def _emptied(fact: Fact) -> Fact:
    return fact._replace(shape=fact.shape and tuple(dim and max(dim, 0) for dim in fact.shape))


def infer_types(node: NodeProto, inputs: Sequence[Fact], opset: int) -> list[ValueInfoProto]:
    """What ONNX says of each output, which is nothing if it refuses the node."""
    types: dict[str, TypeProto] = {}
    with suppress(shape_inference.InferenceError, *_MALFORMED):
        types = _types(node, _unified(node, inputs, opset), opset)
    return [ValueInfoProto(type=types.get(name)) for name in node.output]


def _types(node: NodeProto, inputs: Sequence[Fact], opset: int) -> dict[str, TypeProto]:
    schema = defs.get_schema(node.op_type, opset, node.domain)
    named = {name: fact for name, fact in zip(node.input, inputs, strict=True) if name}
    given = {name: fact.type_proto() for name, fact in named.items()}
    data = {name: fact.tensor(name) for name, fact in named.items() if fact.data is not None}
    opsets = [helper.make_opsetid(node.domain, opset)]
    if schema.has_type_and_shape_inference_function:
        return shape_inference.infer_node_outputs(schema, node, given, data, opset_imports=opsets)
    # An operator that is defined by a function, which only a whole model gets expanded.
    declared = [helper.make_value_info(name, kind) for name, kind in given.items()]
    graph = helper.make_graph([node], "node", declared, [], list(data.values()))
    model = shape_inference.infer_shapes(helper.make_model(graph, opset_imports=opsets))
    return {value.name: value.type for value in model.graph.value_info}


def _infer(node: NodeProto, inputs: Sequence[Fact], opset: int) -> tuple[Fact, ...]:
    types = _types(node, inputs, opset)
    outputs = [Fact.of_type(types[name]) if name in types else Fact() for name in node.output]
    if outputs[0].shape is None and (rank := _rank(node, inputs)) is not None:
        outputs[0] = outputs[0]._replace(shape=(None,) * rank)
    return tuple(outputs)


def _rank(node: NodeProto, inputs: Sequence[Fact]) -> int | None:
    """Ranks that ONNX leaves unknown when an operand's values or dimensions are."""
    if node.op_type in ("Reshape", "ConstantOfShape"):
        return inputs[-1].size
    if node.op_type in ("Slice", "Pad", "Resize", "Tile", "TopK") and inputs[0].shape is not None:
        return len(inputs[0].shape)
    return 4 if node.op_type == "STFT" else None


def _general(node: NodeProto, inputs: Sequence[Fact], opset: int) -> tuple[Fact, ...] | None:
    """The outputs' types and ranks, whatever the dimensions."""
    blurred = [
        fact._replace(data=None) if len(fact.shape or ()) < 2 else fact.blurred() for fact in inputs
    ]
    for operands in (blurred, [fact.blurred() for fact in inputs]):
        try:
            return tuple(fact.blurred() for fact in _infer(node, operands, opset))
        except (shape_inference.InferenceError, checker.ValidationError, ValueError):
            continue
    return None


def _with_values(
    node: NodeProto, inputs: Sequence[Fact], outputs: tuple[Fact, ...], opset: int
) -> tuple[Fact, ...]:
    if node.op_type == "Shape" and inputs[0].shape is not None:
        dims = inputs[0].shape[attribute(node, "start") : attribute(node, "end")]
        return outputs if None in dims else (outputs[0].holding(dims),)
    if node.op_type == "Size" and inputs[0].size is not None:
        return (outputs[0].holding(inputs[0].size),)
    named = {name: fact for name, fact in zip(node.input, inputs, strict=True) if name}
    if (
        any(fact.data is None for fact in named.values())
        or any((fact.size or 0) > VALUE_LIMIT or not fact.dtype for fact in outputs)
        or (node.op_type != "NonZero" and any(fact.size is None for fact in outputs))
        or node.op_type.startswith(_RANDOM)
    ):
        return outputs
    from onnx.reference import ReferenceEvaluator  # Many reductions never get here.

    try:
        with np.errstate(all="ignore"):
            graph = GraphProto(node=[node])
            evaluator = ReferenceEvaluator(graph, opsets={node.domain: opset})
            feed = {name: fact.array() for name, fact in named.items()}
            arrays = evaluator.run(list(node.output), feed)
        return tuple(fact.holding(array) for fact, array in zip(outputs, arrays, strict=True))
    except Exception:  # Its operators raise whatever numpy does; the values just stay unknown.
        return outputs


# ONNX's inference lets these mistakes through.


def _negative_output(node: NodeProto, inputs: Sequence[Fact], output: Fact) -> str:
    if any(dim is not None and dim < 0 for dim in output.shape or ()):
        verb = "crop" if node.op_type == "Pad" else "turn"
        return f"would {verb} {inputs[0].shape_text} to a negative size, {output.shape_text}"
    return ""


def _reshape(node: NodeProto, inputs: Sequence[Fact], output: Fact) -> str:
    before, after = inputs[0], output
    if before.size is None or after.size is None or before.size == after.size:
        return ""
    return (
        f"cannot reshape {before.shape_text} ({before.size} values) "
        f"to {after.shape_text} ({after.size})"
    )


def _window(node: NodeProto, inputs: Sequence[Fact], output: Fact) -> str:
    dims, is_conv = inputs[0].dims, node.op_type.startswith("Conv")
    weights = inputs[1].dims if is_conv else None
    kernel = attribute(node, "kernel_shape") or (weights or ())[2:]
    if not dims or len(kernel) != len(dims) - 2:
        return ""
    if weights and dims[1] != (channels := weights[1] * attribute(node, "group", 1)):
        return f"receives {dims[1]} channels, but its weights are for {channels}"
    pads = attribute(node, "pads", [0] * 2 * len(kernel))
    dilations = attribute(node, "dilations", [1] * len(kernel))
    overhangs = any(
        dims[2 + axis] + sum(pads[axis :: len(kernel)]) < (size - 1) * dilations[axis] + 1
        for axis, size in enumerate(kernel)
    )
    may_overhang = attribute(node, "ceil_mode") or b"SAME" in attribute(node, "auto_pad", b"")
    empty = math.prod(dims[2:]) == 0 or min((output.dims or (1, 1, 1))[2:]) < 1
    if empty or (overhangs and not may_overhang):
        window = "x".join(map(str, kernel))
        return f"receives {inputs[0].shape_text}, which is too small for its window of {window}"
    return ""


def _gemm(node: NodeProto, inputs: Sequence[Fact], output: Fact) -> str:
    left, right = inputs[0].dims, inputs[1].dims
    if not left or not right or not len(left) == len(right) == 2:
        return ""
    given, wanted = left[1 - attribute(node, "transA", 0)], right[attribute(node, "transB", 0)]
    return "" if given == wanted else f"receives {given} features, but its weights are for {wanted}"


_CHECKS: dict[str, Callable[[NodeProto, Sequence[Fact], Fact], str]] = {
    "Reshape": _reshape,
    "Gemm": _gemm,
    **dict.fromkeys(_WINDOWED, _window),
}
