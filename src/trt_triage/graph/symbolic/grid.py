"""Numbers that follow from a profile's axes, each tabulated for all sizes of the axes it needs.

A table is exact where algebra would be approximate: it has the floors, remainders and float32
roundings of the model's own arithmetic. So what holds in a table is proved, by exhaustion.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

LARGEST_TABLE = 1 << 22
ALL_TABLES = 1 << 25
"""In entries. A number that would need more is unknown."""
_OVERFLOW = 1 << 62

Array = NDArray[Any]


@dataclass(frozen=True)
class Varying:
    """A product of tables. Kept apart, a volume needs no table over all of its axes at once."""

    scale: int
    tables: tuple[int, ...]


Term = int | float | Varying | None
"""None is unknown. Conditions are terms too."""


class Table(NamedTuple):
    axes: tuple[int, ...]
    array: Array


class Grid:
    """Every combination of the given sizes, one from each axis."""

    def __init__(self, sizes: Sequence[Array]) -> None:
        self.sizes = sizes
        self._tables: list[Table] = []
        self._numbers: dict[object, int] = {}
        self._entries = 0

    def axis(self, index: int) -> Term:
        return self._term((index,), self.sizes[index])

    def axes(self, *terms: Term) -> tuple[int, ...]:
        """The axes that these terms change with."""
        tables = (number for t in terms if isinstance(t, Varying) for number in t.tables)
        return tuple(sorted({axis for number in tables for axis in self._tables[number].axes}))

    def tabulate(self, *terms: Term) -> list[Array] | None:
        """Arrays that broadcast against each other, with one dimension for each of `axes`."""
        axes = self.axes(*terms)
        if None in terms or math.prod(len(self.sizes[axis]) for axis in axes) > LARGEST_TABLE:
            return None
        return [self._array(term, axes) for term in terms]

    def apply(self, function: Callable[..., Any], *terms: Term) -> Term:
        """`function` works on NumPy arrays, element by element."""
        if (arrays := self.tabulate(*terms)) is None:
            return None
        with np.errstate(all="ignore"):
            return self._term(self.axes(*terms), np.asarray(function(*arrays)))

    def bounds(self, term: Term) -> tuple[float, float] | None:
        """No value of the term is outside these."""
        if not isinstance(term, Varying):
            return None if term is None else (term, term)
        ends = [term.scale]
        for array in (self._tables[number].array for number in term.tables):
            products = [end * x.item() for end in ends for x in (array.min(), array.max())]
            ends = [min(products), max(products)]
        return ends[0], ends[1]

    def product(self, terms: Iterable[Term]) -> Term:
        """Of integers."""
        scale, by_axes = 1, dict[tuple[int, ...], int]()
        pending = list(terms)
        while pending:
            term = pending.pop()
            if not isinstance(term, Varying):
                if term is None:
                    return None
                scale *= int(term)
                continue
            scale *= term.scale
            for number in term.tables:
                axes = self._tables[number].axes
                if axes in by_axes:
                    pair = (Varying(1, (number,)), Varying(1, (by_axes.pop(axes),)))
                    pending.append(self.apply(np.multiply, *pair))
                else:
                    by_axes[axes] = number
        result = _varying(scale, by_axes.values())
        return result if max(map(abs, self.bounds(result) or (0,))) < _OVERFLOW else None

    def divide(self, dividend: Term, divisor: Term) -> tuple[Term, Term]:
        """The quotient of integers, rounded towards zero, and whether nothing was left over."""
        dividend, divisor = self._cancel(dividend, divisor)
        if divisor == 1:
            return dividend, True
        whole = self.apply(lambda a, b: np.fmod(a, b) == 0, dividend, divisor)
        return self.apply(lambda a, b: (a - np.fmod(a, b)) // b, dividend, divisor), whole

    def equal(self, first: Term, second: Term) -> Term:
        """Of integers."""
        if first == second:
            return None if first is None else True
        return self.apply(np.equal, *self._cancel(first, second))

    def choose(self, condition: Term, if_true: Term, if_false: Term) -> Term:
        if if_true == if_false:
            return if_true
        if isinstance(condition, int):
            return if_true if condition else if_false
        return self.apply(np.where, condition, if_true, if_false)

    def _cancel(self, first: Term, second: Term) -> tuple[Term, Term]:
        """Both without the positive factors that they share."""
        if first is None or second is None:
            return first, second
        a, b = (t if isinstance(t, Varying) else Varying(int(t), ()) for t in (first, second))
        shared = Counter(n for n in a.tables if n in b.tables and self._tables[n].array.min() > 0)
        common = math.gcd(a.scale, b.scale) or 1
        return (
            _varying(a.scale // common, (Counter(a.tables) - shared).elements()),
            _varying(b.scale // common, (Counter(b.tables) - shared).elements()),
        )

    def _array(self, term: Term, axes: tuple[int, ...]) -> Array:
        if not isinstance(term, Varying):
            return np.asarray(term)
        arrays = [
            table.array.reshape([len(self.sizes[a]) if a in table.axes else 1 for a in axes])
            for table in map(self._tables.__getitem__, term.tables)
        ]
        return reduce(np.multiply, arrays + [np.asarray(term.scale)] * (term.scale != 1))

    def _term(self, axes: tuple[int, ...], array: Array) -> Term:
        """The simplest form: without the axes that change nothing, and shared with its equals."""
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            return None
        for place in reversed(range(array.ndim)):
            first = array.take([0], place)
            if (array == first).all():
                array, axes = first.squeeze(place), axes[:place] + axes[place + 1 :]
        if not array.ndim:
            return array.item()  # type: ignore[no-any-return]
        scale = 1
        if array.dtype.kind in "iu":
            scale = int(np.gcd.reduce(array, axis=None))
            array = array.astype(np.int64) // scale
        key = (axes, array.dtype, hashlib.sha1(np.ascontiguousarray(array).data).digest())
        if key not in self._numbers:
            if self._entries + array.size > ALL_TABLES:
                return None
            self._entries += array.size
            self._numbers[key] = len(self._tables)
            self._tables.append(Table(axes, array))
        return Varying(scale, (self._numbers[key],))


def _varying(scale: int, tables: Iterable[int]) -> Term:
    numbers = tuple(sorted(tables))
    return Varying(scale, numbers) if scale and numbers else scale
