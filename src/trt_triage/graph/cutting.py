"""Cut a set of nodes out of a model, as a model of its own that sees the same shapes."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import count
from typing import NamedTuple

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper

from trt_triage.graph.index import Graph, reach
from trt_triage.graph.protos import declared_dims, walk
from trt_triage.graph.tracing import TensorInfo, Trace, TracedGraph
from trt_triage.graph.tracing.tensors import Dims
from trt_triage.shapes import Profile, Shape, ShapeRange

DATA_DEPENDENT = (2, 2, 4)
"""The range given to a dimension that only data decides."""
_FIRST_IR_WITH_FREE_INITIALIZERS = 4
_MAX_RANK = 8


class Piece(NamedTuple):
    model: ModelProto
    profile: Profile

    def cutter(self) -> "Cutter":
        return Cutter(Graph(self.model), self.profile)


class Cutter(TracedGraph):
    """Carries the profile's min, opt and max from the model's inputs to the edges of a cut."""

    def close(self, nodes: Iterable[int], without: Collection[int] = ()) -> frozenset[int]:
        """Add the nodes that compute what no input or constant can stand for.

        Where that would take one of `without`, the nodes that need it are left out instead.
        """
        kept = set(nodes)
        producer = self.graph.producer

        def needs(at: int) -> list[int]:
            outside = (n for n in self.graph.reads[at] if n in producer and producer[n] not in kept)
            return [producer[n] for n in outside if not self._severable(n, producer[n] in without)]

        kept.update(reach(kept, needs, without))
        for at in sorted(kept) if without else ():
            if needs(at):
                kept.remove(at)
        return frozenset(kept)

    def cut(self, nodes: Collection[int]) -> Piece:
        """Unless `nodes` is closed, some inputs are guesses."""
        graph, order = self.graph, sorted(nodes)
        body = GraphProto(name="reproducer")
        made = dict.fromkeys(name for at in order for name in graph.nodes[at].output if name)
        read = dict.fromkeys(name for at in order for name in graph.reads[at])
        inputs = _Inputs(body, {d for v in graph.inputs.values() for d in declared_dims(v)})
        for name in (name for name in read if name not in made):
            if name in graph.constants:
                body.initializer.append(graph.constants[name])
                body.initializer[-1].name = name
            elif name in graph.inputs:
                body.input.append(graph.inputs[name])
                inputs.profile |= {name: self.profile[name]} if name in self.profile else {}
            elif name in graph.producer:
                self._stand_in(name, body, inputs)
        body.node.extend(graph.nodes[at] for at in order)
        ends = [name for name in made if name in graph.outputs or name not in read]
        body.output.extend(map(self._new_output, ends))
        return Piece(self._model_of(body), inputs.profile)

    def _severable(self, name: str, must: bool) -> bool:
        # Freezing a shape that changes with the profile would make a different, broken model.
        return self._best(name).typed and (must or len(self._values(name)) <= 1)

    def _values(self, name: str) -> set[bytes]:
        return {data for trace in self.traces if (data := trace[name].data) is not None}

    def _best(self, name: str) -> TensorInfo:
        """At opt, unless that fails upstream."""
        infos = [self.traces[point][name] for point in (1, 2, 0)]
        return max(infos, key=lambda f: (f.data is not None, f.dims is not None, f.typed))

    def as_shape(self, name: str) -> list[Dims] | None:
        """The values at each point, if they vary and could be some tensor's dimensions."""
        best = self._best(name)
        if best.dtype != TensorProto.INT64 or len(best.shape or ()) != 1:
            return None
        if (
            len(self._values(name)) <= 1
            or self.graph.nodes[self.graph.producer[name]].op_type == "Shape"
        ):
            return None
        points = [trace[name].values for trace in (*self.traces, self._elsewhere)]
        points = [values if len(values) == best.size else best.values for values in points]
        fits = all(len(p) <= _MAX_RANK and min(p) > 0 and math.prod(p) < 1 << 30 for p in points)
        return [tuple(values) for values in points] if fits else None

    def _stand_in(self, name: str, body: GraphProto, inputs: "_Inputs") -> None:
        """For a tensor that is computed outside the cut."""
        best = self._best(name)
        if sizes := self.as_shape(name):  # One node in place of all the arithmetic.
            inputs.add(f"{name}_like", TensorProto.FLOAT, sizes)
            body.node.append(helper.make_node("Shape", [f"{name}_like"], [name]))
        elif best.data is not None:
            body.initializer.append(best.tensor(name))
        elif best.typed:
            points = (*self.traces, self._elsewhere)
            inputs.add(name, best.dtype, [_sizes(trace[name], best) for trace in points])
        else:
            inputs.add(name, best.dtype or TensorProto.FLOAT, [(1,) * 4] * 4)

    @cached_property
    def _elsewhere(self) -> Trace:
        """Shapes off the profile, which reveal the dynamic dimensions that it happens to pin."""
        shapes: dict[str, Shape] = {}
        pinned = False
        for name, value in self.graph.inputs.items():
            declared = declared_dims(value)
            low, opt, high = self.profile.get(name, ((1,) * len(declared),) * 3)
            same = [
                isinstance(d, str) and a == b for d, a, b in zip(declared, low, high, strict=False)
            ]
            pinned |= any(same)
            moved = (
                size + (224 if axis else 1) * move
                for axis, (size, move) in enumerate(zip(opt, same, strict=False))
            )
            shapes[name] = tuple(moved) if any(same) else opt
        return self.tracer.at(shapes) if pinned else self.opt

    def _new_output(self, name: str) -> ValueInfoProto:
        """Only a type and a rank. ONNX insists on both, so those of a custom op are guessed."""
        info = self._best(name)
        if info.container:
            return helper.make_value_info(name, info.type_proto())
        operands = map(self._best, self.graph.reads[self.graph.producer[name]])
        like = next((f for f in (info, *operands) if f.typed), TensorInfo(TensorProto.FLOAT, ()))
        declared = (
            self.graph.outputs[name].type.tensor_type.elem_type if name in self.graph.outputs else 0
        )
        return helper.make_tensor_value_info(
            name, declared or info.dtype or like.dtype, like.blurred().shape
        )

    def _model_of(self, body: GraphProto) -> ModelProto:
        whole = self.graph.model
        functions = list(whole.functions)

        def called(nodes: Iterable[NodeProto]) -> list[int]:
            used = {(node.domain, node.op_type) for node in walk(nodes)}
            return [at for at, f in enumerate(functions) if (f.domain, f.name) in used]

        needed = [
            functions[at] for at in reach(called(body.node), lambda at: called(functions[at].node))
        ]
        domains = {node.domain for part in (body, *needed) for node in walk(part.node)}
        return ModelProto(
            ir_version=max(whole.ir_version, _FIRST_IR_WITH_FREE_INITIALIZERS),
            opset_import=[o for o in whole.opset_import if o.domain in {"", "ai.onnx", *domains}],
            producer_name="trt-triage",
            graph=body,
            functions=needed,
        )


