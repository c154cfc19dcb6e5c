"""Carry shapes through a model for all sizes of a profile at once.

Only the inputs' declarations are believed. The shapes that an exporter recorded for other
tensors are often those of its example.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto

from trt_triage.graph.axes import Axes, Axis
from trt_triage.graph.fused import fused_outputs
from trt_triage.graph.index import Graph, constant_of
from trt_triage.graph.protos import declared_dims, signature, subgraph
from trt_triage.graph.symbolic.call import Call, Dims, Tensor, Unknown
from trt_triage.graph.symbolic.grid import LARGEST_TABLE, Array, Grid, Term, Varying
from trt_triage.graph.symbolic.shapes import output_shapes
from trt_triage.graph.symbolic.values import output_values
from trt_triage.graph.tracing import TensorInfo, Tracer
from trt_triage.graph.tracing.inference import infer_types
from trt_triage.shapes import Profile, Shape

_MOST_RESTARTS = 16
_MALFORMED = (Unknown, ValueError, IndexError, TypeError, ZeroDivisionError, OverflowError)


class _Result(NamedTuple):
    outputs: Sequence[Tensor]
    conditions: Sequence[Term] = ()


class _Narrowed(Exception):
    """Some sizes cannot run. Starting again without them keeps the tables small."""


class SymbolicShapes:
    """The grid's axes are the profile's, and then the elements of its shape tensors.

    Sizes at which the model cannot run are left out of the grid, or excluded by `conditions`.
    """

    def __init__(self, graph: Graph, profile: Profile) -> None:
        self.graph, self.axes, self._tracer = graph, Axes(graph, profile), Tracer(graph)
        self.profile, self.opset = profile, graph.opsets.get("", 1)
        self.grid_axes = self.axes.axes + [
            Axis("", [(name, index)], 0, sizes, is_element=True)
            for name, shapes in self.axes.shape_inputs.items()
            for index, sizes in enumerate(zip(*shapes, strict=True))
        ]
        ranges = [(min(axis.given or (1,)), max(axis.given or (1,))) for axis in self.grid_axes]
        self._all_sizes = [np.arange(a, min(b, a + LARGEST_TABLE) + 1) for a, b in ranges]
        self._sizes = list(self._all_sizes)
        for restarts in range(_MOST_RESTARTS + 1):
            self._may_restart = restarts < _MOST_RESTARTS
            with suppress(_Narrowed):
                self._infer()
                break

    def __getitem__(self, name: str | None) -> Tensor:
        if name and name not in self._tensors and name in self.graph.constants:
            self._tensors[name] = Tensor.of_info(TensorInfo.of_tensor(self.graph.constants[name]))
        return self._tensors.get(name or "", Tensor())

    def seen(self, term: Term) -> Array | None:
        """The values that a term takes where the model can run. None if they are unknown."""
        own = set(self.grid.axes(term))
        related = [c for c in self.conditions if own.issuperset(self.grid.axes(c))]
        arrays = self.grid.tabulate(term, *related)
        if arrays is None or False in self.conditions:
            return None
        values, *masks = np.broadcast_arrays(*arrays)
        return np.unique(values[np.logical_and.reduce(masks)] if masks else values)

    def always(self, condition: Term) -> bool:
        seen = self.seen(condition)
        return seen is not None and bool(seen.size and seen.all())

    def narrowed(self, axis: int) -> bool:
        """Whether some sizes of the axis were found not to run."""
        return len(self.grid.sizes[axis]) < len(self._all_sizes[axis])

    def shapes(self, point: Sequence[int]) -> dict[str, Shape]:
        """The profile's notation for one size from each of the grid's axes."""
        count = len(self.axes.axes)
        rest = iter(point[count:])
        values = {n: tuple(next(rest) for _ in s.opt) for n, s in self.axes.shape_inputs.items()}
        return self.axes.shapes(tuple(point[:count])) | values

    def _infer(self) -> None:
        self.grid = Grid(list(self._sizes))
        self.conditions: dict[Term, None] = {}
        """Each is false at some sizes, where the model cannot run."""
        self.complete = True
        """No condition was left undecided, so the shapes agree wherever these all hold."""
        self._tensors = dict(self._inputs())
        self._results: dict[tuple[object, ...], _Result] = {}
        live = set(self.graph.live())
        for at, node in enumerate(self.graph.nodes):
            self._step(node, at in live)

    def _inputs(self) -> Iterable[tuple[str, Tensor]]:
        terms = [
            self.grid.axis(index) if len(sizes) <= LARGEST_TABLE else None
            for index, sizes in enumerate(self._sizes)
        ]
        places = {
            place: term if axis.given else None
            for axis, term in zip(self.axes.axes, terms, strict=False)
            for place in axis.places
        }
        rest = iter(terms[len(self.axes.axes) :])
        values = {n: tuple(next(rest) for _ in s.opt) for n, s in self.axes.shape_inputs.items()}
        for name, value in self.graph.inputs.items():
            info = TensorInfo.of_type(value.type)
            dims = enumerate(declared_dims(value))
            shape = tuple(dim if isinstance(dim, int) else places[name, at] for at, dim in dims)
            yield name, Tensor(info.dtype, None if info.shape is None else shape, values.get(name))

    def _step(self, node: NodeProto, runs: Term) -> None:
        """`runs` is the condition under which the node does."""
        inputs = [self[name] for name in node.input]
        if (tensor := constant_of(node)) is not None:
            outputs: Sequence[Tensor] = [Tensor.of_info(TensorInfo.of_tensor(tensor))]
        elif node.op_type == "If" and inputs:
            outputs = self._if(node, (inputs[0].values or (None,))[0], runs)
        elif node.op_type == "Loop":
            outputs = self._loop(subgraph(node, "body"), inputs[2:])
        else:
            key = (*signature(node), *inputs)
            if key not in self._results:
                self._results[key] = self._apply(node, inputs)
            outputs, conditions = self._results[key]
            for condition in conditions:
                self._require(self.grid.choose(runs, condition, True))
        self._tensors.update(zip(node.output, outputs, strict=False))
        self._tensors.pop("", None)

    def _require(self, condition: Term) -> None:
        if condition is None:
            self.complete = False
        elif condition is not True and condition not in self.conditions:
            self.conditions[condition] = None
            if isinstance(condition, Varying) and self._may_restart:
                self._narrow(condition)

    def _narrow(self, condition: Varying) -> None:
        axes = self.grid.axes(condition)
        (holds,) = self.grid.tabulate(condition) or [np.array(True)]
        before = sum(map(len, self._sizes))
        for place, axis in enumerate(axes):
            others = tuple(other for other in range(len(axes)) if other != place)
            self._sizes[axis] = self._sizes[axis][holds.any(others)]
        if sum(map(len, self._sizes)) < before:
            raise _Narrowed

    def _apply(self, node: NodeProto, inputs: list[Tensor]) -> _Result:
        if fused := fused_outputs(node, inputs):
            return _Result([Tensor(*output) for output in fused], [None])
        infos = [tensor.info() for tensor in inputs]
        if all(info.data is not None for info, n in zip(infos, node.input, strict=True) if n):
            outputs, mismatch = self._tracer.apply(node, infos)
            if all(info.data is not None for info in outputs) and not mismatch:
                return _Result([Tensor.of_info(info) for info in outputs])
        call = Call(node, inputs, self.graph.opsets.get(node.domain, 1), self.grid)
        tensors = _by_onnx(call, infos)
        if node.domain:
            return _Result(tensors, [None])
        try:
            for index, shape in enumerate(output_shapes(call)[: len(tensors)]):
                tensors[index] = Tensor(tensors[index].dtype, shape)
        except _MALFORMED:
            call.conditions = [None]
        with suppress(*_MALFORMED):
            for index, values in enumerate(output_values(call, tensors, self._tracer)):
                tensors[index] = tensors[index]._replace(values=values)
        return _Result(tensors, call.conditions)

    def _body(self, graph: GraphProto, runs: Term) -> list[Tensor]:
        self._tensors.update(
            {t.name: Tensor.of_info(TensorInfo.of_tensor(t)) for t in graph.initializer}
        )
        for node in graph.node:
            self._step(node, runs)
        return [self[value.name] for value in graph.output]

    def _if(self, node: NodeProto, condition: Term, runs: Term) -> list[Tensor]:
        grid = self.grid
        guards = (grid.choose(condition, runs, False), grid.choose(condition, False, runs))
        then, otherwise = (
            self._body(subgraph(node, f"{name}_branch"), guard)
            for name, guard in zip(("then", "else"), guards, strict=True)
        )
        if isinstance(condition, int):
            return then if condition else otherwise
        return [self._either(condition, *pair) for pair in zip(then, otherwise, strict=False)]

    def _either(self, condition: Term, first: Tensor, second: Tensor) -> Tensor:
        def merged(a: Dims | None, b: Dims | None) -> Dims | None:
            if a is None or b is None or len(a) != len(b):
                return None
            return tuple(self.grid.choose(condition, *pair) for pair in zip(a, b, strict=True))

        values = merged(first.values, second.values) if first.shape == second.shape else None
        return Tensor(first.dtype or second.dtype, merged(first.shape, second.shape), values)

    def _loop(self, body: GraphProto, initial: list[Tensor]) -> list[Tensor]:
        """What is known of a carried tensor is weakened until one more pass leaves it as it is."""
        counters = [Tensor(TensorProto.INT64, ()), Tensor(TensorProto.BOOL, ())]
        carried, before = [tensor._replace(values=None) for tensor in initial], None
        while carried != before:
            before = carried
            self._tensors.update(
                zip((v.name for v in body.input), counters + carried, strict=False)
            )
            results = self._body(body, None)[1:]
            carried = [self._either(None, *pair) for pair in zip(before, results, strict=False)]
        stacked = [
            Tensor(t.dtype, None if t.shape is None else (None, *t.shape))
            for t in results[len(carried) :]
        ]
        return [*carried, *stacked]


def _by_onnx(call: Call, infos: list[TensorInfo]) -> list[Tensor]:
    """ONNX gives the types, and the dimensions that pass through a node unchanged."""
    dims = (dim for tensor in call.inputs for dim in tensor.shape or ())
    names: dict[Term, Any] = {
        dim: f"s{at}" for at, dim in enumerate(dims) if isinstance(dim, Varying)
    }
    terms: dict[object, Term] = {name: term for term, name in names.items()}
    named = [
        info._replace(shape=t.shape and tuple(names.get(d, d) for d in t.shape))  # type: ignore[arg-type]
        for info, t in zip(infos, call.inputs, strict=True)
    ]
    tensors = []
    for kind in infer_types(call.node, named, call.opset):
        info, found = TensorInfo.of_type(kind), declared_dims(ValueInfoProto(type=kind))
        shape = tuple(dim if isinstance(dim, int) else terms.get(dim) for dim in found)
        tensors.append(Tensor(info.dtype, None if info.shape is None else shape))
    return tensors
