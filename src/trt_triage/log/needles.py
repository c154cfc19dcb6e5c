"""Find many literal strings in one pass."""

import threading
from collections.abc import Iterable, Iterator

import hyperscan

Hits = list[tuple[int, str]]


class Needles:
    def __init__(self, literals: Iterable[str], once: Iterable[str] = ()) -> None:
        """Of the literals in `once`, a scan gives only the first occurrence."""
        flags = dict.fromkeys(once, hyperscan.HS_FLAG_SINGLEMATCH) | dict.fromkeys(literals, 0)
        self._literals = list(flags)
        self._database = hyperscan.Database()
        self._database.compile(
            expressions=[literal.encode() for literal in self._literals],
            ids=list(range(len(self._literals))),
            flags=list(flags.values()),
            literal=True,
        )
        self._scratch_in_use = threading.Lock()

    def __iter__(self) -> Iterator[str]:
        return iter(self._literals)

    def scan(self, data: bytes) -> Hits:
        """Each occurrence as (offset just past it, literal), in order of offset."""
        found: Hits = []

        def record(index: int, _start: int, end: int, _flags: int, _context: object) -> None:
            found.append((end, self._literals[index]))

        with self._scratch_in_use:
            self._database.scan(data, match_event_handler=record)
        found.sort()
        return found
