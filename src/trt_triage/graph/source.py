"""The user's model file: its structure in memory, its weights left on disk."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto
from onnx.external_data_helper import uses_external_data

from trt_triage.errors import InputError
from trt_triage.graph.index import Graph
from trt_triage.graph.inlining import without_functions
from trt_triage.graph.protos import declared_dims, label, tensors, walk
from trt_triage.graph.wire import INLINE_BYTES, point_at, read_structure

_NOT_MODELS = {
    b"version https://git-lfs": "is a Git LFS pointer, not a model: run `git lfs pull`",
    b"PK\x03\x04": "is a zip archive (a PyTorch checkpoint?), not ONNX: export it first",
    b"ftrt": "is a TensorRT engine, not ONNX: give the model that it was built from",
    b"ptrt": "is a TensorRT engine, not ONNX: give the model that it was built from",
    b"<!DOCTYPE": "is a web page, not a model: download the raw file",
}


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    proto: ModelProto
    """Large tensors refer to the file that holds them, by a path relative to `folder`."""
    folder: Path
    recorded_half: frozenset[str] = frozenset()
    """In a model whose records of inner tensors were dropped, those that they called float16."""

    @cached_property
    def graph(self) -> Graph:
        """With its functions inlined."""
        return Graph(without_functions(self.proto))


def read_source(path: Path) -> Source:
    """Raises InputError unless `path` is an ONNX model whose weights are all in its folder."""
    proto = _parse(path)
    stored = [tensor for tensor in tensors(proto) if uses_external_data(tensor)]
    extents = [_extent(tensor, path) for tensor in stored]
    folder = Path(os.path.commonpath([path.resolve().parent, *(e[0].parent for e in extents)]))
    for tensor, (file, offset, length) in zip(stored, extents, strict=True):
        point_at(tensor, str(file.relative_to(folder)), offset, length)
        if length <= INLINE_BYTES:
            inline(tensor, folder)
    return Source(path, proto, folder)


def inline(tensor: TensorProto, folder: Path) -> None:
    """Read a tensor of a `Source` from its file into the proto."""
    location, offset, length = (entry.value for entry in tensor.external_data)
    with (folder / location).open("rb") as file:
        file.seek(int(offset))
        tensor.raw_data = file.read(int(length))
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")


def _parse(path: Path) -> ModelProto:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file")
        with path.open("rb") as file:
            head = file.read(64)
        if not head:
            raise InputError(f"{path} is empty")
        for magic, problem in _NOT_MODELS.items():
            if head.startswith(magic):
                raise InputError(f"{path} {problem}")
        proto = read_structure(path.resolve())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except DecodeError as error:
        raise InputError(f"{path} is not an ONNX model, or is truncated or corrupt") from error
    if not proto.graph.output or not proto.opset_import:
        raise InputError(f"{path} is not a whole ONNX model: it lacks a graph, outputs or an opset")
    if damage := next(_damage(proto), None):
        raise InputError(f"{path} is corrupt: {damage}")
    return proto


def _damage(model: ModelProto) -> Iterator[str]:
    """What protobuf lets through, and no tool could make sense of."""
    graph = model.graph
    names = [value.name for value in (*graph.input, *graph.output, *graph.initializer)]
    names += [dim for value in graph.input for dim in declared_dims(value)]
    for node in (node for body in (graph, *model.functions) for node in walk(body.node)):
        names += (node.name, node.op_type, node.domain, *node.input, *node.output)
        if not node.output:
            yield f"the node {label(node)!r} has no outputs"
    if bytes in map(type, names):
        yield "a name in it is not UTF-8"


def _extent(tensor: TensorProto, model: Path) -> tuple[Path, int, int]:
    """The file, offset and length of a tensor's bytes, checked."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    what = f"{model}: the external data {location!r} of tensor {tensor.name!r}"
    try:
        file = (model.parent / location).resolve()
        # A download cache links a model and its data to one folder of blobs.
        if not any(map(file.is_relative_to, (model.parent.resolve(), model.resolve().parent))):
            raise InputError(f"{what} is outside the model's folder")
        if not file.is_file():
            raise InputError(f"{what} is missing: keep it beside the model")
        size = file.stat().st_size
        offset = int(entries.get("offset", 0))
        length = int(entries.get("length", size - offset))
    except (OSError, ValueError) as error:
        raise InputError(f"{what} cannot be read: {error}") from error
    if min(offset, length) < 0 or offset + length > size:
        raise InputError(f"{what} is truncated: it has {size} of {offset + length} bytes")
    return file, offset, length
