"""A model's top graph, indexed so that it can be walked in both directions."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import count
from typing import NamedTuple, TypeVar

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, numpy_helper
from onnx.helper import get_attribute_value

from trt_triage.graph.protos import reads, runtime_inputs, walk

_CONSTANT_TYPES = {
    "value_int": np.int64,
    "value_ints": np.int64,
    "value_float": np.float32,
    "value_floats": np.float32,
}

_Node = TypeVar("_Node")


class Site(NamedTuple):
    at: int
    """The place in the graph of the node, or of the If or Loop that holds it."""
    node: NodeProto


class Graph:
    """Nodes are known by their place in topological order. Constant nodes count as constants."""

    def __init__(self, model: ModelProto) -> None:
        self.model = model
        self.inputs = {value.name: value for value in runtime_inputs(model.graph)}
        self.outputs = {value.name: value for value in model.graph.output}
        self.constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self.opsets = {
            "" if opset.domain == "ai.onnx" else opset.domain: opset.version
            for opset in model.opset_import
        }
        computed = []
        for node in model.graph.node:
            if (tensor := constant_of(node)) is None:
                computed.append(node)
            else:
                self.constants[node.output[0]] = tensor
        self._index(computed)
        if any(parent >= at for at in range(len(computed)) for parent in self.parents(at)):
            with suppress(CycleError):  # TensorRT sorts a graph too, and reports a cycle itself.
                order = TopologicalSorter({at: self.parents(at) for at in range(len(computed))})
                self._index([computed[at] for at in order.static_order()])

    def _index(self, nodes: list[NodeProto]) -> None:
        self.nodes = nodes
        self.reads = [reads(node) for node in nodes]
        self.producer = {name: at for at, node in enumerate(nodes) for name in node.output if name}
        self.consumers: dict[str, list[int]] = defaultdict(list)
        for at, names in enumerate(self.reads):
            for name in names:
                self.consumers[name].append(at)

    def site(self, at: int) -> Site:
        return Site(at, self.nodes[at])

    def sites(self) -> Iterator[Site]:
        """Those of all nodes, in subgraphs too."""
        return (Site(at, node) for at, outer in enumerate(self.nodes) for node in walk([outer]))

    def parents(self, at: int) -> list[int]:
        return [self.producer[name] for name in self.reads[at] if name in self.producer]

    def children(self, at: int) -> list[int]:
        return [child for name in self.nodes[at].output for child in self.consumers[name]]

    def is_constant(self, name: str) -> bool:
        """Whether a tensor is a constant, or is computed from constants alone."""
        if name not in self.producer:
            return name in self.constants
        cone = reach([self.producer[name]], self.parents)
        return not any(read in self.inputs for at in cone for read in self.reads[at])

    def live(self) -> list[int]:
        """The nodes that some output needs."""
        last = {self.producer[name] for name in self.outputs if name in self.producer}
        return sorted(reach(last, self.parents))

    def neighbours(self, at: int) -> list[int]:
        return self.parents(at) + self.children(at)


def reach(
    start: Iterable[_Node],
    step: Callable[[_Node], Iterable[_Node]],
    avoid: Container[_Node] = (),
    radius: int | None = None,
) -> list[_Node]:
    """The nodes within `radius` steps, nearest first."""
    found = dict.fromkeys(start)
    ring = list(found)
    for _ in count() if radius is None else range(radius):
        near = dict.fromkeys(other for node in ring for other in step(node))
        if not (ring := [node for node in near if node not in found and node not in avoid]):
            break
        found.update(dict.fromkeys(ring))
    return list(found)


def constant_of(node: NodeProto) -> TensorProto | None:
    """The tensor that a Constant node holds."""
    if node.op_type != "Constant" or len(node.attribute) != 1 or len(node.output) != 1:
        return None
    field = node.attribute[0]
    if field.name in _CONSTANT_TYPES:
        values = np.array(get_attribute_value(field), _CONSTANT_TYPES[field.name])
        return numpy_helper.from_array(values)
    return field.t if field.HasField("t") else None
