"""The part of a model that ONNX Runtime can run when a plugin supplies some of its operators."""

from collections.abc import Callable
from dataclasses import replace

from onnx import NodeProto, helper

from trt_triage.graph.index import Graph, reach
from trt_triage.graph.protos import copy_of, walk
from trt_triage.graph.source import Source

IsPlugin = Callable[[NodeProto], bool]


def behind_plugins(graph: Graph, is_plugin: IsPlugin) -> list[int]:
    """The plugins' nodes, and all that they feed."""
    plugins = (at for at, node in enumerate(graph.nodes) if any(map(is_plugin, walk([node]))))
    return reach(plugins, graph.children)


def before_plugins(source: Source, is_plugin: IsPlugin) -> Source:
    """What the plugins read becomes outputs, under names that a rewrite does not change."""
    graph = source.graph
    if not (gone := set(behind_plugins(graph, is_plugin))):
        return source
    lost = {name for at in gone for name in graph.nodes[at].output}
    model = copy_of(graph.model)
    nodes = [node for node in model.graph.node if lost.isdisjoint(node.output)]
    outputs = [value for value in model.graph.output if value.name not in lost]
    for node in filter(is_plugin, graph.nodes):
        for index, name in enumerate(node.input):
            if name in graph.producer and name not in lost:
                read = f"{node.name}:input{index}"
                nodes.append(helper.make_node("Identity", [name], [read]))
                outputs.append(helper.make_empty_tensor_value_info(read))
    model.graph.ClearField("node")
    model.graph.ClearField("output")
    model.graph.node.extend(nodes)
    model.graph.output.extend(outputs)
    return replace(source, proto=model)
