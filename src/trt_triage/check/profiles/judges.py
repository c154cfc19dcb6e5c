"""Three opinions on whether a model works at some sizes, from the fastest to the slowest."""

import re
from collections.abc import Callable
from functools import cached_property

from trt_triage.check.profiles.search import Refusal
from trt_triage.engines.builds import Build, OutOfTime
from trt_triage.graph.axes import Axes, Point
from trt_triage.graph.runtime.reference import LARGEST_RUN, Reference, ReferenceFailure
from trt_triage.graph.source import Source
from trt_triage.graph.tracing import Tracer
from trt_triage.shapes import Profile


def by_inference(tracer: Tracer, axes: Axes, point: Point) -> Refusal | None:
    conflict = tracer.at(axes.shapes(point)).first_conflict()
    return conflict and Refusal(conflict.at, _sizes_in(conflict.problem))


class Judges:
    """The two that run the model."""

    def __init__(
        self, source: Source, tracer: Tracer, axes: Axes, build: Callable[[Profile], Build]
    ) -> None:
        self._source, self._tracer, self._axes, self._build = source, tracer, axes, build
        self.ran: set[Point] = set()
        """The points at which ONNX Runtime has run the model."""

    def runtime(self, point: Point) -> Refusal | None:
        shapes = self._axes.shapes(point)
        if point in self.ran or not self._reference:
            return None
        if self._tracer.at(shapes).peak_bytes() > LARGEST_RUN:
            pairs = zip(self._axes.axes, point, strict=True)
            single = tuple(1 if axis.typical == 1 else size for axis, size in pairs)
            usable = single != point and not by_inference(self._tracer, self._axes, single)
            return self.runtime(single) if usable else None  # A batch of one tests the other sizes.
        try:
            self._reference.run_at(shapes)
        except ReferenceFailure:
            return Refusal()
        self.ran.add(point)
        return None

    def tensorrt(self, point: Point) -> Refusal | None:
        attempt = self._build(self._axes.profile([point] * 3))
        if attempt.run.status == "timeout":
            raise OutOfTime
        return Refusal() if attempt.blames_profile else None

    @cached_property
    def _reference(self) -> Reference | None:
        try:
            return Reference(self._source)
        except ReferenceFailure:
            return None


def _sizes_in(problem: str) -> tuple[int, ...]:
    return tuple(size for size in map(int, re.findall(r"\d+", problem)) if 0 < size <= 1 << 16)
