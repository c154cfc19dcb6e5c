"""ONNX Runtime as the reference for what a model computes, and at which shapes it can."""

import re
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import GraphProto, ValueInfoProto
from onnx.helper import tensor_dtype_to_np_dtype

from trt_triage.model.graphs import attribute, declared_dims, runtime_inputs
from trt_triage.model.source import Source
from trt_triage.model.tracing.trace import holds_shape
from trt_triage.shapes import Shape

Arrays = dict[str, NDArray[Any]]

_SILENT = 4
_TOKENS = (4, 28)
"""Past the special tokens, in any vocabulary."""


class ReferenceFailure(Exception):
    """ONNX Runtime cannot load the model, or cannot run it on these inputs."""

    def __init__(self, error: Exception) -> None:
        message = " ".join(str(error).split())
        message = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", message)
        super().__init__(message)


class Reference:
    """A loaded model. It runs as written: optimizations could hide or cause a difference."""

    def __init__(self, source: Source) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = _SILENT
        options.enable_cpu_mem_arena = False
        # Prepacking copies the weights, which are otherwise only mapped.
        options.add_session_config_entry("session.disable_prepacking", "1")
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(source.folder)
        )
        self._graph = source.proto.graph
        try:
            self._session = onnxruntime.InferenceSession(
                source.proto.SerializeToString(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # Its errors share no narrower base class.
            raise ReferenceFailure(error) from error

    def run(self, inputs: Arrays) -> Arrays:
        """The outputs by name."""
        names = [output.name for output in self._session.get_outputs()]
        try:
            return dict(zip(names, self._session.run(names, inputs), strict=True))
        except Exception as error:
            raise ReferenceFailure(error) from error

    def run_at(self, shapes: Mapping[str, Shape], seed: int = 0) -> Arrays:
        return self.run(sample_inputs(self._graph, shapes, seed))


def sample_inputs(graph: GraphProto, shapes: Mapping[str, Shape], seed: int = 0) -> Arrays:
    """Seeded inputs that a model is likely to accept. Dimensions that are not given become 1."""
    arrays = {}
    tables = {t.name for t in graph.initializer if len(t.dims) == 2 and t.dims[0] >= _TOKENS[1]}
    lookups = (n.input for n in graph.node if n.op_type == "Gather" and not attribute(n, "axis"))
    tokens = {names[-1] for names in lookups if tables.intersection(names[:1])}
    for value in runtime_inputs(graph):
        default = tuple(dim if isinstance(dim, int) else 1 for dim in declared_dims(value))
        random = np.random.default_rng([seed, zlib.crc32(value.name.encode())])
        if not value.type.tensor_type.elem_type:
            raise ReferenceFailure(TypeError(f"the input {value.name} is not a tensor"))
        if value.name in shapes and holds_shape(value, shapes[value.name]):
            dtype = tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            arrays[value.name] = np.array(shapes[value.name], dtype).reshape(default)
        else:
            shape = shapes.get(value.name, default)
            arrays[value.name] = _sample(value, shape, random, value.name in tokens)
    return arrays


def _sample(
    value: ValueInfoProto, shape: Shape, random: np.random.Generator, is_tokens: bool
) -> NDArray[Any]:
    dtype = tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
    name = value.name.lower()
    data: Any
    if dtype == np.uint8:
        data = random.integers(0, 256, shape)
    elif dtype.kind in "iu" and ("mask" in name or "len" in name or np.prod(shape) == 1):
        data = np.ones(shape)
    elif dtype.kind in "iu" and (is_tokens or re.search(r"input_ids|tokens", name)):
        data = random.integers(*_TOKENS, shape)
    elif dtype.kind in "iub":
        data = random.integers(0, 2, shape)  # In range for the smallest table that it may index.
    else:
        data = random.standard_normal(shape, dtype=np.float32)
    return np.asarray(data).astype(dtype)
