"""What kind of limit a corrected size ran into."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from trt_triage.check.profiles.search import STRIDES, Judge, nearest_size
from trt_triage.graph.axes import Axes, Axis, Point


class Limit(NamedTuple):
    axis: Axis
    asked: int
    size: int
    rule: str
    """Such as "must be at least 65"."""

    @property
    def is_bound(self) -> bool:
        """Not a stride, nor a size that the export fixed."""
        return self.rule.startswith("must be at ")

    @property
    def is_fixed(self) -> bool:
        """The model takes this size alone."""
        return self.rule == f"must be {self.size}"

    @property
    def is_narrow(self) -> bool:
        """It takes one size, or those that a stride rounds to the same."""
        return self.is_fixed or self.rule.startswith("must be from ")


def limits(
    axes: Axes, points: list[Point], judge: Judge | None, rules: Mapping[int, str]
) -> Iterator[Limit]:
    """One for each size that changed. Without a judge, no more is claimed than that it did.

    `rules` has those that are known already, by axis.
    """
    seen = set()
    for wanted, point in zip(axes.wanted, points, strict=True):
        for index, (axis, asked, size) in enumerate(zip(axes.axes, wanted, point, strict=True)):
            if axis.given and asked != size and (index, size) not in seen:
                seen.add((index, size))
                rule = rules.get(index) or (judge and _rule(point, index, asked, judge))
                yield Limit(axis, asked, size, rule or f"can be {size}, but not {asked}")


def _rule(point: Point, index: int, asked: int, judge: Judge) -> str | None:
    size = point[index]
    inward = 1 if size > asked else -1

    def works(other: int) -> bool:
        """Alone, or with the axes that have the same size."""
        alone = (*point[:index], other, *point[index + 1 :])
        together = tuple(other if old == size else old for old in point)
        return other > 0 and (judge(alone) is None or judge(together) is None)

    if works(asked):  # It only moved to keep min, opt and max in order.
        return None
    far = (size + inward * step for step in (1, 2, 3, size // 3, size // 2 + 1))
    beyond = (size - inward * stride for stride in (1, *STRIDES))
    if all(map(works, far)) and not any(map(works, beyond)):
        return f"must be at {'least' if inward > 0 else 'most'} {size}"
    repeats = [s for s in STRIDES if works(size + 2 * s) and works(size + 3 * s)]
    if repeats and size % repeats[0] == 0 and not works(size + 1) and not works(size - 1):
        return f"must be a multiple of {repeats[0]}"
    low, high = (nearest_size(size, end, works) for end in (size // 2, 2 * size))
    if high - low >= size // 2 > 0 or works(2 * size):
        return None
    return f"must be {low}" if low == high else f"must be from {low} to {high}"
