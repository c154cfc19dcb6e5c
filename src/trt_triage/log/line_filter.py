"""Keep the few lines of a log that can matter, in bounded memory.

Both ends of the log are kept whole, less their routine info and verbose lines. In between, only
lines that hold a needle are kept, each with the lines that continue it.

A lone CR ends a line too, but only LF is counted, so that line numbers are those of `grep -n`.
"""

import re
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import stringzilla

from trt_triage.log import repeats
from trt_triage.log.lines import Line, Places
from trt_triage.log.needles import Hits, Needles
from trt_triage.log.speakers import tag_of

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

EDGE = 1 << 16
"""Bytes kept whole at each end."""
BUDGET = 1 << 20
"""Bytes kept from the middle. Past it, only needles that were not seen before keep their line."""
REACH = 1 << 12
"""Bytes kept on each side of a needle, and of the lines that continue its line."""
SHARED_REACH = 1 << 15
"""How far among other processes' lines a line can be continued."""
COPIES = 3
"""Lines that differ only in their numbers are kept this often for each process, then counted."""
FLOOD = 500
"""After this many repeats of a line, it no longer matters which process repeats it."""
BANNER = "&&&& "
BANNER_BUDGET = 1 << 23
"""Banners are kept until this much is, since a run that lost one would seem unfinished."""
VALUE = 12
"""Bytes after a needle in which its value lies."""

_ROUTINE = re.compile(rb"(?P<verbose>\[V\] |\[TensorRT\] VERBOSE:)|\[I\] |\[TensorRT\] INFO:")
_NODE_INPUTS = b"] inputs: ["
_BYTES_WITHOUT_THREAD = 1 << 21
_BLOCKS_AHEAD = 32  # With fewer, the reader and the scanners wait for each other.
_SCANNERS = 2  # Scanning takes twice as long as reading.
_MANY_HITS = 200  # In one block. Fewer cost less than blanking would.
_REPEATS_BEFORE_BLANKING = 20_000  # Counting these takes as long as loading numpy.
_MAX_FLOODS = 64
_NO_VALUE = slice(0)


class _Scan(NamedTuple):
    block: bytes
    """With the lines of known floods blanked."""
    hits: Hits | None
    """None if a thread gave up on so many."""
    blanked: list[tuple[repeats.Flood, int]]


@dataclass(slots=True)
class _Kind:
    """The lines that differ only in their numbers."""

    last: Line
    copies: Counter[str] = field(default_factory=Counter)
    repeats: int = 0


@dataclass(slots=True)
class _Continuation:
    room: int
    until: int
    """An offset in the whole log."""


