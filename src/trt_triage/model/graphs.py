"""Walks over ONNX protos.

`check` and `reduce` stay on protos because importing onnx-ir takes longer than their whole run.
"""

import math
from collections.abc import Iterable, Iterator

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def walk(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """These nodes, each followed by those of its subgraphs."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from walk(graph.node)


def tensors(model: ModelProto) -> Iterator[TensorProto]:
    """Every initializer and tensor attribute, in subgraphs and functions too."""
    yield from model.graph.initializer
    for body in (model.graph, *model.functions):
        for node in walk(body.node):
            for attribute in node.attribute:
                if attribute.HasField("t"):
                    yield attribute.t
                elif attribute.HasField("g"):
                    yield from attribute.g.initializer


def element_count(tensor: TensorProto) -> int:
    return math.prod(tensor.dims)


def runtime_inputs(graph: GraphProto) -> list[ValueInfoProto]:
    """The inputs that a caller feeds: older exporters list the weights as inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def declared_dims(value: ValueInfoProto) -> tuple[int | str, ...]:
    """A dynamic dimension is given by its name, which may be empty."""
    return tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param
        for dim in value.type.tensor_type.shape.dim
    )
