"""A model's top graph, indexed so that it can be walked in both directions."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import islice

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, numpy_helper
from onnx.helper import get_attribute_value

from trt_triage.graph.protos import reads, runtime_inputs

_CONSTANT_TYPES = {
    "value_int": np.int64,
    "value_ints": np.int64,
    "value_float": np.float32,
    "value_floats": np.float32,
}


class Net:
    """Nodes are known by their place in topological order. Constant nodes count as constants."""

    def __init__(self, model: ModelProto) -> None:
        self.model = model
        self.inputs = {value.name: value for value in runtime_inputs(model.graph)}
        self.outputs = {value.name: value for value in model.graph.output}
        self.constants = {tensor.name: tensor for tensor in model.graph.initializer}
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

    def parents(self, at: int) -> list[int]:
        return [self.producer[name] for name in self.reads[at] if name in self.producer]

    def children(self, at: int) -> list[int]:
        return [child for name in self.nodes[at].output for child in self.consumers[name]]

    def is_constant(self, at: int) -> bool:
        """Whether a node's outputs are computed from constants alone."""
        cone = reach([at], self.parents)
        return not any(name in self.inputs for node in cone for name in self.reads[node])

    def neighbours(self, at: int) -> list[int]:
        return self.parents(at) + self.children(at)


def rings(
    start: Iterable[int], step: Callable[[int], Iterable[int]], avoid: Container[int] = ()
) -> Iterator[list[int]]:
    """The nodes at no steps from `start`, then at one step, and so on."""
    ring = list(start)
    seen = set(ring)
    while ring:
        yield ring
        near = dict.fromkeys(other for at in ring for other in step(at))
        ring = [at for at in near if at not in seen and at not in avoid]
        seen.update(ring)


def reach(
    start: Iterable[int],
    step: Callable[[int], Iterable[int]],
    avoid: Container[int] = (),
    radius: int | None = None,
) -> list[int]:
    """The nodes within `radius` steps, nearest first."""
    count = None if radius is None else radius + 1
    return [at for ring in islice(rings(start, step, avoid), count) for at in ring]


def constant_of(node: NodeProto) -> TensorProto | None:
    """The tensor that a Constant node holds."""
    if node.op_type != "Constant" or len(node.attribute) != 1 or len(node.output) != 1:
        return None
    field = node.attribute[0]
    if field.name in _CONSTANT_TYPES:
        values = np.array(get_attribute_value(field), _CONSTANT_TYPES[field.name])
        return numpy_helper.from_array(values)
    return field.t if field.HasField("t") else None
