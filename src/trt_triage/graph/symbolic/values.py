"""The elements of the small tensors with which a model computes shapes."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from trt_triage.graph.symbolic.call import Call, Dims, Tensor, Unknown
from trt_triage.graph.symbolic.grid import Array, Term
from trt_triage.graph.tracing import TensorInfo, Tracer
from trt_triage.graph.tracing.tensors import VALUE_LIMIT

_INTEGERS = (TensorProto.INT32, TensorProto.INT64)
_FOLLOWED = (*_INTEGERS, TensorProto.BOOL, TensorProto.FLOAT, TensorProto.DOUBLE)

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Cast": np.asarray,
    "Ceil": np.ceil,
    "Div": np.divide,
    "Equal": np.equal,
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Max": lambda *terms: reduce(np.maximum, terms),
    "Min": lambda *terms: reduce(np.minimum, terms),
    "Mod": np.mod,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Reciprocal": np.reciprocal,
    "Relu": lambda term: np.maximum(term, 0),
    "Round": np.round,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Where": np.where,
    "Xor": np.logical_xor,
}
_REDUCTIONS = {"ReduceMax": "Max", "ReduceMin": "Min", "ReduceProd": "Mul", "ReduceSum": "Add"}
_MOVES = "Expand Flatten Gather Identity Reshape Slice Split Squeeze Tile Transpose Unsqueeze"
_MOVED_INPUTS = {
    **dict.fromkeys(_MOVES.split(), slice(1)),
    "Concat": slice(None),
    "ScatterND": slice(0, 3, 2),
}


def output_values(call: Call, outputs: list[Tensor], tracer: Tracer) -> list[Dims | None]:
    """Of the leading outputs, whose types and shapes are given. Raises Unknown."""
    op, first = call.node.op_type, outputs[0]
    if op == "Shape":
        return [call.shape()[call.get("start") : call.get("end")]]
    if op == "Size":
        return [(call.grid.product(call.shape()),)]
    size = first.info().size
    if size is None or size > VALUE_LIMIT or all(t.values is None for t in call.inputs):
        return []
    if op in _MOVED_INPUTS and call.get("reduction", b"none") == b"none":
        return _moved(call, tracer)
    if not {first.dtype, call.inputs[0].dtype}.issubset(_FOLLOWED):
        return []
    if op in _REDUCTIONS and size == 1 and call.inputs[0].dtype in _INTEGERS:
        values = call.values(0)
        return [(reduce(lambda *pair: _element(call, _REDUCTIONS[op], first, *pair), values),)]
    if op == "Clip" and call.opset >= 11:
        values = call.values(0)
        for index, limit in ((1, "Max"), (2, "Min")):
            if call.has(index):
                values = tuple(_element(call, limit, first, v, *call.values(index)) for v in values)
        return [values]
    if op not in _FUNCTIONS:
        return []
    operands = np.broadcast_arrays(*(_elements(call, at) for at in range(len(call.inputs))))
    columns = zip(*(operand.flat for operand in operands), strict=True)
    return [tuple(_element(call, op, first, *terms) for terms in columns)]


def _elements(call: Call, index: int) -> Array:
    dims = call.inputs[index].info().dims
    if dims is None or math.prod(dims) > VALUE_LIMIT:
        raise Unknown
    return np.array(call.values(index), object).reshape(dims)


def _element(call: Call, op: str, output: Tensor, *terms: Term) -> Term:
    """In the node's own types, so that it rounds and overflows as the model does."""
    grid, kind = call.grid, call.inputs[1 if op == "Where" else 0].dtype
    if op == "Where":
        return grid.choose(*terms)
    if op == "Cast" and output.dtype == TensorProto.INT64 and kind in _INTEGERS:
        return terms[0]
    if op == "Mul" and kind == TensorProto.INT64:
        return grid.product(terms)
    if op == "Div" and kind in _INTEGERS:
        return grid.divide(*terms)[0]
    if op == "Equal" and kind in _INTEGERS:
        return grid.equal(*terms)
    function = np.fmod if call.get("fmod") else _FUNCTIONS[op]
    given, result = map(helper.tensor_dtype_to_np_dtype, (kind, output.dtype))
    return grid.apply(lambda *xs: function(*(x.astype(given) for x in xs)).astype(result), *terms)


def _moved(call: Call, tracer: Tracer) -> list[Dims | None]:
    """Run the operator on the elements' places, and look them up afterwards."""
    infos = [tensor.info() for tensor in call.inputs]
    pool: list[Term] = []
    for index in range(len(infos))[_MOVED_INPUTS[call.node.op_type]]:
        elements = _elements(call, index)
        places = np.arange(elements.size).reshape(elements.shape) + len(pool)
        infos[index] = TensorInfo(TensorProto.INT64).holding(places)
        pool += elements.flat
    node = type(call.node)()
    node.CopyFrom(call.node)
    node.input[:] = [name and f"input{index}" for index, name in enumerate(node.input)]
    results = tracer.apply(node, infos).outputs
    return [None if r.data is None else tuple(pool[at] for at in r.values) for r in results]
