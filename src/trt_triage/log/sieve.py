"""Keep the few lines of a log that can matter, in bounded memory.

Both ends of the log are kept whole, less their routine info and verbose lines. In between, only
lines that hold a needle are kept, each with the lines that continue it.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import stringzilla

from trt_triage.log.needles import Needles

EDGE = 1 << 16
"""Bytes kept whole at each end."""
BUDGET = 1 << 20
"""Bytes kept from the middle. Past it, only needles that were not seen before keep their line."""
REACH = 1 << 12
"""Bytes kept on each side of a needle."""
COPIES = 3
"""Lines that differ only in their digits are kept this often, and counted after that."""
BANNER = "&&&& "

_ROUTINE = re.compile(rb"\[[VI]\] |\[TensorRT\] (?:VERBOSE|INFO):")
_NODE_INPUTS = b"] inputs: ["


@dataclass(slots=True)
class Line:
    number: int
    data: bytes
    repeats: int = 1


class Sieve:
    def __init__(self, needles: Needles) -> None:
        self.lines: list[Line] = []
        self.overflowed = False
        self._needles = needles
        self._number = 1
        self._kept_bytes = 0
        self._alike: dict[bytes, list[Line]] = {}
        self._needles_seen: set[str] = set()

    def feed(self, chunks: Iterable[bytes]) -> None:
        tail, at_start = b"", True
        for chunk in chunks:
            tail += chunk
            if at_start and len(tail) > 2 * EDGE:
                cut = _line_start(tail, EDGE)
                self._keep_edge(tail[:cut])
                tail, at_start = tail[cut:], False
            if len(tail) > 2 * EDGE:
                cut = _line_start(tail, len(tail) - EDGE)
                self._keep_hits(tail, cut)
                tail = tail[cut:]
        self._keep_edge(tail)

    def _keep_edge(self, block: bytes) -> None:
        hits = {block.rfind(b"\n", 0, end) + 1 for end, _ in self._needles.scan(block)}
        offset = 0
        for number, data in enumerate(block.split(b"\n"), self._number):
            if data and (offset in hits or not _ROUTINE.search(data) or _NODE_INPUTS in data):
                self.lines.append(Line(number, data))
            offset += len(data) + 1
        self._number += block.count(b"\n")

    def _keep_hits(self, block: bytes, limit: int) -> None:
        counted = done = 0
        for end, needle in self._needles.scan(block):
            if not done < end <= limit:
                continue
            start = _line_start(block, end - 1)
            done = _line_end(block, end, limit)
            data = block[start:done]
            if self._admit(data, needle):
                self._number += stringzilla.count(block[counted:start], b"\n")
                counted = start
                self._keep(data, self._number)
                done = self._keep_continuation(block, done, limit)
        self._number += stringzilla.count(memoryview(block)[counted:limit], b"\n")

    def _admit(self, data: bytes, needle: str) -> bool:
        alike = self._alike.get(_without_digits(data), [])
        if len(alike) >= COPIES and needle != BANNER:
            alike[-1].repeats += 1
            return False
        if self._kept_bytes > BUDGET and needle in self._needles_seen:
            self.overflowed = True
            return False
        self._needles_seen.add(needle)
        return True

    def _keep(self, data: bytes, number: int) -> None:
        self.lines.append(Line(number, data))
        self._alike.setdefault(_without_digits(data), []).append(self.lines[-1])
        self._kept_bytes += len(data)

    def _keep_continuation(self, block: bytes, done: int, limit: int) -> int:
        """Keep what follows a kept line, up to the next routine one. Returns where that ends."""
        number, stop = self._number, min(done + REACH, limit - 1)
        while done < stop and block[done] == ord("\n"):
            end = _line_end(block, done + 1, limit)
            if _ROUTINE.search(data := block[done + 1 : end]):
                break
            number, done = number + 1, end
            self._keep(data, number)
        return done


def _line_start(block: bytes, offset: int) -> int:
    floor = max(offset - REACH, 0)
    return block.rfind(b"\n", floor, offset) + 1 or floor


def _line_end(block: bytes, offset: int, limit: int) -> int:
    ceiling = min(offset + REACH, limit)
    end = block.find(b"\n", offset, ceiling)
    return ceiling if end < 0 else end


def _without_digits(data: bytes) -> bytes:
    return data.translate(None, b"0123456789")
