"""The working sizes nearest to those that were asked for."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from trt_triage.graph.axes import Axis, Point

COMMON_SIZES = (224, 256, 128, 512, 640, 384, 320, 64, 32, 16, 1024, 77, 299, 416)
SMALL_SIZES = (3, 2, 4, 8, 1)
"""Tried last, since broadcasting lets a size of 1 through where it makes no sense."""
STRIDES = (2, 4, 8, 14, 16, 32, 64)
_CLIMBS, _LARGEST = 8, 1 << 18


class ShapeError(NamedTuple):
    progress: int = 0
    """How far through the model the shapes got."""
    hints: tuple[int, ...] = ()
    """Sizes that the complaint mentions."""


Oracle = Callable[[Point], ShapeError | None]


def nearest_points(axes: Sequence[Axis], wanted: list[Point], oracle: Oracle) -> list[Point] | None:
    """A working min, opt and max, or None if no working sizes were found at all."""
    low, opt, high = wanted
    given = next((p for p in (opt, high, low) if oracle(p) is None), None)
    anchor = _climb(axes, opt, oracle) if given is None else given
    if anchor is None:
        return None
    # Nobody asked for a size that was not given, so any that works is as good as the nearest.
    low, opt, high = (
        tuple(
            size if axis.given else found for axis, size, found in zip(axes, p, anchor, strict=True)
        )
        for p in wanted
    )
    best = _approach(anchor, opt, oracle)
    # A model that takes 224 to 239 was made for 224, and one that takes 2999 or 3000 for 3000.
    outward = tuple(a + (a > b) - (a < b) for a, b in zip(anchor, best, strict=True))
    slack = 0.1 if given is None or oracle(outward) else 0.01
    moves = zip(anchor, best, opt, strict=True)
    rounder = tuple(a if b != asked and abs(a - b) <= slack * a else b for a, b, asked in moves)
    best = rounder if oracle(rounder) is None else best
    # A bound that was equal to opt moves with it, or a fixed shape would turn into a range.
    low, high = (
        tuple(b if s == o else pick(s, b) for s, o, b in zip(bound, opt, best, strict=True))
        for bound, pick in ((low, min), (high, max))
    )
    return [_approach(best, low, oracle), best, _approach(best, high, oracle)]


def _climb(axes: Sequence[Axis], point: Point, oracle: Oracle) -> Point | None:
    """Change sizes so as to get ever further through the model."""
    error = oracle(point)
    for _ in range(_CLIMBS):
        assert error is not None
        tried = []
        for candidate in _neighbours(axes, point, error.hints):
            if (verdict := oracle(candidate)) is None:
                return candidate
            tried.append((verdict, candidate))
        verdict, point = max(tried, key=lambda t: t[0].progress, default=(error, point))
        if verdict.progress <= error.progress:
            return None
        error = verdict
    return None


def _neighbours(axes: Sequence[Axis], point: Point, hints: Sequence[int]) -> Iterator[Point]:
    everything = range(len(axes))
    alike = {tuple(i for i in everything if axes[i].typical == a.typical): 0 for a in axes}
    groups = [*sorted(alike, key=len, reverse=True), *((i,) for i in everything)]
    # Where 64 meets 1500, a size of 128 may have to be 3000.
    ratios = ((size * b, a) for size in set(point) for a in hints for b in hints if 1 < a != b > 1)
    scaled = [top // a for top, a in ratios if top % a == 0 and top // a <= _LARGEST]
    large = [size for size in (*hints, *scaled) if size > max(SMALL_SIZES)]
    for size in dict.fromkeys((*COMMON_SIZES, *large, *SMALL_SIZES, *hints)):
        for group in dict.fromkeys(groups):
            # A batch of 224 would be a silly answer, and a slow one to check.
            if axes[group[0]].typical > 1 or size <= 8 or size in hints:
                yield _with(point, group, size)


def _approach(good: Point, wanted: Point, oracle: Oracle) -> Point:
    """Move from a working point towards the wanted one, as far as it keeps working."""
    if oracle(wanted) is None:
        return wanted
    # Axes that agree may have to: height and width, or two inputs' lengths.
    moves = list(zip(good, wanted, strict=True))
    together = [tuple(i for i, m in enumerate(moves) if m == move) for move in moves]
    for group in dict.fromkeys([*together, *((i,) for i in range(len(good)))]):

        def works(size: int, point: Point = good, group: tuple[int, ...] = group) -> bool:
            return oracle(_with(point, group, size)) is None

        good = _with(good, group, nearest_size(good[group[0]], wanted[group[0]], works))
    return good


def nearest_size(good: int, wanted: int, works: Callable[[int], bool]) -> int:
    if good == wanted or works(wanted):
        return wanted
    edge, bad = good, wanted
    while abs(edge - bad) > 1:
        middle = (edge + bad) // 2
        edge, bad = (middle, bad) if works(middle) else (edge, middle)
    # Bisection stops at any edge, and a network that halves and doubles has one at each stride.
    multiples = {(wanted // stride + (good > wanted)) * stride for stride in STRIDES}
    nearer = (size for size in multiples if min(edge, wanted) < size < max(edge, wanted))
    return next(filter(works, sorted(nearer, key=lambda size: abs(size - wanted))), edge)


def _with(point: Point, group: Sequence[int], size: int) -> Point:
    return tuple(size if index in group else old for index, old in enumerate(point))
