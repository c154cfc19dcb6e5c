"""Facts carried through a graph. Only the nodes that a question depends on are visited."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto

from trt_triage.graph.index import Net, constant_of, reach
from trt_triage.graph.protos import declared_dims, subgraph
from trt_triage.graph.tracing.facts import Fact
from trt_triage.graph.tracing.operators import Result, apply
from trt_triage.shapes import Shape


class Conflict(NamedTuple):
    """A node that cannot take the shapes that reach it."""

    at: int
    """Its place in the net, or that of the If or Loop that holds it."""
    node: NodeProto
    problem: str


class Tracer:
    """Makes traces of one net. They share their work, since layers and shapes repeat."""

    def __init__(self, net: Net) -> None:
        self.net = net
        graph = net.model.graph
        self.declared = {value.name: value for value in (*graph.value_info, *graph.output)}
        self.constants: dict[str, Fact] = {}
        self.opsets = {
            "" if opset.domain == "ai.onnx" else opset.domain: opset.version
            for opset in net.model.opset_import
        }
        self._results: dict[tuple[object, ...], Result] = {}

    def at(self, shapes: Mapping[str, Shape]) -> "Trace":
        """As in trtexec, dynamic dimensions that are not given become 1."""
        return Trace(self, shapes)

    def apply(self, node: NodeProto, inputs: Sequence[Fact]) -> Result:
        key = (*signature(node), *inputs)
        if key not in self._results:
            self._results[key] = apply(node, inputs, self.opsets.get(node.domain, 1))
        return self._results[key]


def signature(node: NodeProto) -> tuple[object, ...]:
    """Equal for nodes that do the same thing."""
    attributes = (field.SerializeToString() for field in node.attribute)
    return (node.domain, node.op_type, *map(bool, node.output), *attributes)


def holds_shape(value: ValueInfoProto, given: Shape) -> bool:
    """Whether a profile gives this input's values, as it does for a shape tensor."""
    integral = value.type.tensor_type.elem_type in (TensorProto.INT32, TensorProto.INT64)
    return integral and (declared_dims(value) or (1,)) == (len(given),)


