"""A model's dynamic dimensions, as the few sizes that a profile is free to choose."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from trt_triage.graph.index import Graph
from trt_triage.graph.protos import declared_dims, holds_shape
from trt_triage.shapes import Profile, Shape, ShapeRange

Point = tuple[int, ...]
"""A size for each axis."""

IMAGE_SIDE, SEQUENCE_LENGTH = 224, 128
_WIDEST = {True: 64, False: 2048}
"""By whether the axis is a batch."""


@dataclass(eq=False)
class Axis:
    """Dimensions that share a name, which TensorRT takes as a promise that they are equal."""

    name: str
    places: list[tuple[str, int]]
    typical: int
    given: tuple[int, int, int] | None = None
    is_element: bool = False
    """It is an element of a shape tensor, and not a dimension."""


class Mistake(NamedTuple):
    """A way in which a profile contradicts itself, or the inputs as they are declared."""

    kind: Literal["no-such-input", "misfit", "out-of-order", "static-model", "unequal"]
    input: str = ""
    shape: Shape = ()
    axis: Axis | None = None


class Axes:
    def __init__(self, graph: Graph, profile: Profile) -> None:
        self._profile = profile
        self._inputs = graph.inputs
        self._dims = {name: declared_dims(value) for name, value in graph.inputs.items()}
        self.shape_inputs = {
            name: shapes
            for name, shapes in profile.items()
            if name in graph.inputs and holds_shape(graph.inputs[name], shapes.opt)
            if set(shapes) != {(1,)}  # That is more likely its shape.
        }
        """The inputs whose values the profile gives, since they are shape tensors."""
        found: dict[object, Axis] = {}
        for source, dims in self._dims.items():
            given = self._given(source)
            for index, dim in enumerate(dims):
                if isinstance(dim, str):
                    typical = _typical(index, len(dims))
                    axis = found.setdefault(dim or (source, index), Axis(dim, [], typical))
                    axis.places.append((source, index))
                    if given and not axis.given:
                        low, opt, high = sorted(shape[index] for shape in given)
                        axis.given = (low, opt, high)
        self.axes = list(found.values())

    def _given(self, source: str) -> ShapeRange | None:
        """The user's shapes for an input, even under a wrong name if nothing else can be meant."""
        shapes = self._profile.get(source)
        unknown = [name for name in self._profile if name not in self._dims]
        if shapes is None and len(unknown) == len(self._dims.keys() - self._profile.keys()) == 1:
            shapes = self._profile[unknown[0]]
        fits = shapes and all(len(shape) == len(self._dims[source]) for shape in shapes)
        return shapes if fits else None

    @property
    def wanted(self) -> list[Point]:
        """Min, opt and max as given, with typical sizes where none were."""
        ranges = [axis.given or (axis.typical,) * 3 for axis in self.axes]
        return [tuple(sizes[point] for sizes in ranges) for point in range(3)]

    def shapes(self, point: Point) -> dict[str, Shape]:
        sizes = {p: size for axis, size in zip(self.axes, point, strict=True) for p in axis.places}
        dynamic = {
            source: tuple(d if isinstance(d, int) else sizes[source, i] for i, d in enumerate(dims))
            for source, dims in self._dims.items()
            if any(isinstance(dim, str) for dim in dims)
        }
        return dynamic | {name: shapes.opt for name, shapes in self.shape_inputs.items()}

    def profile(self, points: list[Point]) -> Profile:
        low, opt, high = map(self.shapes, points)
        return {n: ShapeRange(low[n], opt[n], high[n]) for n in opt} | self.shape_inputs

    def widened(self, points: list[Point]) -> Profile:
        """The profile of these points, with every usual size for the axes that were given none."""
        columns = zip(self.axes, *points, strict=True)
        ranges = [
            (low, opt, high) if axis.given else (1, opt, max(high, _WIDEST[axis.typical == 1]))
            for axis, low, opt, high in columns
        ]
        return self.profile([tuple(sizes[point] for sizes in ranges) for point in range(3)])

    @property
    def missing(self) -> list[str]:
        """The dynamic inputs that have no shapes."""
        return list(
            dict.fromkeys(s for axis in self.axes if not axis.given for s, _ in axis.places)
        )

    def mistakes(self) -> Iterator[Mistake]:
        ranked = {n for n, v in self._inputs.items() if v.type.tensor_type.HasField("shape")}
        for name, shapes in self._profile.items():
            if name not in self._dims:
                yield Mistake("no-such-input", name)
            elif name in ranked and name not in self.shape_inputs:
                misfits = [shape for shape in shapes if not _fits(shape, self._dims[name])]
                if misfits:
                    yield Mistake("misfit", name, misfits[0])
                elif any(not low <= opt <= high for low, opt, high in zip(*shapes, strict=True)):
                    yield Mistake("out-of-order", name)
        if self._profile and ranked == self._dims.keys() and not (self.axes or self.shape_inputs):
            yield Mistake("static-model")
        for axis in self.axes:
            sizes = {
                tuple(shape[index] for shape in given)
                for source, index in axis.places
                if (given := self._given(source))
            }
            if len(sizes) > 1:
                yield Mistake("unequal", axis=axis)


def _fits(shape: Shape, dims: tuple[int | str, ...]) -> bool:
    pairs = zip(dims, shape, strict=False)
    return len(shape) == len(dims) and all(isinstance(d, str) or d == size for d, size in pairs)


def _typical(index: int, rank: int) -> int:
    if index == 0:
        return 1
    return (3 if index == 1 else IMAGE_SIDE) if rank == 4 else SEQUENCE_LENGTH
