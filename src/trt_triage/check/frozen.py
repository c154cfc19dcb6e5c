"""The constant that ties a model to the size at which it was exported."""

from typing import NamedTuple

from trt_triage.check.profiles.correction import Correction
from trt_triage.graph.index import Site, reach
from trt_triage.graph.tracing import Trace, TracedGraph
from trt_triage.shapes import Shape, shapes_at

_NEAR = 6
_JOINS = ("Add", "Sub", "Mul", "Div", "Where", "Concat", "Expand")


class FrozenOperand(NamedTuple):
    name: str


class FrozenView(NamedTuple):
    """A Reshape whose target repeats a size that its input has at the working shapes only."""

    site: Site
    fits: Shape
    """An input that it takes."""
    target: list[int | None]
    """None for a size that the model computes."""
    freed: dict[int, tuple[int, int]]
    """By the place in the target: the input's axis that it should follow, and times what."""


def frozen_size(given: TracedGraph, correction: Correction) -> FrozenOperand | FrozenView | None:
    """What holds the model to the sizes of the correction, if they are all that it takes."""
    graph, (point, conflict) = given.graph, given.first_conflict()
    if conflict is None or all(limit.rule.kind != "between" for limit in correction.limits):
        return None
    node, bad = conflict.node, given.at[point]
    operands = node.input[: 1 if node.op_type == "Expand" else None]
    for name in operands if node.op_type in _JOINS else ():
        if graph.is_constant(name) and len(bad[name].shape or ()) > 1:
            return FrozenOperand(name)
    good = [given.tracer.at(shapes_at(correction.profile, at)) for at in (point, "min", "max")]
    near = map(graph.site, reach([conflict.at], graph.parents, radius=_NEAR))
    views = (_view(site, bad, good) for site in near if site.node.op_type == "Reshape")
    return next(filter(None, views), None)


def _view(site: Site, bad: Trace, good: list[Trace]) -> FrozenView | None:
    """`bad` is at the shapes of the conflict, and `good` at some that work, the nearest first."""
    data, target = site.node.input[0], site.node.input[-1]
    worked, now = good[0][data].dims or (), bad[data].dims or ()
    old, new = good[0][target].values, bad[target].values
    if len(worked) != len(now) or len(old) != len(new):
        return None
    freed: dict[int, tuple[int, int]] = {}
    for axis, (size, other) in enumerate(zip(worked, now, strict=True)):
        if size in (0, other) or (size, other) in zip(old, new, strict=True):
            continue
        fixed = [i for i in range(len(new)) if old[i] == new[i] > 0 and i not in freed]
        if same := [i for i in fixed if new[i] == size]:
            freed[axis if axis in same else same[0]] = axis, 1
        elif axis == 0 and 0 in fixed and new[0] % size == 0:  # As in view(batch * frames, ...).
            freed[0] = 0, new[0] // size
    seen = zip(new, *(trace[target].values or old for trace in good), strict=False)
    steady = [s[0] if len(set(s)) == 1 or i in freed else None for i, s in enumerate(seen)]
    return FrozenView(site, worked, steady, freed) if freed else None
