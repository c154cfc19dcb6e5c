"""A log's text in chunks and lines, and where each line is in the file that the user gave."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import stringzilla

from trt_triage.report import Evidence

CHUNK = 1 << 19  # Small enough to stay in the processor's cache from reading to scanning.


class Chunk(NamedTuple):
    """UTF-8 text. A lone CR ends a line too, but only LF starts one with a new number."""

    data: bytes
    numbers: Sequence[int] = ()
    """For each line, the line of the file that it is from. Empty in a log where they agree."""
    streams: Sequence[str] = ()
    """For each line, the container or process that the file names for it."""
    cell: int | None = None
    member: str | None = None
    job: str = ""
    """Members of an archive that continue each other have the same."""
    warning: str | None = None
    """Why some of the file was not read."""


class Place(NamedTuple):
    line: int
    cell: int | None = None
    member: str | None = None
    job: str = ""
    stream: str = ""

    def cite(self, text: str) -> Evidence:
        return Evidence(line=self.line, text=text, cell=self.cell, member=self.member)


@dataclass(slots=True)
class Line:
    number: int
    """In the unwrapped text."""
    data: bytes
    row: int
    """Its position among the lines that were kept."""
    place: Place
    repeats: int = 1


class Places:
    """Maps the unwrapped text's line numbers back, for the chunks that are still being read."""

    def __init__(self) -> None:
        self._firsts: list[int] = []
        self._chunks: list[Chunk] = []
        self._next = 1

    def add(self, chunk: Chunk) -> None:
        if chunk.numbers:
            self._firsts.append(self._next)
            self._chunks.append(chunk._replace(data=b""))
            self._next += stringzilla.count(chunk.data, b"\n")

    def end_line(self) -> None:
        """Count a line break that was put between two chunks."""
        self._next += 1

    def at(self, number: int) -> Place:
        if not self._chunks:
            return Place(number)
        index = bisect_right(self._firsts, number) - 1
        chunk, offset = self._chunks[index], number - self._firsts[index]
        stream = chunk.streams[offset] if chunk.streams else ""
        return Place(chunk.numbers[offset], chunk.cell, chunk.member, chunk.job, stream)

    def forget_before(self, number: int) -> None:
        index = max(bisect_right(self._firsts, number) - 1, 0)
        del self._firsts[:index], self._chunks[:index]
