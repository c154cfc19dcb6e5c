"""Keep the few lines of a log that can matter, in bounded memory.

Both ends of the log are kept whole, less their routine info and verbose lines. In between, only
lines that hold a needle are kept, each with the lines that continue it.

A lone CR ends a line too, but only LF is counted, so that line numbers are those of `grep -n`.
"""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import stringzilla

from trt_triage.log.needles import Hits, Needles

EDGE = 1 << 16
"""Bytes kept whole at each end."""
BUDGET = 1 << 20
"""Bytes kept from the middle. Past it, only needles that were not seen before keep their line."""
REACH = 1 << 12
"""Bytes kept on each side of a needle."""
COPIES = 3
"""Lines that differ only in their digits are kept this often, and counted after that."""
BANNER = "&&&& "
BANNER_BUDGET = 1 << 23
"""Banners are kept until this much is, since a run that lost one would seem unfinished."""
VALUE = 12
"""Bytes after a needle in which its value lies."""

_ROUTINE = re.compile(rb"\[[VI]\] |\[TensorRT\] (?:VERBOSE|INFO):")
_NODE_INPUTS = b"] inputs: ["
_BLOCKS_WITHOUT_THREAD = 4
_BLOCKS_AHEAD = 32  # With fewer, the reader and the scanners wait for each other.
_SCANNERS = 2  # Scanning takes twice as long as reading.


class _Block(NamedTuple):
    data: bytes
    at_edge: bool


@dataclass(slots=True)
class Line:
    number: int
    data: bytes
    row: int
    """Its place among the lines that were kept."""
    repeats: int = 1


class LineFilter:
    def __init__(self, needles: Needles, valued: Collection[str]) -> None:
        """After a `valued` needle comes a number that tells lines apart, such as a status."""
        self.lines: list[Line] = []
        self.overflowed = False
        self._needles = needles
        self._valued = valued
        self._number = 1
        self._kept_bytes = 0
        self._alike: dict[bytes, list[Line]] = {}
        self._needles_seen: set[str] = set()

    def feed(self, chunks: Iterable[bytes]) -> None:
        for block, hits in _scanned(_blocks(chunks), self._needles):
            (self._keep_edge if block.at_edge else self._keep_hits)(block.data, hits)

    def _keep_edge(self, block: bytes, hits: Hits) -> None:
        ends = [end for end, _ in hits]
        offset = passed = 0
        for piece in block.splitlines(keepends=True):
            offset += len(piece)
            earlier, passed = passed, bisect_right(ends, offset, passed)
            data = piece.rstrip(b"\r\n")
            if data and (passed > earlier or not _ROUTINE.search(data) or _NODE_INPUTS in data):
                self.lines.append(Line(self._number, data, len(self.lines)))
            self._number += piece.endswith(b"\n")

    def _keep_hits(self, block: bytes, hits: Hits) -> None:
        counted = done = 0
        if self.lines and self.lines[-1].number >= self._number - 1 and self._kept_bytes < BUDGET:
            done = self._keep_continuation(block, 0, self._number, at_start=True)
        view = memoryview(block)
        for end, needle in hits:
            if end <= done:
                continue
            start, done = _line_start(block, end - 1), _line_end(block, end)
            data = block[start:done]
            kind = _without_digits(data)
            if needle in self._valued:
                kind += block[end : min(end + VALUE, done)]
            if self._admit(kind, needle):
                self._number += stringzilla.count(view[counted:start], b"\n")
                counted = start
                self._keep(data, self._number, kind)
                done = self._keep_continuation(block, done, self._number)
        self._number += stringzilla.count(view[counted:], b"\n")

    def _admit(self, kind: bytes, needle: str) -> bool:
        if needle == BANNER and self._kept_bytes < BANNER_BUDGET:
            return True
        alike = self._alike.get(kind, [])
        if len(alike) >= COPIES and needle != BANNER:
            alike[-1].repeats += 1
            return False
        if self._kept_bytes > BUDGET and needle in self._needles_seen:
            self.overflowed = True
            return False
        self._needles_seen.add(needle)
        return True

    def _keep(self, data: bytes, number: int, kind: bytes) -> None:
        self.lines.append(Line(number, data, len(self.lines)))
        self._alike.setdefault(kind, []).append(self.lines[-1])
        self._kept_bytes += len(data)

    def _keep_continuation(
        self, block: bytes, done: int, number: int, at_start: bool = False
    ) -> int:
        """Keep the lines after offset `done`, up to a routine one. Returns where they end."""
        stop = min(done + REACH, len(block) - 1)
        while done < stop and (at_start or block[done] in b"\r\n"):
            start = done if at_start else done + 1
            number += not at_start and block[done] == ord("\n")
            end = _line_end(block, start)
            if _ROUTINE.search(data := block[start:end]):
                break
            if data:
                self._keep(data, number, _without_digits(data))
            done, at_start = end, False
        return done


def _blocks(chunks: Iterable[bytes]) -> Iterator[_Block]:
    """The start of the log, its middle in pieces, and its end."""
    held, at_start = b"", True
    for lines in _whole_lines(chunks):
        if len(lines) < EDGE:
            held += lines  # Only the last piece is short.
            continue
        if held:
            yield _Block(held, at_edge=False)
        cut = _line_start(lines, EDGE) if at_start else 0
        if at_start:
            yield _Block(lines[:cut], at_edge=True)
        held, at_start = lines[cut:], False
    cut = _line_start(held, len(held) - EDGE) if len(held) > EDGE else 0
    yield from (_Block(held[:cut], at_edge=False), _Block(held[cut:], at_edge=True))


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Pieces of at least EDGE bytes, but for the last, that end where a line does."""
    rest = b""
    for chunk in chunks:
        if len(chunk) < 2 * EDGE:
            chunk, rest = rest + chunk, b""
        if len(chunk) < 2 * EDGE:
            rest = chunk
            continue
        cut = _line_start(chunk, len(chunk))
        yield b"".join((rest, memoryview(chunk)[:cut]))
        rest = chunk[cut:]
    yield rest


def _scanned(blocks: Iterator[_Block], needles: Needles) -> Iterator[tuple[_Block, Hits]]:
    """Past the size of a usual log, threads scan the blocks while this one reads on."""
    for block in islice(blocks, _BLOCKS_WITHOUT_THREAD):
        yield block, needles.scan(block.data)
    if (first := next(blocks, None)) is None:
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_SCANNERS) as scanner:
        scans = ((b, scanner.submit(needles.scan, b.data)) for b in chain([first], blocks))
        queue = deque(islice(scans, _BLOCKS_AHEAD))
        while queue:
            queue.extend(islice(scans, 1))
            block, hits = queue.popleft()
            yield block, hits.result()


def _line_start(block: bytes, offset: int) -> int:
    floor = max(offset - REACH, 0)
    start = block.rfind(b"\n", floor, offset) + 1 or floor
    return block.rfind(b"\r", start, offset) + 1 or start


def _line_end(block: bytes, offset: int) -> int:
    ceiling = min(offset + REACH, len(block))
    end = block.find(b"\n", offset, ceiling)
    end = ceiling if end < 0 else end
    early = block.find(b"\r", offset, end)
    return end if early < 0 else early


def _without_digits(data: bytes) -> bytes:
    return data.translate(None, b"0123456789")
