"""Three tests of whether a model works at some sizes, from the fastest to the slowest."""

from functools import cached_property

from trt_triage.check.profiles.search import ShapeError
from trt_triage.engines.builds import OutOfTime
from trt_triage.engines.session import Session
from trt_triage.graph.axes import Axes, Point
from trt_triage.graph.runtime.reference import LARGEST_RUN, Reference, ReferenceFailure
from trt_triage.graph.source import Source
from trt_triage.graph.tracing import Tracer

_LARGEST_HINT = 1 << 16


class Oracles:
    def __init__(self, source: Source, axes: Axes) -> None:
        self._source, self._axes, self._tracer = source, axes, Tracer(source.graph)
        self.ran: set[Point] = set()
        """The points at which ONNX Runtime has run the model."""

    def inference(self, point: Point) -> ShapeError | None:
        if (conflict := self._tracer.at(self._axes.shapes(point)).first_conflict()) is None:
            return None
        hints = (size for size in conflict.mismatch.sizes if 0 < size <= _LARGEST_HINT)
        return ShapeError(conflict.at, tuple(hints))

    def runtime(self, point: Point) -> ShapeError | None:
        shapes = self._axes.shapes(point)
        if point in self.ran or not self._reference:
            return None
        if self._tracer.at(shapes).peak_bytes() > LARGEST_RUN:
            pairs = zip(self._axes.axes, point, strict=True)
            single = tuple(1 if axis.typical == 1 else size for axis, size in pairs)
            usable = single != point and not self.inference(single)
            return self.runtime(single) if usable else None  # A batch of one tests the other sizes.
        try:
            self._reference.run_at(shapes)
        except ReferenceFailure:
            return ShapeError()
        self.ran.add(point)
        return None

    def tensorrt(self, session: Session, point: Point) -> ShapeError | None:
        build = session.build(self._source.path, self._axes.profile([point] * 3))
        if build.run.status == "timeout":
            raise OutOfTime
        return ShapeError() if build.blames_profile else None

    @cached_property
    def _reference(self) -> Reference | None:
        try:
            return Reference(self._source)
        except ReferenceFailure:
            return None
