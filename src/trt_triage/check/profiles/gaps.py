"""The sizes between a profile's min and max at which a model cannot run, as rules to follow."""

from typing import Literal, NamedTuple

import numpy as np

from trt_triage.check.profiles.rules import Rule
from trt_triage.graph.axes import Axis
from trt_triage.graph.index import Graph
from trt_triage.graph.points import mixed
from trt_triage.graph.symbolic.grid import Array, Term
from trt_triage.graph.symbolic.inference import SymbolicShapes
from trt_triage.graph.tracing import Tracer
from trt_triage.shapes import Profile, Shape

_LISTED = 8
_LONGEST_STRIDE = 1024


class Stride(NamedTuple):
    rule: Rule
    sizes: Array
    """Those that follow it. All of them run."""


class JointRule(NamedTuple):
    """For sizes that can fail together though each follows the rule of its own axis."""

    kind: Literal["ordered", "equal", "other"]
    axes: tuple[Axis, ...]
    """If `ordered`, the first is at most the second."""
    counterexample: tuple[int, ...] = ()


class Gaps(NamedTuple):
    rules: dict[Axis, Rule]
    joint: list[JointRule]
    counterexample: dict[str, Shape] | None
    """Shapes that were seen to fail, though no rule was found."""
    complete: bool
    """Every node's shapes were worked out at every size, so no rule is missing."""

    @property
    def exist(self) -> bool:
        return bool(self.rules or self.joint or self.counterexample)


def find_gaps(graph: Graph, profile: Profile) -> Gaps | None:
    """None for a profile with no sizes between its points."""
    if all(shapes.min == shapes.max for shapes in profile.values()):
        return None
    symbolic = SymbolicShapes(graph, profile)
    found = strides(symbolic)
    rules = {symbolic.grid_axes[axis]: stride.rule for axis, stride in found.items()}
    joint = (_joint_rule(symbolic, condition, found) for condition in symbolic.conditions)
    gaps = Gaps(rules, list(dict.fromkeys(filter(None, joint))), None, symbolic.complete)
    if gaps.exist or gaps.complete:
        return gaps
    tracer = Tracer(graph)
    failing = (point for point in mixed(symbolic) if tracer.at(point).first_conflict())
    return gaps._replace(counterexample=next(failing, None))


def strides(symbolic: SymbolicShapes) -> dict[int, Stride]:
    """For each axis with sizes that cannot run, the simplest rule that avoids them."""
    return {
        axis: _stride(runs)
        for axis, runs in enumerate(symbolic.grid.sizes)
        if symbolic.narrowed(axis)
    }


def _stride(runs: Array) -> Stride:
    low, high = int(runs[0]), int(runs[-1])
    if len(runs) > high - low:
        return Stride(Rule("between", (low, high)), runs)
    works = np.zeros(high - low + 1, bool)
    works[runs - low] = True
    for step in range(2, min(high - low, _LONGEST_STRIDE) + 1):
        for start in sorted(np.flatnonzero(works[:step]), key=lambda start: (start + low) % step):
            if works[start::step].all() and start + step < len(works):
                rule = Rule("multiple", (step, int(start + low) % step))
                return Stride(rule, np.arange(low + start, high + 1, step))
    some = runs[np.unique(np.linspace(0, len(runs) - 1, _LISTED).astype(int))]
    return Stride(Rule("one-of", tuple(some.tolist())), some)


def _joint_rule(
    symbolic: SymbolicShapes, condition: Term, found: dict[int, Stride]
) -> JointRule | None:
    grid = symbolic.grid
    axes, tables = grid.axes(condition), grid.tabulate(condition)
    if not axes or tables is None:
        return None
    sizes = [found[axis].sizes if axis in found else grid.sizes[axis] for axis in axes]
    holds = tables[0][np.ix_(*map(np.searchsorted, (grid.sizes[a] for a in axes), sizes))]
    if holds.all():
        return None
    named = tuple(symbolic.grid_axes[axis] for axis in axes)
    if len(axes) == 2:
        first, second = np.ix_(*sizes)
        for rule, follows in (
            (JointRule("ordered", named), first <= second),
            (JointRule("ordered", named[::-1]), first >= second),
            (JointRule("equal", named), first == second),
        ):
            if follows.any() and holds[follows].all():
                return rule
    bad = zip(sizes, np.argwhere(~holds)[0], strict=True)
    return JointRule("other", named, tuple(int(runs[at]) for runs, at in bad))
