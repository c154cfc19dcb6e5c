"""Where a model that builds goes wrong in FP16: values past 65504, and floors that become 0.

The model runs in float32 with every tensor watched. Those that leave FP16's range are only
suspects, since many do so harmlessly. They are blamed if limiting them spoils the outputs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from onnx import TensorProto

from trt_triage.engines.command import BuildCommand
from trt_triage.graph.index import Site, reach
from trt_triage.graph.operators import MOVEMENT
from trt_triage.graph.protos import attribute, element_count
from trt_triage.graph.runtime.input_files import with_files
from trt_triage.graph.runtime.reference import LARGEST_RUN, Reference, ReferenceFailure
from trt_triage.graph.runtime.samples import Arrays, sample_inputs
from trt_triage.graph.runtime.widening import LARGEST, SMALLEST, Floors, in_half_range, watching
from trt_triage.graph.source import Source
from trt_triage.graph.tracing import TracedGraph
from trt_triage.shapes import Profile, Shape, shapes_at

MOST_WEIGHTS = 10**9
"""A larger model takes minutes on a CPU, so it is run only when a flag asks for that."""
_MARGIN = 4
"""Other data gives other values, so the cure covers tensors within this factor of the limit."""
_WRONG = 0.05
"""An output is spoiled when it is off by this much of its norm."""
_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16)
_DIVIDING = {"Div": 1, "Log": 0, "Pow": 0, "Reciprocal": 0}
_ON_THE_WAY = MOVEMENT | {"Cast", "Mul", "Sqrt"}
_WEIGHTED = ("Conv", "ConvTranspose", "Gather", "Gemm", "GRU", "LSTM", "MatMul")

Inputs = Literal["yours", "random", "zeros"]


class Floor(NamedTuple):
    """A tiny constant that keeps a number away from zero, before a logarithm or a division."""

    operand: int
    value: float
    """0 where the file has lost it already."""
    path: list[int]
    """The nodes from the one that has the constant to the one that needs it."""


@dataclass
class HalfFault:
    first: list[Site]
    """The nodes where it starts, in the order in which they run."""
    keep: list[Site]
    """Those that have to run in float32. None will do if an FP16 output itself overflows."""
    inputs: Inputs
    output: str
    error: float
    """That output's, relative to its norm. Infinite for NaN or infinity."""
    peak: float = 0.0
    """Of an overflow, at the first node."""
    floor: Floor | None = None


@dataclass
class HalfCheck:
    traced: TracedGraph
    is_half: bool
    """The file has float16 tensors. Otherwise it is the builder that may choose them."""
    shapes: dict[str, Shape] = field(default_factory=dict)
    tried: list[Inputs] = field(default_factory=list)
    faults: list[HalfFault] = field(default_factory=list)
    lost_floors: Floors = field(default_factory=dict)
    not_finite: tuple[Inputs, Site] | None = None
    """Inputs that give NaN or infinity in float32 too, and the first node that does."""
    problem: ReferenceFailure | Literal["weights", "memory"] | None = None
    """Why the model was not run."""


def is_half(source: Source) -> bool:
    graph = source.graph
    types = [tensor.data_type for tensor in graph.constants.values()]
    types += [value.type.tensor_type.elem_type for value in graph.inputs.values()]
    types += [attribute(node, "to") for node in graph.nodes if node.op_type == "Cast"]
    return TensorProto.FLOAT16 in types


def check_half(source: Source, profile: Profile, command: BuildCommand) -> HalfCheck | None:
    """None if nothing runs in half precision. Raises InputError for a bad --loadInputs."""
    graph, files = source.graph, command.input_files
    if not (command.fp16 or is_half(source)):
        return None
    result = HalfCheck(TracedGraph(graph, profile), is_half(source))
    points = ("opt",) if files else ("opt", "min")
    point = next((p for p in points if result.traced.at[p].peak_bytes() <= LARGEST_RUN), None)
    weights = sum(map(element_count, graph.constants.values()))
    if weights > MOST_WEIGHTS and not (command.fp16 or files):
        result.problem = "weights"
    elif point is None and not files:
        result.problem = "memory"
    else:
        samples = _samples(source, shapes_at(profile, point or "opt"), command)
        result.shapes = {name: array.shape for name, array in next(iter(samples.values())).items()}
        try:
            _Search(source, result, command.fp16).run(samples)
        except ReferenceFailure as failure:
            result.problem = failure
    return result


