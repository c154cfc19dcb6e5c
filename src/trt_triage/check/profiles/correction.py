"""Correcting an optimization profile, when the model is fine and the shapes are not."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

from trt_triage.check.profiles.gaps import Gaps, find_gaps, strides
from trt_triage.check.profiles.judges import Judges, by_inference
from trt_triage.check.profiles.limits import Limit, limits
from trt_triage.check.profiles.search import Judge, Refusal, nearest_points
from trt_triage.engines.builds import Build, OutOfTime
from trt_triage.engines.session import Session
from trt_triage.graph.axes import Axes, Point
from trt_triage.graph.flatten import without_functions
from trt_triage.graph.index import Net
from trt_triage.graph.source import Source
from trt_triage.graph.symbolic.inference import SymbolicShapes
from trt_triage.graph.tracing import Tracer
from trt_triage.shapes import Profile, ShapeRange

SEARCH_TIME = 60.0


@dataclass(frozen=True)
class Correction:
    profile: Profile
    limits: list[Limit]
    """What made each size change."""
    attempt: Build
    """TensorRT's build with it, which may still fail for another reason."""
    ran: list[str]
    """Those of min, opt and max at which ONNX Runtime ran the model."""
    refused: bool
    """ONNX Runtime fails at the shapes that were given, and so bears the correction out."""
    gaps: Gaps | None
    """What holds between its points."""


def correct_profile(session: Session, source: Source, profile: Profile) -> Correction | None:
    """The working profile nearest to this one. None if this one works, or none was found.

    Shape inference does the search. ONNX Runtime and TensorRT check its answer, and whichever
    of them disagrees joins the next search.
    """
    net = Net(without_functions(source.proto))
    axes = Axes(net, profile)
    attempt_with = partial(session.build, source.path)
    search = partial(_search, axes, time_limit=min(SEARCH_TIME, session.job.time_limit))
    tracer = Tracer(net)
    judges = Judges(source, tracer, axes, attempt_with)
    runtime = cache(judges.runtime)
    panel: list[Judge] = [cache(partial(by_inference, tracer, axes))]
    if (points := search(panel)) is None:
        return None
    if any(map(runtime, points)) and (agreed := search([*panel, runtime])):
        points, panel = agreed, [*panel, runtime]
    rules: dict[int, str] = {}
    if points != axes.wanted:
        strided, found_rules = _on_strides(net, axes, points)
        if not any(map(_unanimous([*panel, runtime], float("inf")), strided)):
            points, rules = strided, found_rules
    if _as_given(axes, points):
        attempt = attempt_with(profile)
        if not attempt.blames_profile:
            return None
    else:
        attempt = attempt_with(axes.profile(points))
    if attempt.blames_profile:
        points = search([panel[0], cache(judges.tensorrt), *panel[1:]])
        if points is None or _as_given(axes, points):
            return None
        panel, rules = [], {}  # Too slow to ask what kind of limit it is.
        attempt = attempt_with(axes.profile(points))
    named = zip(ShapeRange._fields, points, strict=True)
    ran = [name for name, point in named if not runtime(point) and point in judges.ran]
    found = list(limits(axes, points, _unanimous(panel, float("inf")) if panel else None, rules))
    refused = bool(ran) and any(map(runtime, axes.wanted))
    corrected = axes.profile(points)
    return Correction(corrected, found, attempt, ran, refused, find_gaps(net, corrected))


def _on_strides(net: Net, axes: Axes, points: list[Point]) -> tuple[list[Point], dict[int, str]]:
    """Where an axis runs only at every so many sizes, those that are nearest to the wanted ones.

    Bisection stops at any edge, and such an axis has one at each stride.
    """
    columns = list(zip(*axes.wanted, *points, strict=True))
    low, high = tuple(map(min, columns)), tuple(map(max, columns))
    moved, rules = [list(point) for point in points], {}
    for axis, stride in strides(SymbolicShapes(net, axes.profile([low, low, high]))).items():
        if axis < len(columns) and stride.step > 1:
            rules[axis] = stride.rule
            for point, wanted in zip(moved, axes.wanted, strict=True):
                point[axis] = int(stride.sizes[abs(stride.sizes - wanted[axis]).argmin()])
    return [tuple(point) for point in moved], rules


def likely_profile(net: Net) -> Profile:
    """Typical shapes at which inference finds no conflict, for when the real ones are unknown."""
    axes = Axes(net, {})
    points = _search(axes, [cache(partial(by_inference, Tracer(net), axes))])
    return axes.profile(points or axes.wanted)


def _as_given(axes: Axes, points: list[Point]) -> bool:
    return points == axes.wanted and not axes.missing and not any(axes.mistakes())


def _search(
    axes: Axes, panel: Sequence[Judge], time_limit: float = SEARCH_TIME
) -> list[Point] | None:
    with suppress(OutOfTime):
        return nearest_points(axes.axes, axes.wanted, _unanimous(panel, time_limit))
    return None


def _unanimous(panel: Sequence[Judge], time_limit: float) -> Judge:
    deadline = time.monotonic() + time_limit

    def judge(point: Point) -> Refusal | None:
        if time.monotonic() > deadline:
            raise OutOfTime
        verdicts = (member(point) for member in panel)
        return next((verdict for verdict in verdicts if verdict is not None), None)

    return judge
