"""The sizes between a profile's min and max at which a model cannot run, as rules to follow."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trt_triage.graph.index import Net
from trt_triage.graph.points import mixed
from trt_triage.graph.symbolic.grid import Array, Term
from trt_triage.graph.symbolic.inference import SymbolicShapes
from trt_triage.graph.tracing import Tracer
from trt_triage.shapes import Profile, shapes_spec

_LISTED = 8
_LONGEST_STRIDE = 1024


class Stride(NamedTuple):
    rule: str
    """Such as "must be a multiple of 32"."""
    sizes: Array
    """Those that follow it. All of them run."""
    step: int = 1


class Gaps(NamedTuple):
    rules: list[str]
    """Each names its axes. None is needed if every size runs."""
    complete: bool
    """Every node's shapes were worked out at every size, so no rule is missing."""

    def __str__(self) -> str:
        if self.rules:
            more = "" if self.complete else " There may be other rules, which could not be found."
            return f"Not every size from min to max runs: {'; '.join(self.rules)}.{more}"
        if self.complete:
            return "The model's shapes agree at every size from min to max."
        return "The sizes between min, opt and max could not all be checked."


def find_gaps(net: Net, profile: Profile) -> Gaps | None:
    """None for a profile with no sizes between its points."""
    if all(shapes.min == shapes.max for shapes in profile.values()):
        return None
    symbolic = SymbolicShapes(net, profile)
    found = strides(symbolic)
    by_rule = defaultdict(list)
    for axis, stride in found.items():
        by_rule[stride.rule].append(symbolic.names[axis])
    rules = [f"{' and '.join(axes)} {rule}" for rule, axes in by_rule.items()]
    joint = (_joint_rule(symbolic, condition, found) for condition in symbolic.conditions)
    rules += dict.fromkeys(filter(None, joint))
    if not rules and not symbolic.complete:
        rules += list(_failing_samples(symbolic))[:1]
    return Gaps(rules, symbolic.complete)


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
        return Stride(f"must be from {low} to {high}" if high > low else f"must be {low}", runs)
    works = np.zeros(high - low + 1, bool)
    works[runs - low] = True
    for step in range(2, min(high - low, _LONGEST_STRIDE) + 1):
        for start in sorted(np.flatnonzero(works[:step]), key=lambda start: (start + low) % step):
            if works[start::step].all() and start + step < len(works):
                rest = (start + low) % step
                rule = f"must be {f'{rest} more than ' if rest else ''}a multiple of {step}"
                return Stride(rule, np.arange(low + start, high + 1, step), step)
    some = runs[np.unique(np.linspace(0, len(runs) - 1, _LISTED).astype(int))]
    return Stride(f"must be one of {', '.join(map(str, some))}", some)


def _joint_rule(symbolic: SymbolicShapes, condition: Term, found: dict[int, Stride]) -> str | None:
    """For a condition that sizes can break even when each follows its own axis's rule."""
    grid = symbolic.grid
    axes, tables = grid.axes(condition), grid.tabulate(condition)
    if not axes or tables is None:
        return None
    sizes = [found[axis].sizes if axis in found else grid.sizes[axis] for axis in axes]
    holds = tables[0][np.ix_(*map(np.searchsorted, (grid.sizes[a] for a in axes), sizes))]
    if holds.all():
        return None
    names = [symbolic.names[axis] for axis in axes]
    if len(axes) == 2:
        first, second = np.ix_(*sizes)
        for rule, follows in (
            ("{0} must be at most {1}", first <= second),
            ("{1} must be at most {0}", first >= second),
            ("{0} and {1} must be equal", first == second),
        ):
            if follows.any() and holds[follows].all():
                return rule.format(*names)
    bad = " and ".join(str(s[at]) for s, at in zip(sizes, np.argwhere(~holds)[0], strict=True))
    return f"{' and '.join(names)} must fit each other, which {bad} do not"


def _failing_samples(symbolic: SymbolicShapes) -> Iterator[str]:
    tracer = Tracer(symbolic.net)
    for point in mixed(symbolic):
        if tracer.at(point).first_conflict():
            yield f"the sizes must fit each other, which {shapes_spec(point)} do not"