def _samples(
    source: Source, shapes: dict[str, Shape], command: BuildCommand
) -> dict[Inputs, Arrays]:
    typical = sample_inputs(source.proto.graph, shapes)
    floats = [name for name, array in typical.items() if array.dtype.kind == "f"]
    masks = {name: np.ones_like(typical[name]) for name in floats if "mask" in name.lower()}
    if command.input_files:
        return {"yours": with_files(typical | masks, command.input_files)}
    samples: dict[Inputs, Arrays] = {"random": typical | masks}
    if zeros := {name: np.zeros_like(typical[name]) for name in floats if name not in masks}:
        samples["zeros"] = typical | masks | zeros
    return samples


class _Run(NamedTuple):
    outputs: list[np.ndarray]
    ends: dict[str, tuple[float, float]]
    """The least and the greatest element of each float tensor."""

    def peak(self, name: str) -> float:
        low, high = self.ends.get(name, (0, 0))
        return 0 if low > high else max(-low, high)  # An empty tensor has them crossed.


class _Search:
    def __init__(self, source: Source, result: HalfCheck, builder_chooses: bool) -> None:
        self._source, self._graph, self._result = source, source.graph, result
        graph, trace = self._graph, result.traced.opt
        made = [name for at in graph.live() for name in graph.nodes[at].output if name]
        given = [
            name
            for name in (*graph.inputs, *graph.constants)
            if any(graph.nodes[at].op_type not in _WEIGHTED for at in graph.consumers.get(name, ()))
        ]
        kinds = {name: trace[name].dtype for name in (*given, *made)}
        self._floats = [n for n in kinds if kinds[n] in _FLOATS]
        # What is computed from shapes and constants alone, the builder computes in float32.
        self._halves = {
            name
            for name in self._floats
            if name not in graph.constants
            and (kinds[name] == TensorProto.FLOAT16 or (builder_chooses and name in self._data))
        }
        self._floors = {at: floor for at in graph.live() if (floor := self._floor(at))}
        self._lost = {at: floor.operand for at, floor in self._floors.items() if not floor.value}

    def run(self, samples: dict[Inputs, Arrays]) -> None:
        reference, count = (
            Reference(watching(self._source, self._lost, self._floats)),
            len(self._graph.outputs),
        )
        runs = {}
        for kind, inputs in samples.items():
            try:
                values = list(reference.run(inputs).values())
            except ReferenceFailure:
                if kind != "zeros":
                    raise
                continue
            ends = np.reshape(np.array(values[count:], float), (-1, 2)).tolist()
            runs[kind] = _Run(values[:count], dict(zip(self._floats, ends, strict=True)))
        result = self._result
        result.tried, result.lost_floors = list(runs), self._lost
        for find in (self._vanished, self._overflowed):
            found = (find(kind, samples[kind], run) for kind, run in reversed(runs.items()))
            result.faults += filter(None, [next(filter(None, found), None)])
        result.not_finite = next(self._not_finite(runs), None)

    @cached_property
    def _data(self) -> set[str]:
        """The tensors that the inputs' elements reach."""
        found = set(self._graph.inputs)
        for node, reads in zip(self._graph.nodes, self._graph.reads, strict=True):
            if node.op_type not in ("Shape", "Size") and not found.isdisjoint(reads):
                found.update(node.output)
        return found

    def _floor(self, at: int) -> Floor | None:
        node, trace = self._graph.nodes[at], self._result.traced.opt
        places = {"Add": (0, 1), "Max": (0, 1), "Clip": (1,)}.get(node.op_type, ())
        for index in (index for index in places if index < len(node.input)):
            info = trace[node.input[index]]
            if len(info.values) != 1 or info.dtype not in _FLOATS:
                continue
            value = info.values[0]
            tiny = 0 < value <= SMALLEST / 2 or (value == 0 and info.dtype == TensorProto.FLOAT16)
            if tiny and (path := self._path_to_division([at])):
                return Floor(index, value, path)
        return None

    def _path_to_division(self, path: list[int]) -> list[int] | None:
        graph, tensor = self._graph, self._graph.nodes[path[-1]].output[0]
        for at in graph.consumers.get(tensor, ()) if len(path) < 5 else ():
            node = graph.nodes[at]
            if node.op_type in _DIVIDING and node.input[_DIVIDING[node.op_type]] == tensor:
                return [*path, at]
            if node.op_type in _ON_THE_WAY and (longer := self._path_to_division([*path, at])):
                return longer
        return None

    def _vanished(self, kind: Inputs, inputs: Arrays, run: _Run) -> HalfFault | None:
        nodes = self._graph.nodes

        def small(floor: Floor) -> list[str]:
            names = (nodes[at].output[0] for at in floor.path[:-1])
            return [n for n in names if n in self._halves and 0 <= run.ends[n][0] <= SMALLEST]

        reached = [floor for floor in self._floors.values() if small(floor)]
        suspects = [name for floor in reached for name in small(floor)]
        output, error = self._harm(suspects, inputs, run)
        if np.isfinite(error):
            return None
        # Other data may reach the other floors. A quotient by a floor can overflow as well.
        alike = [floor for floor in self._floors.values() if floor.value or floor in reached]
        large = reach([floor.path[-1] for floor in reached], lambda at: self._large_after(at, run))
        keep = {*(at for floor in alike for at in floor.path), *large}
        first = [self._graph.site(floor.path[0]) for floor in reached]
        return HalfFault(first, self._sites(keep), kind, output, error, floor=reached[0])

    def _large_after(self, at: int, run: _Run) -> list[int]:
        outputs = self._graph.nodes[at].output
        return self._graph.children(at) if any(run.peak(n) > LARGEST for n in outputs) else []

    def _overflowed(self, kind: Inputs, inputs: Arrays, run: _Run) -> HalfFault | None:
        graph, masks = self._graph, self._masks(run)
        halves = filter((self._halves - masks).__contains__, self._floats)
        near = [name for name in halves if LARGEST / _MARGIN < run.peak(name) < np.inf]
        over = [name for name in near if run.peak(name) > LARGEST]
        output, error = self._harm(over, inputs, run)
        if error < _WRONG:
            return None
        # An input that is too large is blamed on the node that reads it.
        starts = {
            graph.producer.get(name, graph.consumers[name][0] if name in graph.inputs else 0): name
            for name in over
            if name in graph.inputs or set(over).isdisjoint(graph.reads[graph.producer[name]])
        }
        keep = {at for name in near for at in graph.consumers.get(name, ())}
        keep |= {graph.producer[name] for name in near if name in graph.producer}
        keep = set(reach(keep, lambda at: self._large_after(at, run)))
        outputs = (graph.outputs[name].type for name in over if name in graph.outputs)
        if any(kind.tensor_type.elem_type == TensorProto.FLOAT16 for kind in outputs):
            keep = set()
        peak = run.peak(starts[min(starts)])
        return HalfFault(self._sites(set(starts)), self._sites(keep), kind, output, error, peak)

    def _masks(self, run: _Run) -> set[str]:
        """Tensors that hold a hugely negative constant, which stands for minus infinity anyway."""
        graph, masks = self._graph, set[str]()
        for name in (name for name in self._floats if run.peak(name) >= LARGEST):
            reads = graph.reads[graph.producer[name]] if name in graph.producer else []
            fixed = name not in self._data and run.ends[name][0] <= -LARGEST
            if fixed or not masks.isdisjoint(reads):
                masks.add(name)
        return masks

    def _harm(self, suspects: list[str], inputs: Arrays, run: _Run) -> tuple[str, float]:
        """The output that suffers most when the suspects have FP16's range, and its error."""
        if not suspects:
            return "", 0.0
        limited = Reference(in_half_range(self._source, self._lost, suspects)).run(inputs)
        errors = map(_error, run.outputs, limited.values())
        return max(zip(self._graph.outputs, errors, strict=True), key=lambda pair: pair[1])

    def _not_finite(self, runs: dict[Inputs, _Run]) -> Iterator[tuple[Inputs, Site]]:
        for kind, run in runs.items():
            arrays = (a for a in run.outputs if isinstance(a, np.ndarray) and a.dtype.kind == "f")
            if not all(np.isfinite(array).all() for array in arrays):
                made = set(self._graph.producer) & self._data - self._masks(run)
                for name in (n for n in self._floats if n in made and not np.isfinite(run.peak(n))):
                    yield kind, self._graph.site(self._graph.producer[name])

    def _sites(self, places: set[int]) -> list[Site]:
        return list(map(self._graph.site, sorted(places)))


def _error(right: np.ndarray, got: np.ndarray) -> float:
    if not isinstance(right, np.ndarray) or right.dtype.kind not in "fiub":
        return 0.0
    if right.shape != got.shape:
        return 1.0
    right, got = (array[np.isfinite(right)].astype(np.float64) for array in (right, got))
    if not np.isfinite(got).all():
        return np.inf
    return float(np.linalg.norm(got - right) / (np.linalg.norm(right) or 1))
