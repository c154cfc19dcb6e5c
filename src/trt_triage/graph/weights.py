"""Stand-ins for the user's weights."""

import math
from collections.abc import Sequence
from pathlib import Path

from onnx import ModelProto, TensorProto, helper
from onnx.external_data_helper import uses_external_data

from trt_triage.graph.protos import attributes, element_count, tensors
from trt_triage.graph.tracing.tensors import VALUE_LIMIT
from trt_triage.graph.wire import INLINE_BYTES, point_at

FILLER = 0x3C
"""Repeated, this byte is a small positive number in every float type, as scales have to be."""
SMALL = 8
"""Up to this many numbers may be scales, bounds or a zero point, on which a failure can hang."""
TYPED_FIELDS = [f"{k}_data" for k in ("float", "double", "int32", "int64", "uint64", "string")]

_INDEX_TYPES = (TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL)
_NARROW_BITS = {"INT4": 4, "UINT4": 4, "FLOAT4E2M1": 4, "INT2": 2, "UINT2": 2}
_CHUNK, _STAGGER = 1 << 20, 64


def is_weight(tensor: TensorProto) -> bool:
    limit = VALUE_LIMIT if tensor.data_type in _INDEX_TYPES else SMALL
    return element_count(tensor) > limit or _held(tensor) > INLINE_BYTES


def byte_size(tensor: TensorProto) -> int:
    """What its shape calls for, but never more than it holds: a corrupt shape can be vast."""
    kind = tensor.data_type
    if kind not in helper.get_all_tensor_dtypes():
        return 0
    bits = _NARROW_BITS.get(TensorProto.DataType.Name(kind))
    bits = bits or helper.tensor_dtype_to_np_dtype(kind).itemsize * 8
    return max(min(math.ceil(element_count(tensor) * bits / 8), _held(tensor)), 0)


def _held(tensor: TensorProto) -> int:
    if uses_external_data(tensor):
        return int(tensor.external_data[-1].value)
    return len(tensor.raw_data) or 8 * sum(map(len, _typed_data(tensor)))


def _typed_data(tensor: TensorProto) -> list[Sequence[object]]:
    return [getattr(tensor, field) for field in TYPED_FIELDS]


def weight_bytes(model: ModelProto) -> int:
    return sum(map(byte_size, tensors(model)))


def filler_for(tensor: TensorProto, folder: Path) -> int:
    """Zero for indices, and for a tensor of zeros: a zero point must stay one."""
    if tensor.data_type in _INDEX_TYPES:
        return 0
    if uses_external_data(tensor):
        location, offset, _ = (entry.value for entry in tensor.external_data)
        with (folder / location).open("rb") as file:
            file.seek(int(offset))
            return FILLER * any(file.read(INLINE_BYTES))
    return FILLER * any(map(any, (tensor.raw_data, *_typed_data(tensor))))


def fill(tensor: TensorProto, filler: int) -> None:
    """Replace the values, in the model itself."""
    size, strings = byte_size(tensor), len(tensor.string_data)
    _clear(tensor)
    if strings:
        tensor.string_data.extend([b""] * strings)
    else:
        tensor.raw_data = bytes([filler]) * size


def fill_from_file(tensor: TensorProto, place: int, filler: int, folder: Path) -> None:
    """Replace the values by those of a file that all large tensors share."""
    # They overlap, but TensorRT tells weights apart by their addresses.
    offset, size, path = place * _STAGGER, byte_size(tensor), folder / f"{filler}.bin"
    with path.open("ab") as file:
        while file.tell() < offset + size:
            file.write(bytes([filler]) * _CHUNK)
    _clear(tensor)
    point_at(tensor, path.name, offset, size)


def _clear(tensor: TensorProto) -> None:
    tensor.CopyFrom(TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims))


def fill_lists(model: ModelProto) -> None:
    """Plugins and classical models keep their weights and vocabularies in attributes."""
    for field in attributes(model):
        if len(field.floats) > SMALL:
            field.floats[:] = [1.0] * len(field.floats)
        if len(field.strings) > SMALL:
            field.strings[:] = [b""] * len(field.strings)
