"""Seeded inputs for a model: some that it is likely to accept, and some that expose mistakes."""

import re
import zlib
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, TensorProto, ValueInfoProto
from onnx.helper import tensor_dtype_to_np_dtype

from trt_triage.graph.protos import attribute, declared_dims, holds_shape, runtime_inputs
from trt_triage.shapes import Shape

Arrays = dict[str, NDArray[Any]]
Data = Literal["typical", "sparse", "zeros", "negative", "large"]
"""
typical   normal floats, masks of ones, and integers that any table can be indexed with
sparse    about half of everything is zero, so each sample has a mask of its own
zeros     nothing else
negative  every number is
large     floats in the thousands, and integers of up to 30 bits
"""

_TOKENS = (4, 28)
"""Past the special tokens, in any vocabulary."""


def sample_inputs(
    graph: GraphProto, shapes: Mapping[str, Shape], seed: int = 0, data: Data = "typical"
) -> Arrays:
    """Dimensions that are not given become 1. An input that is no tensor is left out."""
    arrays = {}
    tables = {t.name for t in graph.initializer if len(t.dims) == 2 and t.dims[0] >= _TOKENS[1]}
    lookups = (n.input for n in graph.node if n.op_type == "Gather" and not attribute(n, "axis"))
    tokens = {names[-1] for names in lookups if tables.intersection(names[:1])}
    for value in runtime_inputs(graph):
        if (kind := value.type.tensor_type.elem_type) == TensorProto.UNDEFINED:
            continue
        default = tuple(dim if isinstance(dim, int) else 1 for dim in declared_dims(value))
        random = np.random.default_rng([seed, zlib.crc32(value.name.encode())])
        shape, dtype = shapes.get(value.name, default), tensor_dtype_to_np_dtype(kind)
        if value.name in shapes and holds_shape(value, shape):
            array = np.reshape(shape, default)
        else:
            array = _typical(value, shape, random, value.name in tokens)
            array = array if data == "typical" else _awkward(array, dtype, data, random)
        arrays[value.name] = np.asarray(array).astype(dtype)
    return arrays


def _typical(
    value: ValueInfoProto, shape: Shape, random: np.random.Generator, is_tokens: bool
) -> Any:
    dtype = tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
    name = value.name.lower()
    if dtype == np.uint8:
        return random.integers(0, 256, shape)
    if dtype.kind in "iu" and ("mask" in name or "len" in name or np.prod(shape) == 1):
        return np.ones(shape)
    if dtype.kind in "iu" and (is_tokens or re.search(r"input_ids|tokens", name)):
        return random.integers(*_TOKENS, shape)
    if dtype.kind in "iub":
        return random.integers(0, 2, shape)
    return random.standard_normal(shape, dtype=np.float32)


def _awkward(typical: Any, dtype: np.dtype[Any], data: Data, random: np.random.Generator) -> Any:
    shape, integral = np.shape(typical), dtype.kind in "iu"
    if data == "zeros":
        return np.zeros(shape)
    if data == "sparse":
        return typical * random.integers(0, 2, shape, np.int8)
    if dtype.kind == "b":
        return np.full(shape, data == "large")
    if data == "negative":
        return -np.abs(typical) - (random.integers(1, 8, shape) if integral else 0)
    if integral:
        return random.integers(0, min(np.iinfo(dtype).max, 1 << 30), shape, endpoint=True)
    # Each sample has a scale of its own, so that one which leaks into another shows.
    scales = 10 ** random.uniform(1, 4, (*shape[:1], *[1] * (len(shape) - 1)))
    return typical * scales.astype(np.float32)
