"""ONNX text to the bytes of a model file."""

import hashlib
import math

import onnx
import onnx.parser

from trt_triage.report import Reproduction

MAX_WEIGHTS = 1 << 24
"""Elements in all of a synthesized model's initializers."""
_VALUE_FIELDS = ("float_data", "int32_data", "int64_data", "double_data", "uint64_data")


class SynthesisError(Exception):
    """The log's values make no model, or one that is too large."""


def model_bytes(reproduction: Reproduction) -> bytes:
    try:
        model = onnx.parser.parse_model(reproduction.model)
    except (onnx.parser.ParseError, ValueError, IndexError) as error:
        raise SynthesisError(f"the ONNX text is invalid: {error}") from error
    weights = model.graph.initializer
    if sum(abs(math.prod(tensor.dims)) for tensor in weights) > MAX_WEIGHTS:
        raise SynthesisError(f"the model would hold more than {MAX_WEIGHTS:,} weights")
    for tensor in weights:
        _fill(tensor)
        if reproduction.damage == "missing-weights":
            _move_outside(tensor)
    data: bytes = model.SerializeToString()
    match reproduction.damage:
        case "truncated":
            return data[: len(data) // 2]
        case "empty":
            return b""
        case "lfs-pointer":
            return _lfs_pointer(data)
    return data


def _fill(tensor: onnx.TensorProto) -> None:
    """Repeat a lone value over the tensor's shape, so that text can describe large weights."""
    count = math.prod(tensor.dims)
    for name in _VALUE_FIELDS:
        if count > 1 and len(values := getattr(tensor, name)) == 1:
            one = onnx.TensorProto(data_type=tensor.data_type, **{name: values})
            tensor.raw_data = onnx.numpy_helper.to_array(one).tobytes() * count
            tensor.ClearField(name)


def _move_outside(tensor: onnx.TensorProto) -> None:
    tensor.CopyFrom(
        onnx.TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
    )
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="missing.onnx.data")


def _lfs_pointer(data: bytes) -> bytes:
    oid = hashlib.sha256(data).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(data)}\n"
    return pointer.encode()
