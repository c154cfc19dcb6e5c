"""Cut a set of nodes out of a model, as a model of its own that sees the same shapes."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import count
from typing import NamedTuple

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper

from trt_triage.graph.index import Net, reach
from trt_triage.graph.protos import declared_dims, walk
from trt_triage.graph.tracing import Fact, Trace, Tracer
from trt_triage.shapes import Profile, Shape, ShapeRange, shapes_at

DATA_DEPENDENT = (2, 2, 4)
"""The range given to a dimension that only data decides."""
_FIRST_IR_WITH_FREE_INITIALIZERS = 4
_MAX_RANK = 8

Sizes = tuple[int | None, ...]


class Piece(NamedTuple):
    model: ModelProto
    profile: Profile


class Cutter:
    """Carries the profile's min, opt and max from the model's inputs to the edges of a cut."""

    def __init__(self, net: Net, profile: Profile) -> None:
        self.net, self.profile = net, profile
        self.tracer = Tracer(net)
        points = [shapes_at(profile, point) for point in ShapeRange._fields]
        traces = {str(shapes): self.tracer.at(shapes) for shapes in points}
        self.traces = [traces[str(shapes)] for shapes in points]
        """At min, opt and max."""
        self.opt = self.traces[1]

    def close(self, nodes: Iterable[int], without: Collection[int] = ()) -> frozenset[int]:
        """Add the nodes that compute what no input or constant can stand for.

        Where that would take one of `without`, the nodes that need it are left out instead.
        """
        kept = set(nodes)
        producer = self.net.producer

        def needs(at: int) -> list[int]:
            outside = (n for n in self.net.reads[at] if n in producer and producer[n] not in kept)
            return [producer[n] for n in outside if not self._severable(n, producer[n] in without)]

        kept.update(reach(kept, needs, without))
        for at in sorted(kept) if without else ():
            if needs(at):
                kept.remove(at)
        return frozenset(kept)

    def cut(self, nodes: Collection[int]) -> Piece:
        """Unless `nodes` is closed, some inputs are guesses."""
        net, order = self.net, sorted(nodes)
        graph = GraphProto(name="reproducer")
        made = dict.fromkeys(name for at in order for name in net.nodes[at].output if name)
        read = dict.fromkeys(name for at in order for name in net.reads[at])
        inputs = _Inputs(graph, {d for v in net.inputs.values() for d in declared_dims(v)})
        for name in (name for name in read if name not in made):
            if name in net.constants:
                graph.initializer.append(net.constants[name])
                graph.initializer[-1].name = name
            elif name in net.inputs:
                graph.input.append(net.inputs[name])
                inputs.profile |= {name: self.profile[name]} if name in self.profile else {}
            elif name in net.producer:
                self._stand_in(name, graph, inputs)
        graph.node.extend(net.nodes[at] for at in order)
        ends = [name for name in made if name in net.outputs or name not in read]
        graph.output.extend(map(self._new_output, ends))
        return Piece(self._model_of(graph), inputs.profile)

    def depends_on_data(self, name: str) -> bool:
        """Whether, as an input, its dimensions would have to be made up."""
        return self.opt[name].dims is None

    def _severable(self, name: str, must: bool) -> bool:
        # Freezing a shape that changes with the profile would make a different, broken model.
        return self._best(name).typed and (must or len(self._values(name)) <= 1)

    def _values(self, name: str) -> set[bytes]:
        return {data for trace in self.traces if (data := trace[name].data) is not None}

    def _best(self, name: str) -> Fact:
        """At opt, unless that fails upstream."""
        facts = [self.traces[point][name] for point in (1, 2, 0)]
        return max(facts, key=lambda f: (f.data is not None, f.dims is not None, f.typed))

    def as_shape(self, name: str) -> list[Sizes] | None:
        """The values at each point, if they vary and could be some tensor's dimensions."""
        best = self._best(name)
        if best.dtype != TensorProto.INT64 or len(best.shape or ()) != 1:
            return None
        if (
            len(self._values(name)) <= 1
            or self.net.nodes[self.net.producer[name]].op_type == "Shape"
        ):
            return None
        points = [trace[name].values for trace in (*self.traces, self._elsewhere)]
        points = [values if len(values) == best.size else best.values for values in points]
        fits = all(len(p) <= _MAX_RANK and min(p) > 0 and math.prod(p) < 1 << 30 for p in points)
        return [tuple(values) for values in points] if fits else None

    def _stand_in(self, name: str, graph: GraphProto, inputs: "_Inputs") -> None:
        """For a tensor that is computed outside the cut."""
        best = self._best(name)
        if sizes := self.as_shape(name):  # One node in place of all the arithmetic.
            inputs.add(f"{name}_like", TensorProto.FLOAT, sizes)
            graph.node.append(helper.make_node("Shape", [f"{name}_like"], [name]))
        elif best.data is not None:
            graph.initializer.append(best.tensor(name))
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
        for name, value in self.net.inputs.items():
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
        fact = self._best(name)
        if fact.container:
            return helper.make_value_info(name, fact.type_proto())
        operands = map(self._best, self.net.reads[self.net.producer[name]])
        like = next((f for f in (fact, *operands) if f.typed), Fact(TensorProto.FLOAT, ()))
        declared = (
            self.net.outputs[name].type.tensor_type.elem_type if name in self.net.outputs else 0
        )
        return helper.make_tensor_value_info(
            name, declared or fact.dtype or like.dtype, like.blurred().shape
        )

    def _model_of(self, graph: GraphProto) -> ModelProto:
        whole = self.net.model
        functions = list(whole.functions)

        def called(nodes: Iterable[NodeProto]) -> list[int]:
            used = {(node.domain, node.op_type) for node in walk(nodes)}
            return [at for at, f in enumerate(functions) if (f.domain, f.name) in used]

        needed = [
            functions[at] for at in reach(called(graph.node), lambda at: called(functions[at].node))
        ]
        domains = {node.domain for body in (graph, *needed) for node in walk(body.node)}
        return ModelProto(
            ir_version=max(whole.ir_version, _FIRST_IR_WITH_FREE_INITIALIZERS),
            opset_import=[o for o in whole.opset_import if o.domain in {"", "ai.onnx", *domains}],
            producer_name="trt-triage",
            graph=graph,
            functions=needed,
        )


class _Inputs:
    """Adds inputs to a cut, and their ranges to its profile."""

    def __init__(self, graph: GraphProto, taken: Collection[int | str]) -> None:
        self._graph = graph
        self._unused = (name for number in count() if (name := f"d{number}") not in taken)
        self._symbols: dict[tuple[int, ...], str] = {}
        self.profile: Profile = {}

    def add(self, name: str, dtype: int, points: list[Sizes]) -> None:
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
        self._graph.input.append(helper.make_tensor_value_info(name, dtype, dims))

    def _symbol(self, key: tuple[int, ...]) -> str:
        if key not in self._symbols:
            self._symbols[key] = next(self._unused)
        return self._symbols[key]


def _sizes(fact: Fact, best: Fact) -> Sizes:
    """A point that fails upstream takes the best point's sizes."""
    rank = len(best.shape or ())
    usable = fact.shape is not None and len(fact.shape) == rank
    pairs = zip((fact.shape if usable else best.shape) or (), best.shape or (), strict=True)
    return tuple(known if size is None else size for size, known in pairs)
