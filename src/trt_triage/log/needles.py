"""Find many literal strings in one pass."""

import platform
import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property

import hyperscan

Hits = list[tuple[int, str]]


class Needles:
    def __init__(
        self, literals: Iterable[str], once: Iterable[str], compiled: Mapping[str, bytes]
    ) -> None:
        """Of the literals in `once`, a scan gives only the first occurrence.

        `compiled` holds earlier results of `serialize`, by `key`. One that fits saves compiling.
        """
        flags = dict.fromkeys(once, hyperscan.HS_FLAG_SINGLEMATCH) | dict.fromkeys(literals, 0)
        self._literals = list(flags)
        content = zlib.crc32(repr(flags).encode())
        self.key = f"{platform.machine()}-{content}"
        self._database = _load(compiled.get(self.key)) or _compile(flags)
        self._thread = threading.local()

    def __iter__(self) -> Iterator[str]:
        return iter(self._literals)

    @cached_property
    def text(self) -> str:
        """All of them, one to a line."""
        return "\n".join(self._literals)

    def serialize(self) -> bytes:
        return bytes(hyperscan.dumpb(self._database))

    def scan(self, data: bytes, limit: int | None = None) -> Hits:
        """Each occurrence as (offset just past it, literal), in order of offset, up to `limit`."""
        found: Hits = []

        def record(index: int, _start: int, end: int, _flags: int, _context: object) -> bool:
            found.append((end, self._literals[index]))
            return len(found) == limit

        if not hasattr(self._thread, "scratch"):  # Threads can scan at once, each with its own.
            self._thread.scratch = hyperscan.Scratch(self._database)
        with suppress(hyperscan.ScanTerminated):
            self._database.scan(data, match_event_handler=record, scratch=self._thread.scratch)
        found.sort()
        return found


def _load(serialized: bytes | None) -> hyperscan.Database | None:
    if serialized is None:
        return None
    try:
        database = hyperscan.loadb(serialized, hyperscan.HS_MODE_BLOCK)
        database.scratch = hyperscan.Scratch(database)
    except hyperscan.error:  # It is from another release, or for other processor features.
        return None
    return database


def _compile(flags: Mapping[str, int]) -> hyperscan.Database:
    database = hyperscan.Database()
    database.compile(
        expressions=[literal.encode() for literal in flags],
        ids=list(range(len(flags))),
        flags=list(flags.values()),
        literal=True,
    )
    return database
