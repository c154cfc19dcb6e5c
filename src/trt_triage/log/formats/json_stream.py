"""Read JSON of any size a value at a time, with its lines, even if cut off or among text."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from trt_triage.errors import InputError
from trt_triage.log.lines import CHUNK

MAX_STRING = 1 << 28

_OPENING = re.compile(r'[ \t\x1e,]*(?:data: )?(?=(?:\[\s*){0,3}[\[{]\s*")')
_NEXT_OPENING = re.compile(f"\n(?={_OPENING.pattern})")
_UNDECIDED = re.compile(r"(?m)^[\s\[{]*\Z")
_GAP = re.compile(r"[\s,]*")
_BLANK_REST = re.compile(r"[ \t\r,]*\n?")
_AFTER_STRING = re.compile(r"\s*(:)?")
_SCALAR = re.compile(r"-?\d[\d.eE+-]*|true|false|null")
_DECODER = json.JSONDecoder()
_MAX_DEPTH = 100


class Item(NamedTuple):
    line: int
    path: tuple[str | int, ...]
    """The keys and indexes that lead to it."""
    value: Any
    """None for text that is not JSON."""
    source: str


class _Incomplete(Exception):
    pass


def read_items(
    texts: Iterator[str], whole: Callable[[Any], bool] | None = None
) -> Iterator[list[Item]]:
    """A batch for each piece of text: the strings, and the objects and arrays to take `whole`."""
    walker, waiting, size = _Walker(whole), [], 0
    for text in texts:
        waiting.append(text)
        size += len(text)
        # A string that spans many pieces is tried again only when its text has doubled.
        if len(walker.rest) < CHUNK or size >= len(walker.rest):
            yield walker.walk("".join(waiting), final=False)
            waiting, size = [], 0
        if len(walker.rest) + size > MAX_STRING:
            raise InputError(f"it holds a JSON string of more than {MAX_STRING >> 20} MiB")
    yield walker.walk("".join(waiting), final=True)


class _Walker:
    def __init__(self, whole: Callable[[Any], bool] | None) -> None:
        self.rest = ""
        self._whole, self._final = whole, False
        self._path: list[str | int] = []
        self._items: list[Item] = []
        self._line, self._counted = 1, 0

    def walk(self, more: str, final: bool) -> list[Item]:
        text, at = self.rest + more, 0
        self._items, self._counted, self._final = [], 0, final
        with suppress(_Incomplete):
            while at < len(text):
                at = self._inside(text, at) if self._path else self._outside(text, at)
        self._line += text.count("\n", self._counted, at)
        self.rest = text[at:]
        return self._items

    def _emit(self, text: str, start: int, end: int, value: Any) -> int:
        self._line += text.count("\n", self._counted, start)
        self._counted = start
        self._items.append(Item(self._line, tuple(self._path), value, text[start:end]))
        return end

    def _outside(self, text: str, at: int) -> int:
        if opening := _OPENING.match(text, at):
            return _end(_BLANK_REST, text, self._container(text, opening.end()))
        if (end := _end(_BLANK_REST, text, at)) > at and text[end - 1] == "\n":
            return end
        if following := _NEXT_OPENING.search(text, at):
            return self._emit(text, at, following.end(), None)
        end = len(text)
        if not self._final and text.rfind("\n", max(end - CHUNK, 0)) + 1 + CHUNK > end:
            undecided = _UNDECIDED.search(text, max(at, end - 100))
            end = undecided.start() if undecided else text.rfind("\n") + 1
        if end <= at:
            raise _Incomplete
        return self._emit(text, at, end, None)

    def _inside(self, text: str, at: int) -> int:
        start = _end(_GAP, text, at)
        first = text[start : start + 1]
        if first in "]}":
            del self._path[len(self._path) - len(first) :]
            return start + len(first)
        if first == '"':
            return self._string(text, start)
        if first in "[{" and len(self._path) < _MAX_DEPTH:
            return self._container(text, start)
        scalar = _SCALAR.match(text, start)
        if not self._final and (scalar.end() if scalar else start + len("false")) >= len(text):
            raise _Incomplete
        if not scalar:
            self._path.clear()
        return scalar.end() if scalar else start

    def _container(self, text: str, start: int) -> int:
        value = None
        if self._whole:
            try:
                value, end = _DECODER.raw_decode(text, start)
            except json.JSONDecodeError as error:
                if len(text) - start < CHUNK:
                    self._wait_if_cut(text, error.pos)
            except (ValueError, RecursionError):
                pass
        self._next_index()
        if self._whole and value is not None and self._whole(value):
            return self._emit(text, start, end, value)
        self._path.append(-1 if text[start] == "[" else "")
        return start + 1

    def _string(self, text: str, start: int) -> int:
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            self._wait_if_cut(text, error.pos)
            return self._broken_string(text, start)
        after = _AFTER_STRING.match(text, end)
        assert after
        if after[1]:
            self._path[-1] = value
            return after.end()
        if after.end() == len(text) and not self._final:
            raise _Incomplete
        self._next_index()
        return self._emit(text, start, end, value)

    def _broken_string(self, text: str, start: int) -> int:
        """It was cut off. What there is of it counts, and the next line starts afresh."""
        end = text.find("\n", start) + 1 or len(text)
        body = re.sub(r"(?<!\\)((?:\\\\)*)\\(?:u\w{0,3})?$", r"\1", text[start:end].rstrip())
        try:
            self._emit(text, start, end, json.loads(body + '"', strict=False))
        except ValueError:
            self._emit(text, start, end, None)
        self._path.clear()
        return end

    def _wait_if_cut(self, text: str, error_at: int) -> None:
        if not self._final and text.find("\n", error_at) < 0:
            raise _Incomplete

    def _next_index(self) -> None:
        if self._path and isinstance(index := self._path[-1], int):
            self._path[-1] = index + 1


def _end(pattern: re.Pattern[str], text: str, at: int) -> int:
    """Where a pattern that can match nothing ends."""
    found = pattern.match(text, at)
    return found.end() if found else at
