"""Types, shapes and small values carried through a graph.

Only the nodes that a question depends on are visited.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto

from trt_triage.graph.index import Graph, Site, constant_of, reach
from trt_triage.graph.protos import declared_dims, holds_shape, signature, subgraph
from trt_triage.graph.tracing.inference import Mismatch, Result, apply
from trt_triage.graph.tracing.tensors import TensorInfo
from trt_triage.shapes import Profile, Shape, ShapeRange, shapes_at


class Conflict(NamedTuple):
    """A node that cannot take the shapes that reach it."""

    at: int
    """Its place in the graph, or that of the If or Loop that holds it."""
    node: NodeProto
    mismatch: Mismatch

    @property
    def site(self) -> Site:
        return Site(self.at, self.node)


class Tracer:
    """Makes traces of one graph. They share their work, since layers and shapes repeat."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.declared = {
            value.name: value for value in graph.model.graph.value_info
        } | graph.outputs
        self.constants: dict[str, TensorInfo] = {}
        self._results: dict[tuple[object, ...], Result] = {}

    def at(self, shapes: Mapping[str, Shape]) -> "Trace":
        """As in trtexec, dynamic dimensions that are not given become 1."""
        return Trace(self, shapes)

    def apply(self, node: NodeProto, inputs: Sequence[TensorInfo]) -> Result:
        key = (*signature(node), *inputs)
        if key not in self._results:
            self._results[key] = apply(node, inputs, self.graph.opsets.get(node.domain, 1))
        return self._results[key]


class Trace:
    def __init__(self, tracer: Tracer, shapes: Mapping[str, Shape]) -> None:
        self._tracer, self._graph = tracer, tracer.graph
        self._done: set[int] = set()
        self._conflicts: dict[int, Conflict] = {}
        self._infos = {
            name: _input_info(value, shapes.get(name)) for name, value in self._graph.inputs.items()
        }

    def __getitem__(self, name: str) -> TensorInfo:
        at = self._graph.producer.get(name)
        if at is not None and at not in self._done:
            for ancestor in sorted(reach([at], self._graph.parents, self._done)):
                self._visit(ancestor)
        return self._known(name)

    def first_conflict(self, among: Iterable[int] | None = None) -> Conflict | None:
        """`among` must hold the ancestors of all that it holds."""
        for at in range(len(self._graph.nodes)) if among is None else sorted(among):
            if at not in self._done:
                self._visit(at)
            if at in self._conflicts:
                return self._conflicts[at]
        return None

    def visit_until(self, stop: Callable[[], bool]) -> None:
        """Work ahead, in time that would be spent waiting."""
        for at in takewhile(lambda _: not stop(), range(len(self._graph.nodes))):
            self.first_conflict([at])

    def largest_tensor(self) -> int:
        """In bytes, among those that are computed, subgraphs' included."""
        self.visit_until(lambda: False)
        return max((info.nbytes for name, info in self._infos.items() if name), default=0)

    def peak_bytes(self) -> int:
        """Roughly what a run holds at once, weights aside. Inputs and outputs are held twice."""
        graph = self._graph
        largest = self.largest_tensor()
        ends = {*graph.inputs, *graph.outputs}
        held = peak = 2 * sum(self[name].nbytes for name in ends)
        for at, node in enumerate(graph.nodes):
            made = [name for name in node.output if name and name not in ends]
            held += sum(self[name].nbytes for name in made)
            peak = max(peak, held)
            read = {name for name in graph.reads[at] if name in graph.producer and name not in ends}
            last = (n for n in (*read, *made) if max(graph.consumers[n], default=at) == at)
            held -= sum(self[name].nbytes for name in last)
        return max(peak, 2 * largest)

    def _known(self, name: str) -> TensorInfo:
        if name in self._infos:
            return self._infos[name]
        cache = self._tracer.constants
        if name not in cache:
            tensor = self._graph.constants.get(name)
            cache[name] = TensorInfo() if tensor is None else TensorInfo.of_tensor(tensor)
        return cache[name]

    def _visit(self, at: int) -> None:
        self._done.add(at)
        self._step(self._graph.nodes[at], at)

    def _step(self, node: NodeProto, blame: int | None) -> None:
        """`blame` is None in code that may never run, where a conflict proves nothing."""
        inputs = [self._known(name) for name in node.input]
        if (tensor := constant_of(node)) is not None:
            outputs: Sequence[TensorInfo] = [TensorInfo.of_tensor(tensor)]
        elif node.op_type == "If" and inputs:
            outputs = self._if(node, inputs[0], blame)
        elif node.op_type == "Loop":
            outputs = self._loop(subgraph(node, "body"), inputs[2:])
        else:
            outputs, mismatch = self._tracer.apply(node, inputs)
            if mismatch and blame is not None:
                self._conflicts.setdefault(blame, Conflict(blame, node, mismatch))
        for name, info in zip(node.output, outputs, strict=False):
            if name:
                self._infos[name] = info if info.typed else self._declared(name, info)

    def _declared(self, name: str, inferred: TensorInfo) -> TensorInfo:
        """The exporter's word, for an operator that ONNX does not know."""
        if inferred.container or name not in self._tracer.declared:
            return inferred
        value = self._tracer.declared[name]
        sizes = {
            dim: size
            for source in self._graph.inputs.values()
            for dim, size in zip(
                declared_dims(source), self._infos[source.name].shape or (), strict=False
            )
            if dim and isinstance(dim, str)
        }
        info = TensorInfo.of_type(value.type)
        shape = tuple(sizes.get(d) if isinstance(d, str) else d for d in declared_dims(value))
        return TensorInfo(info.dtype or inferred.dtype, None if info.shape is None else shape)

    def _body(self, graph: GraphProto, blame: int | None) -> list[TensorInfo]:
        self._infos.update(
            {tensor.name: TensorInfo.of_tensor(tensor) for tensor in graph.initializer}
        )
        for node in graph.node:
            self._step(node, blame)
        return [self._known(value.name) for value in graph.output]

    def _if(self, node: NodeProto, condition: TensorInfo, blame: int | None) -> list[TensorInfo]:
        then, otherwise = (subgraph(node, f"{b}_branch") for b in ("then", "else"))
        if condition.values:
            self._body(otherwise if condition.values[0] else then, None)
            return self._body(then if condition.values[0] else otherwise, blame)
        return list(map(TensorInfo.merged, self._body(then, None), self._body(otherwise, None)))

    def _loop(self, body: GraphProto, carried: list[TensorInfo]) -> list[TensorInfo]:
        counters = [TensorInfo(TensorProto.INT64, ()), TensorInfo(TensorProto.BOOL, ())]
        carried = [info._replace(data=None) for info in carried]
        self._infos.update(zip((v.name for v in body.input), counters + carried, strict=False))
        results = self._body(body, None)[1:]
        stacked = [
            TensorInfo(info.dtype, None if info.shape is None else (None, *info.shape))
            for info in results[len(carried) :]
        ]
        return [*map(TensorInfo.merged, carried, results), *stacked]