class Trace:
    def __init__(self, tracer: Tracer, shapes: Mapping[str, Shape]) -> None:
        self._tracer, self._net = tracer, tracer.net
        self._done: set[int] = set()
        self._conflicts: dict[int, Conflict] = {}
        self._facts = {
            name: _input_fact(value, shapes.get(name)) for name, value in self._net.inputs.items()
        }

    def __getitem__(self, name: str) -> Fact:
        at = self._net.producer.get(name)
        if at is not None and at not in self._done:
            for ancestor in sorted(reach([at], self._net.parents, self._done)):
                self._visit(ancestor)
        return self._known(name)

    def first_conflict(self, among: Iterable[int] | None = None) -> Conflict | None:
        """`among` must hold the ancestors of all that it holds."""
        for at in range(len(self._net.nodes)) if among is None else sorted(among):
            if at not in self._done:
                self._visit(at)
            if at in self._conflicts:
                return self._conflicts[at]
        return None

    def visit_until(self, stop: Callable[[], bool]) -> None:
        """Work ahead, in time that would be spent waiting."""
        for at in takewhile(lambda _: not stop(), range(len(self._net.nodes))):
            self.first_conflict([at])

    def largest_tensor(self) -> int:
        """In bytes, among those that are computed, subgraphs' included."""
        self._visit_all()
        return max((fact.nbytes for name, fact in self._facts.items() if name), default=0)

    def peak_bytes(self) -> int:
        """Roughly what a run holds at once, weights aside. Inputs and outputs are held twice."""
        net = self._net
        largest = self.largest_tensor()
        ends = {*net.inputs, *net.outputs}
        held = peak = 2 * sum(self[name].nbytes for name in ends)
        for at, node in enumerate(net.nodes):
            made = [name for name in node.output if name and name not in ends]
            held += sum(self[name].nbytes for name in made)
            peak = max(peak, held)
            read = {name for name in net.reads[at] if name in net.producer and name not in ends}
            last = (n for n in (*read, *made) if max(net.consumers[n], default=at) == at)
            held -= sum(self[name].nbytes for name in last)
        return max(peak, 2 * largest)

    def _visit_all(self) -> None:
        self.visit_until(lambda: False)

    def _known(self, name: str) -> Fact:
        if name in self._facts:
            return self._facts[name]
        cache = self._tracer.constants
        if name not in cache:
            tensor = self._net.constants.get(name)
            cache[name] = Fact() if tensor is None else Fact.of_tensor(tensor)
        return cache[name]

    def _visit(self, at: int) -> None:
        self._done.add(at)
        self._step(self._net.nodes[at], at)

    def _step(self, node: NodeProto, blame: int | None) -> None:
        """`blame` is None in code that may never run, where a conflict proves nothing."""
        inputs = [self._known(name) for name in node.input]
        if (tensor := constant_of(node)) is not None:
            outputs: Sequence[Fact] = [Fact.of_tensor(tensor)]
        elif node.op_type == "If" and inputs:
            outputs = self._if(node, inputs[0], blame)
        elif node.op_type == "Loop":
            outputs = self._loop(subgraph(node, "body"), inputs[2:])
        else:
            outputs, problem = self._tracer.apply(node, inputs)
            if problem and blame is not None:
                self._conflicts.setdefault(blame, Conflict(blame, node, problem))
        for name, fact in zip(node.output, outputs, strict=False):
            if name:
                self._facts[name] = fact if fact.typed else self._declared(name, fact)

    def _declared(self, name: str, inferred: Fact) -> Fact:
        """The exporter's word, for an operator that ONNX does not know."""
        if inferred.container or name not in self._tracer.declared:
            return inferred
        value = self._tracer.declared[name]
        sizes = {
            dim: size
            for source in self._net.inputs.values()
            for dim, size in zip(
                declared_dims(source), self._facts[source.name].shape or (), strict=False
            )
            if dim and isinstance(dim, str)
        }
        fact = Fact.of_type(value.type)
        shape = tuple(sizes.get(d) if isinstance(d, str) else d for d in declared_dims(value))
        return Fact(fact.dtype or inferred.dtype, None if fact.shape is None else shape)

    def _body(self, graph: GraphProto, blame: int | None) -> list[Fact]:
        self._facts.update({tensor.name: Fact.of_tensor(tensor) for tensor in graph.initializer})
        for node in graph.node:
            self._step(node, blame)
        return [self._known(value.name) for value in graph.output]

    def _if(self, node: NodeProto, condition: Fact, blame: int | None) -> list[Fact]:
        then, otherwise = (subgraph(node, f"{b}_branch") for b in ("then", "else"))
        if condition.values:
            self._body(otherwise if condition.values[0] else then, None)
            return self._body(then if condition.values[0] else otherwise, blame)
        return list(map(Fact.merged, self._body(then, None), self._body(otherwise, None)))

    def _loop(self, body: GraphProto, carried: list[Fact]) -> list[Fact]:
        counters = [Fact(TensorProto.INT64, ()), Fact(TensorProto.BOOL, ())]
        carried = [fact._replace(data=None) for fact in carried]
        self._facts.update(zip((v.name for v in body.input), counters + carried, strict=False))
        results = self._body(body, None)[1:]
        stacked = [
            Fact(fact.dtype, None if fact.shape is None else (None, *fact.shape))
            for fact in results[len(carried) :]
        ]
        return [*map(Fact.merged, carried, results), *stacked]


def _input_fact(value: ValueInfoProto, given: Shape | None) -> Fact:
    fact = Fact.of_type(value.type)
    if given is not None and holds_shape(value, given) and given != (1,):
        return fact.holding(given if fact.shape else given[0])
    if fact.container or (given is None and fact.shape is None):
        return fact
    declared = declared_dims(value)
    if given is None or (fact.shape is not None and len(given) != len(declared)):
        given = (1,) * len(declared)
    pairs = zip(declared or ("",) * len(given), given, strict=True)
    return Fact(fact.dtype, tuple(dim if isinstance(dim, int) else size for dim, size in pairs))
