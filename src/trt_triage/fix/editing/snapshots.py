"""Between the editable model and the `Source` that engines and ONNX Runtime are given."""

from dataclasses import replace
from pathlib import Path

import onnx
import onnx_ir as ir
from onnx.external_data_helper import uses_external_data
from onnx_ir.passes.common import (
    InlinePass,
    RemoveUnusedNodesPass,
    RemoveUnusedOpsetsPass,
    TopologicalSortPass,
)

from trt_triage.fix.editing.loading import load_model
from trt_triage.fix.editing.nodes import Names, defined_values
from trt_triage.graph.protos import tensors
from trt_triage.graph.source import Source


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
    while RemoveUnusedNodesPass()(model).modified:
        # The pass leaves the nodes of a dead subgraph attached to what they read outside it.
        for dead in nodes.difference(model.graph.all_nodes()):
            dead.resize_inputs(0)
    for node in model.graph.all_nodes():
        if node.op_type == "Loop":  # It also strips an absent condition, which must be listed.
            node.resize_inputs(max(len(node.inputs), 2))
    RemoveUnusedOpsetsPass()(model)


def normalized(source: Source) -> Source:
    """The same model with its functions inlined, and a name of its own for each node and value.

    The types and shapes recorded for inner values go, where they can be inferred. Tools that edit
    a model leave stale ones behind.
    """
    model = load_model(source)
    try:
        ir.passes.Sequential(InlinePass(), RemoveUnusedOpsetsPass(), TopologicalSortPass())(model)
        model.clone()  # Fails if a node reads a value that nothing defines.
    except (ir.passes.PassError, RuntimeError) as error:
        raise Malformed from error
    value_names, node_names = Names(), Names()
    for value in defined_values(model):
        value.name = value_names.fresh(str(value.name))
    for node in model.graph.all_nodes():
        node.name = node_names.fresh(node.name or f"node_of_{node.outputs[0].name}")
        for value in node.outputs if onnx.defs.has(node.op_type, node.domain) else ():
            if not value.is_graph_output():
                value.type = value.shape = None
    return snapshot(model, source)