class _Inputs:
    """Adds inputs to a cut, and their ranges to its profile."""

    def __init__(self, body: GraphProto, taken: Collection[int | str]) -> None:
        self._body = body
        self._unused = (name for number in count() if (name := f"d{number}") not in taken)
        self._symbols: dict[tuple[int, ...], str] = {}
        self.profile: Profile = {}

    def add(self, name: str, dtype: int, points: list[Dims]) -> None:
        """`points` has its dimensions at min, opt, max and elsewhere."""
        dims: list[int | str | None] = []
        ranges = []
        alike: Counter[tuple[int, ...]] = Counter()
        for sizes in zip(*points, strict=True):
            if (opt := sizes[1]) is None:
                dims.append(None)
                ranges.append(DATA_DEPENDENT)
                continue
            seen = tuple(opt if size is None else size for size in sizes)
            ranges.append((min(seen[:3]), opt, max(seen[:3])))
            # A name says that sizes are equal. Height and width only happen to be.
            alike[seen] += 1
            dims.append(opt if len(set(seen)) == 1 else self._symbol((*seen, alike[seen])))
        if not all(isinstance(dim, int) for dim in dims):
            self.profile[name] = ShapeRange(*zip(*ranges, strict=True))
        self._body.input.append(helper.make_tensor_value_info(name, dtype, dims))

    def _symbol(self, key: tuple[int, ...]) -> str:
        if key not in self._symbols:
            self._symbols[key] = next(self._unused)
        return self._symbols[key]


def _sizes(info: TensorInfo, best: TensorInfo) -> Dims:
    """A point that fails upstream takes the best point's sizes."""
    rank = len(best.shape or ())
    usable = info.shape is not None and len(info.shape) == rank
    pairs = zip((info.shape if usable else best.shape) or (), best.shape or (), strict=True)
    return tuple(known if size is None else size for size, known in pairs)