class LineFilter:
    def __init__(
        self, needles: Needles, valued: Collection[str], progress: Collection[str], places: Places
    ) -> None:
        """After a `valued` needle comes a number that tells lines apart, such as a status.

        A line with a `progress` needle names the layer that TensorRT has reached.
        """
        self._progress = [needle.encode() for needle in progress]
        self.overflowed = False
        self._needles, self._valued, self._places = needles, valued, places
        self._lines: list[Line] = []
        self._held = b""
        """The latest text, which may turn out to be the end of the log."""
        self._dispatched = self._offset = self._kept_bytes = self._counted = 0
        self._number = 1
        self._scanners: ThreadPoolExecutor | None = None
        self._scans: deque[Future[_Scan]] = deque()
        self._kinds: dict[bytes, _Kind] = {}
        self._floods: dict[repeats.Shape, Line] = {}
        self._needles_seen: set[str] = set()
        self._open: dict[str, _Continuation] = {}

    def add(self, text: bytes) -> None:
        """Take text that ends where a line does."""
        if len(text) >= EDGE and self._dispatched:
            self._dispatch(self._held)
            self._held = text
        else:
            self._held += text
            self._release(above=3 * EDGE)

    def lines(self, rest: bytes) -> list[Line]:
        """What is kept if the log ends with `rest`. More can be added afterwards."""
        self._release(above=2 * EDGE)
        while self._scans:
            self._keep_middle(self._scans.popleft().result())
        return [*self._lines, *self._edge(self._held + rest)]

    def close(self) -> None:
        if self._scanners:
            self._scanners.shutdown(cancel_futures=True)

    def _release(self, above: int) -> None:
        """Pass on what cannot be the end of the log."""
        if len(self._held) <= above:
            return
        start, end = 0, line_start(self._held, len(self._held) - EDGE)
        if not self._dispatched:
            start = line_start(self._held, EDGE)
            self._keep_start(self._held[:start])
        self._dispatch(self._held[start:end])
        self._held = self._held[end:]

    def _keep_start(self, block: bytes) -> None:
        self._lines += self._edge(block)
        self._dispatched = self._offset = len(block)
        self._number += block.count(b"\n")
        for line in self._lines[-1:]:
            if line.number >= self._number - 1:
                self._open[""] = _Continuation(REACH, self._offset + REACH)

    def _edge(self, block: bytes) -> Iterator[Line]:
        for row, (number, data) in enumerate(self._telling(block), len(self._lines)):
            yield Line(number, data, row, self._places.at(number))

    def _telling(self, block: bytes) -> Iterator[tuple[int, bytes]]:
        """A stretch of verbose lines keeps the last that names a layer, and the line after it."""
        ends = [end for end, _ in self._needles.scan(block)]
        number, offset, passed = self._number, 0, 0
        layer: list[tuple[int, bytes]] = []
        in_stretch = False
        for piece in block.splitlines(keepends=True):
            offset += len(piece)
            earlier, passed = passed, bisect_right(ends, offset, passed)
            data = piece.rstrip(b"\r\n")
            routine = _ROUTINE.search(data)
            verbose = routine and routine["verbose"]
            if verbose and any(needle in data for needle in self._progress):
                layer, in_stretch = [(number, data)], True
            elif data and (
                passed > earlier
                or not routine
                or _NODE_INPUTS in data
                or (in_stretch and not verbose)
            ):
                yield from (*layer, (number, data))
                layer, in_stretch = [], in_stretch and bool(verbose)
            number += piece.endswith(b"\n")
        yield from layer

    def _dispatch(self, block: bytes) -> None:
        """Past the size of a usual log, threads scan the blocks while this one reads on."""
        self._dispatched += len(block)
        floods = list(self._floods.items())
        if self._dispatched <= _BYTES_WITHOUT_THREAD:
            self._keep_middle(self._scan(block, floods))
            return
        if self._scanners is None:
            from concurrent.futures import ThreadPoolExecutor

            self._scanners = ThreadPoolExecutor(_SCANNERS)
        self._scans.append(self._scanners.submit(self._scan, block, floods, _MANY_HITS))
        if len(self._scans) > _BLOCKS_AHEAD:
            self._keep_middle(self._scans.popleft().result())

    def _scan(
        self, block: bytes, floods: Sequence[repeats.Flood], limit: int | None = None
    ) -> _Scan:
        block, counts = repeats.blank(block, floods) if floods else (block, [])
        hits = self._needles.scan(block, limit)
        return _Scan(
            block, None if len(hits) == limit else hits, list(zip(floods, counts, strict=True))
        )

    def _keep_middle(self, scan: _Scan) -> None:
        for (shape, line), count in scan.blanked:
            line.repeats += count
            if not count:
                self._floods.pop(shape, None)
        if scan.hits is None:  # It may be a flood that was not known when the scan began.
            self._keep_middle(self._scan(scan.block, self._floods_besides(scan)))
            return
        self._keep_hits(scan.block, scan.hits)
        self._offset += len(scan.block)
        self._places.forget_before(self._number)

    def _floods_besides(self, scan: _Scan) -> list[repeats.Flood]:
        tried = {shape for (shape, _), _ in scan.blanked}
        return [(shape, line) for shape, line in self._floods.items() if shape not in tried]

    def _keep_hits(self, block: bytes, hits: Hits) -> None:
        """Go from hit to hit, but line by line while one that was kept can be continued."""
        view, ends = memoryview(block), [end for end, _ in hits]
        counted = start = 0
        while start < len(block):
            index = bisect_right(ends, start)
            if not self._open and index == len(hits):
                break
            if self._open:
                stop = _line_end(block, start)
                end = ends[index] if index < len(hits) and ends[index] <= stop else None
            else:
                end = ends[index]
            start = line_start(block, end - 1) if end else start
            stop = _line_end(block, end or start)
            data, needle = block[start:stop], hits[index][1] if end else None
            kind = repeats.kind_of(data)
            value = (
                slice(end - start, end - start + VALUE)
                if end and needle in self._valued
                else _NO_VALUE
            )
            kind += data[value]
            blank = not data.strip(b"\0")
            if not blank and (self._open or self._is_news(data, value, kind, needle, len(hits))):
                self._number += stringzilla.count(view[counted:start], b"\n")
                counted = start
                self._consider(data, kind, needle, self._offset + start)
            start = stop + (block[stop : stop + 1] in b"\r\n")
        self._number += stringzilla.count(view[counted:], b"\n")

    def _is_news(
        self, data: bytes, value: slice, kind: bytes, needle: str | None, hits: int
    ) -> bool:
        """False for what can be dropped, or counted, without asking who wrote it."""
        known = self._kinds.get(kind)
        if needle == BANNER or known is None or known.repeats < FLOOD:
            return known is not None or self._has_room(needle)
        self._count(known)
        worth_it = hits >= _MANY_HITS and self._counted > _REPEATS_BEFORE_BLANKING
        if worth_it and len(self._floods) < _MAX_FLOODS:
            self._floods.setdefault(repeats.shape_of(data, value), known.last)
        return False

    def _consider(self, data: bytes, kind: bytes, needle: str | None, offset: int) -> None:
        place = self._places.at(self._number)
        speaker = place.job + place.stream + tag_of(data.decode(errors="replace"))
        if not self._continues(data, speaker, offset):
            if needle is None or not self._admit(kind, needle, speaker):
                return
            self._open[speaker] = _Continuation(REACH, offset + SHARED_REACH)
        line = Line(self._number, data, len(self._lines), place)
        self._lines.append(line)
        self._kept_bytes += len(data)
        known = self._kinds.setdefault(kind, _Kind(line))
        known.last = line
        known.copies[speaker] += 1

    def _continues(self, data: bytes, speaker: str, offset: int) -> bool:
        """Lines go on up to a routine one. A line with no tag may be anyone's."""
        routine, continued = _ROUTINE.search(data), False
        for name, open_line in list(self._open.items()):
            own = name == speaker or not name or not speaker
            if offset > open_line.until or (own and (routine or open_line.room <= 0)):
                del self._open[name]
            elif own:
                open_line.room -= len(data) + 1
                continued = True
        return continued

    def _admit(self, kind: bytes, needle: str, speaker: str) -> bool:
        known = self._kinds.get(kind)
        if known and needle != BANNER:
            crowded = known.repeats >= FLOOD or self._kept_bytes > BUDGET // 2
            if (known.copies.total() if crowded else known.copies[speaker]) >= COPIES:
                self._count(known)
                return False
        admitted = self._has_room(needle)
        self._needles_seen.add(needle)
        return admitted

    def _has_room(self, needle: str | None) -> bool:
        budget = BANNER_BUDGET if needle == BANNER else BUDGET
        full = self._kept_bytes > budget and needle in self._needles_seen
        self.overflowed |= full
        return not full

    def _count(self, known: _Kind) -> None:
        known.repeats += 1
        known.last.repeats += 1
        self._counted += 1


def line_start(block: bytes, offset: int) -> int:
    floor = max(offset - REACH, 0)
    start = block.rfind(b"\n", floor, offset) + 1 or floor
    return block.rfind(b"\r", start, offset) + 1 or start


def _line_end(block: bytes, offset: int) -> int:
    ceiling = min(offset + REACH, len(block))
    end = block.find(b"\n", offset, ceiling)
    end = ceiling if end < 0 else end
    early = block.find(b"\r", offset, end)
    return end if early < 0 else early
