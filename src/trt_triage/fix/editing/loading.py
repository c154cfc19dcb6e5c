"""Models as onnx-ir objects, for editing. Large weights stay on disk until they are used."""

from itertools import islice
from pathlib import Path

import onnx_ir as ir
from onnx import ModelProto
from onnx.external_data_helper import uses_external_data

from trt_triage.errors import InputError
from trt_triage.graph.output import new_files
from trt_triage.graph.protos import tensors
from trt_triage.graph.source import Source, inline
from trt_triage.graph.wire import write_whole

SINGLE_FILE_BYTES = 1 << 30
"""Protobuf's limit is 2 GB, but a parser holds the weights of one file in memory more than once."""


def load_model(source: Source) -> ir.Model:
    """A fresh, editable copy. Only `save_model` can write it out with its weights."""
    proto = ModelProto()
    proto.CopyFrom(source.proto)
    # `read_source` has checked these paths. onnx-ir's own check refuses any hard-linked file.
    for tensor in filter(uses_external_data, tensors(proto)):
        tensor.external_data[0].value = str(source.folder / tensor.external_data[0].value)
    try:
        return ir.serde.deserialize_model(proto)
    except ir.serde.SerdeError as error:
        raise InputError(f"{source.path} is not a valid ONNX model: {error.__cause__}") from error


def save_model(model: ir.Model, path: Path) -> None:
    """Write a new file, with `<name>.data` beside it if the weights are large."""
    proto = ir.serde.serialize_model(model)
    size = proto.ByteSize() + sum(
        ir.serde.deserialize_tensor(tensor).nbytes
        for tensor in filter(uses_external_data, tensors(proto))
    )
    if size <= SINGLE_FILE_BYTES:
        for tensor in islice(tensors(proto), len(proto.graph.initializer), None):
            if uses_external_data(tensor):
                inline(tensor, Path())
        with new_files(path), path.open("wb") as file:
            write_whole(proto, file)
        return
    data = path.with_name(f"{path.name}.data")
    with new_files(path, data):
        ir.save(model, path, format="protobuf", external_data=data.name, convert_attributes=True)
