"""Models as onnx-ir objects, for editing. Large weights stay on disk until they are used."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import onnx
import onnx_ir as ir
from onnx.external_data_helper import uses_external_data
from onnx_ir.passes import common

from trt_triage.errors import InputError
from trt_triage.fix.editing.nodes import Names, defined_values
from trt_triage.graph.output import new_files
from trt_triage.graph.protos import copy_of, tensors
from trt_triage.graph.source import Source, inline
from trt_triage.graph.wire import write_whole

SINGLE_FILE_BYTES = 1 << 30
"""Protobuf's limit is 2 GB, but a parser holds the weights of one file in memory more than once."""


def load_model(source: Source) -> ir.Model:
    """A fresh, editable copy. Only `save_model` can write it out with its weights."""
    proto = copy_of(source.proto)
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


class Malformed(Exception):
    """The graph has a cycle, an undefined value or a recursive function."""


def snapshot(model: ir.Model, origin: Source) -> Source:
    """The reverse of `load_model`. No weights are read or copied."""
    proto = ir.serde.serialize_model(model)
    for tensor in filter(uses_external_data, tensors(proto)):
        location = tensor.external_data[0]
        location.value = str(Path(location.value).relative_to(origin.folder))
    return replace(origin, proto=proto)


def remove_unused(model: ir.Model) -> None:
    """Clear away the nodes, optional outputs and weights that no output needs."""
    nodes = set(model.graph.all_nodes())
    while common.RemoveUnusedNodesPass()(model).modified:
        # The pass leaves the nodes of a dead subgraph attached to what they read outside it.
        for dead in nodes.difference(model.graph.all_nodes()):
            dead.resize_inputs(0)
    for node in model.graph.all_nodes():
        if node.op_type == "Loop":  # It also strips an absent condition, which must be listed.
            node.resize_inputs(max(len(node.inputs), 2))
    common.RemoveUnusedOpsetsPass()(model)


def normalized(source: Source) -> Source:
    """The same model with its functions inlined, and a name of its own for each node and value.

    The types and shapes recorded for inner values go, where they can be inferred. Tools that edit
    a model leave stale ones behind.
    """
    model = load_model(source)
    try:
        ir.passes.Sequential(
            common.InlinePass(), common.RemoveUnusedOpsetsPass(), common.TopologicalSortPass()
        )(model)
        model.clone()  # Fails if a node reads a value that nothing defines.
    except (ir.passes.PassError, RuntimeError) as error:
        raise Malformed from error
    value_names, node_names = Names(), Names()
    for value in defined_values(model):
        value.name = value_names.fresh(str(value.name))
    halves = {str(v.name) for v in defined_values(model) if v.dtype == ir.DataType.FLOAT16}
    for node in model.graph.all_nodes():
        node.name = node_names.fresh(node.name or f"node_of_{node.outputs[0].name}")
        for value in node.outputs if onnx.defs.has(node.op_type, node.domain) else ():
            if not value.is_graph_output():
                value.type = value.shape = None
    return snapshot(model, replace(source, recorded_half=source.recorded_half | halves))
