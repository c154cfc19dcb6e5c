"""Walks over ONNX protos.

`check` and `reduce` stay on protos: importing onnx-ir would be a large part of their run time.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto
from onnx.helper import get_attribute_value


def copy_of(original: ModelProto) -> ModelProto:
    model = ModelProto()
    model.CopyFrom(original)
    return model


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [graph for field in node.attribute for graph in _graphs(field)]


def _graphs(field: AttributeProto) -> Iterable[GraphProto]:
    return (field.g, *field.graphs) if field.HasField("g") else field.graphs


def subgraph(node: NodeProto, name: str) -> GraphProto:
    """Empty if the node has none of that name."""
    return next((field.g for field in node.attribute if field.name == name), GraphProto())


def walk(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """These nodes, each followed by those of its subgraphs."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from walk(graph.node)


def reads(node: NodeProto) -> list[str]:
    """The tensors that a node needs, with those that its subgraphs take from outside."""
    names = [name for name in node.input if name]
    for graph in subgraphs(node):
        own = {value.name for value in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in reads(inner)]
        names += [name for name in (*used, *(o.name for o in graph.output)) if name not in own]
    return names


def signature(node: NodeProto) -> tuple[object, ...]:
    """Equal for nodes that do the same thing."""
    given = (tuple(map(bool, names)) for names in (node.input, node.output))
    return (node.domain, node.op_type, *given, *(a.SerializeToString() for a in node.attribute))


def is_conditional_squeeze(node: NodeProto) -> bool:
    """The If that PyTorch exports to squeeze an axis only when its size is 1."""
    inside = {inner.op_type for graph in subgraphs(node) for inner in walk(graph.node)}
    return node.op_type == "If" and inside - {"Constant"} == {"Squeeze", "Identity"}


def label(node: NodeProto) -> str:
    """Its name or, since names are optional, its first output's."""
    return str(node.name or next(filter(None, node.output), node.op_type))


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    return next((get_attribute_value(a) for a in node.attribute if a.name == name), default)


def attributes(model: ModelProto) -> Iterator[AttributeProto]:
    """Those of every node, in subgraphs and functions too, and functions' defaults."""
    defaults = [field for function in model.functions for field in function.attribute_proto]
    for body in (model.graph, *model.functions, *(g for field in defaults for g in _graphs(field))):
        yield from (field for node in walk(body.node) for field in node.attribute)
    yield from defaults


def tensors(model: ModelProto) -> Iterator[TensorProto]:
    """Every initializer and tensor attribute."""
    yield from _initializers(model.graph)
    for field in attributes(model):
        if field.HasField("t"):
            yield field.t
        yield from field.tensors
        for graph in _graphs(field):
            yield from _initializers(graph)
        alone = [field.sparse_tensor] if field.HasField("sparse_tensor") else []
        for sparse in (*alone, *field.sparse_tensors):
            yield from (sparse.values, sparse.indices)


def _initializers(graph: GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    for sparse in graph.sparse_initializer:
        yield from (sparse.values, sparse.indices)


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


def holds_shape(value: ValueInfoProto, given: tuple[int, ...]) -> bool:
    """Whether a profile gives this input's values, as it does for a shape tensor."""
    integral = value.type.tensor_type.elem_type in (TensorProto.INT32, TensorProto.INT64)
    return integral and (declared_dims(value) or (1,)) == (len(given),)
