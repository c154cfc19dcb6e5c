"""Correcting an optimization profile, when the model is fine and the shapes are not."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

from trt_triage.check.profiles.gaps import Gaps, find_gaps, strides
from trt_triage.check.profiles.oracles import Oracles
from trt_triage.check.profiles.rules import Limit, Rule, limits
from trt_triage.check.profiles.search import Oracle, ShapeError, nearest_points
from trt_triage.engines.builds import Build, OutOfTime
from trt_triage.engines.session import Session
from trt_triage.graph.axes import Axes, Point
from trt_triage.graph.index import Graph
from trt_triage.graph.source import Source
from trt_triage.graph.symbolic.inference import SymbolicShapes
from trt_triage.shapes import Profile, ShapeRange

SEARCH_TIME = 60.0


@dataclass(frozen=True)
class Correction:
    profile: Profile
    limits: list[Limit]
    """What made each size change."""
    build: Build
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
    session.progress("searching for shapes that work")
    graph, axes = source.graph, Axes(source.graph, profile)
    search = partial(_search, axes, time_limit=min(SEARCH_TIME, session.job.time_limit))
    oracles = Oracles(source, axes)
    inference, runtime = cache(oracles.inference), cache(oracles.runtime)
    used: list[Oracle] = [inference]
    if (points := search(used)) is None:
        return None
    if any(map(runtime, points)) and (agreed := search([inference, runtime])):
        points, used = agreed, [inference, runtime]
    rules: dict[int, Rule] = {}
    if points != axes.wanted:
        strided, found_rules = _on_strides(graph, axes, points)
        if not any(map(_all_of([inference, runtime]), strided)):
            points, rules = strided, found_rules
    build = session.build(source.path, profile if _as_given(axes, points) else axes.profile(points))
    if build.blames_profile:
        points = search([inference, cache(partial(oracles.tensorrt, session)), *used[1:]])
        if points is None or _as_given(axes, points):
            return None
        used, rules = [], {}  # Too slow to ask what kind of limit it is.
        build = session.build(source.path, axes.profile(points))
    elif _as_given(axes, points):
        return None
    named = zip(ShapeRange._fields, points, strict=True)
    ran = [name for name, point in named if not runtime(point) and point in oracles.ran]
    found = list(limits(axes, points, _all_of(used) if used else None, rules))
    refused = bool(ran) and any(map(runtime, axes.wanted))
    corrected = axes.profile(points)
    return Correction(corrected, found, build, ran, refused, find_gaps(graph, corrected))


def _on_strides(
    graph: Graph, axes: Axes, points: list[Point]
) -> tuple[list[Point], dict[int, Rule]]:
    """Where an axis runs only at every so many sizes, those that are nearest to the wanted ones.

    Bisection stops at any edge, and such an axis has one at each stride.
    """
    columns = list(zip(*axes.wanted, *points, strict=True))
    low, high = tuple(map(min, columns)), tuple(map(max, columns))
    moved, rules = [list(point) for point in points], {}
    for axis, stride in strides(SymbolicShapes(graph, axes.profile([low, low, high]))).items():
        if axis < len(columns) and stride.rule.kind == "multiple":
            rules[axis] = stride.rule
            for point, wanted in zip(moved, axes.wanted, strict=True):
                point[axis] = int(stride.sizes[abs(stride.sizes - wanted[axis]).argmin()])
    return [tuple(point) for point in moved], rules


def likely_profile(source: Source) -> Profile:
    """Typical shapes at which inference finds no conflict, for when the real ones are unknown."""
    axes = Axes(source.graph, {})
    points = _search(axes, [cache(Oracles(source, axes).inference)])
    return axes.profile(points or axes.wanted)


def _as_given(axes: Axes, points: list[Point]) -> bool:
    return points == axes.wanted and not axes.missing and not any(axes.mistakes())


def _search(
    axes: Axes, oracles: Sequence[Oracle], time_limit: float = SEARCH_TIME
) -> list[Point] | None:
    with suppress(OutOfTime):
        return nearest_points(axes.axes, axes.wanted, _all_of(oracles, time_limit))
    return None


def _all_of(oracles: Sequence[Oracle], time_limit: float = math.inf) -> Oracle:
    deadline = time.monotonic() + time_limit

    def oracle(point: Point) -> ShapeError | None:
        if time.monotonic() > deadline:
            raise OutOfTime
        verdicts = (member(point) for member in oracles)
        return next((verdict for verdict in verdicts if verdict is not None), None)

    return oracle
