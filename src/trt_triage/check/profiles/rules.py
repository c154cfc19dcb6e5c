"""The rules that a model's sizes must follow, and the one that a corrected size ran into."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from trt_triage.check.profiles.search import STRIDES, Oracle, nearest_size
from trt_triage.graph.axes import Axes, Axis, Point


class Rule(NamedTuple):
    """For the size of one axis."""

    kind: Literal["at-least", "at-most", "between", "multiple", "one-of", "unknown"]
    numbers: tuple[int, ...]
    """For `multiple`, the step and the remainder. For `unknown`, a good size and a bad one."""


class Limit(NamedTuple):
    axis: Axis
    asked: int
    size: int
    rule: Rule

    @property
    def is_bound(self) -> bool:
        """Not a stride, nor a size that the export fixed."""
        return self.rule.kind in ("at-least", "at-most")


def limits(
    axes: Axes, points: list[Point], oracle: Oracle | None, rules: Mapping[int, Rule]
) -> Iterator[Limit]:
    """One for each size that changed. Without an oracle, no more is claimed than that it did.

    `rules` has those that are known already, by axis.
    """
    seen = set()
    for wanted, point in zip(axes.wanted, points, strict=True):
        for index, (axis, asked, size) in enumerate(zip(axes.axes, wanted, point, strict=True)):
            if axis.given and asked != size and (index, size) not in seen:
                seen.add((index, size))
                rule = rules.get(index) or (oracle and _sampled_rule(point, index, asked, oracle))
                yield Limit(axis, asked, size, rule or Rule("unknown", (size, asked)))


def _sampled_rule(point: Point, index: int, asked: int, oracle: Oracle) -> Rule | None:
    """Trying sizes also finds limits that shapes do not show, such as a table's length."""
    size = point[index]
    inward = 1 if size > asked else -1

    def works(other: int) -> bool:
        """Alone, or with the axes that have the same size."""
        alone = (*point[:index], other, *point[index + 1 :])
        together = tuple(other if old == size else old for old in point)
        return other > 0 and (oracle(alone) is None or oracle(together) is None)

    if works(asked):  # It only moved to keep min, opt and max in order.
        return None
    far = (size + inward * step for step in (1, 2, 3, size // 3, size // 2 + 1))
    beyond = (size - inward * stride for stride in (1, *STRIDES))
    if all(map(works, far)) and not any(map(works, beyond)):
        return Rule("at-least" if inward > 0 else "at-most", (size,))
    repeats = [s for s in STRIDES if works(size + 2 * s) and works(size + 3 * s)]
    if repeats and size % repeats[0] == 0 and not works(size + 1) and not works(size - 1):
        return Rule("multiple", (repeats[0], 0))
    low, high = (nearest_size(size, end, works) for end in (size // 2, 2 * size))
    if high - low >= size // 2 > 0 or works(2 * size):
        return None
    return Rule("between", (low, high))