class TracedGraph:
    """A graph with its traces at a profile's min, opt and max."""

    def __init__(self, graph: Graph, profile: Profile) -> None:
        self.graph, self.profile, self.tracer = graph, profile, Tracer(graph)
        points = {point: shapes_at(profile, point) for point in ShapeRange._fields}
        distinct = {str(shapes): self.tracer.at(shapes) for shapes in points.values()}
        self.at = {point: distinct[str(shapes)] for point, shapes in points.items()}
        self.traces, self.opt = list(self.at.values()), self.at["opt"]

    def first_conflict(self, among: Collection[int] | None = None) -> tuple[str, Conflict | None]:
        """The first of opt, min and max at which a node cannot take its shapes; opt if none."""
        found = ((point, self.at[point].first_conflict(among)) for point in ("opt", "min", "max"))
        return next((pair for pair in found if pair[1]), ("opt", None))

    def depends_on_data(self, name: str) -> bool:
        """Whether, as an input, its dimensions would have to be made up."""
        return self.opt[name].dims is None


def _input_info(value: ValueInfoProto, given: Shape | None) -> TensorInfo:
    info = TensorInfo.of_type(value.type)
    if given is not None and holds_shape(value, given) and given != (1,):
        return info.holding(given if info.shape else given[0])
    if info.container or (given is None and info.shape is None):
        return info
    declared = declared_dims(value)
    if given is None or (info.shape is not None and len(given) != len(declared)):
        given = (1,) * len(declared)
    pairs = zip(declared or ("",) * len(given), given, strict=True)
    return TensorInfo(
        info.dtype, tuple(dim if isinstance(dim, int) else size for dim, size in pairs)
    )
