"""Read and write ONNX files while leaving their weights on disk.

protobuf can only parse a whole message, which copies every weight. This walks the wire format
instead, and turns each large `raw_data` into an external-data reference to the file itself.
"""

import mmap
from pathlib import Path
from typing import BinaryIO

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto, load_model_from_string
from onnx.external_data_helper import uses_external_data

INLINE_BYTES = 4096
"""Tensors up to this size stay in the model: shapes, indices and scales are among them."""

_VARINT, _DELIMITED = 0, 2
_CHUNK = 1 << 24
_FIXED_WIDTH = {1: 8, 5: 4}


def read_structure(path: Path) -> ModelProto:
    """Raises DecodeError if the file is not a serialized model."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            light = _without_weights(data, 0, len(data), ModelProto.DESCRIPTOR, str(path))
        except (IndexError, KeyError, RecursionError) as error:
            raise DecodeError("malformed field") from error
    return load_model_from_string(light)


def write_whole(model: ModelProto, file: BinaryIO) -> None:
    """The reverse, which uses `model` up. Its initializers are copied from file to file."""
    graph = model.graph
    stored = [tensor for tensor in graph.initializer if uses_external_data(tensor)]
    heads, extents = [], []
    for tensor in stored:
        location, offset, length = (entry.value for entry in tensor.external_data)
        extents.append((Path(location), int(offset), int(length)))
        head = TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims)
        body = head.SerializeToString() + _header(TensorProto.RAW_DATA_FIELD_NUMBER, int(length))
        heads.append(_header(graph.INITIALIZER_FIELD_NUMBER, len(body) + int(length)) + body)
    held = [tensor for tensor in graph.initializer if not uses_external_data(tensor)]
    graph.ClearField("initializer")
    graph.initializer.extend(held)
    light = graph.SerializeToString()
    size = len(light) + sum(map(len, heads)) + sum(length for _, _, length in extents)
    model.ClearField("graph")
    file.write(model.SerializeToString() + _header(model.GRAPH_FIELD_NUMBER, size) + light)
    for head_bytes, (path, start, count) in zip(heads, extents, strict=True):
        file.write(head_bytes)
        with path.open("rb") as weights:
            weights.seek(start)
            for done in range(0, count, _CHUNK):
                file.write(weights.read(min(_CHUNK, count - done)))


def _header(field: int, length: int) -> bytes:
    return _varint(field << 3 | _DELIMITED) + _varint(length)


def point_at(tensor: TensorProto, location: str, offset: int, length: int) -> TensorProto:
    """Make `tensor` refer to bytes in a file."""
    tensor.data_location = TensorProto.EXTERNAL
    del tensor.external_data[:]
    for key, value in (("location", location), ("offset", offset), ("length", length)):
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def _without_weights(data: mmap.mmap, at: int, end: int, kind: Descriptor, location: str) -> bytes:
    parts, copied = [], at
    while at < end:
        start = at
        tag, at = _read_varint(data, at)
        if tag & 7 == _VARINT:
            _, at = _read_varint(data, at)
            continue
        length, body = _read_varint(data, at) if tag & 7 == _DELIMITED else (0, at)
        at = body + (length if tag & 7 == _DELIMITED else _FIXED_WIDTH[tag & 7])
        if at > end:
            raise DecodeError("truncated field")
        if length <= INLINE_BYTES or not (field := kind.fields_by_number.get(tag >> 3)):
            continue
        if field.name == "raw_data":
            lighter = point_at(TensorProto(), location, body, length).SerializeToString()
        elif field.message_type:
            inner = _without_weights(data, body, at, field.message_type, location)
            lighter = _varint(tag) + _varint(len(inner)) + inner
        else:
            continue
        parts += [data[copied:start], lighter]
        copied = at
    return b"".join([*parts, data[copied:end]])


def _read_varint(data: mmap.mmap, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[at]
        value, at = value | (byte & 0x7F) << shift, at + 1
        if byte < 0x80:
            return value, at
    raise DecodeError("overlong integer")


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
