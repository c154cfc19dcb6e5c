"""Signs of life on stderr: a build can say nothing for many minutes."""

import sys
import time
from datetime import timedelta
from typing import TYPE_CHECKING

import stringzilla

from trt_triage.log.mangling import printable
from trt_triage.report import Evidence

if TYPE_CHECKING:
    from rich.live import Live

_FIRST_AFTER, _REDRAW, _LONGEST_GAP = 1.0, 0.2, 30.0
_TAIL = 400


class Tail:
    """How many lines there have been, and how the output ends."""

    def __init__(self) -> None:
        self.data, self.newlines = b"", 0

    def add(self, chunk: bytes) -> None:
        self.data = (self.data + chunk[-_TAIL:])[-_TAIL:]
        self.newlines += stringzilla.count(chunk, b"\n")

    def last_line(self) -> list[Evidence]:
        """Empty if nothing was printed."""
        tail = self.data.decode(errors="replace")
        text = tail.rstrip()
        number = self.newlines + 1 - tail[len(text) :].count("\n")
        return [Evidence(line=number, text=printable(text.splitlines()[-1]))] if text else []


class Progress:
    """One line that is redrawn on a terminal. Elsewhere, if `always`, lines ever further apart."""

    def __init__(self, tail: Tail, always: bool) -> None:
        self._tail, self._in_place = tail, sys.stderr.isatty()
        self._wanted = always or self._in_place
        self._start, self._due = time.monotonic(), _FIRST_AFTER
        self._line: Live | None = None

    def show(self) -> None:
        elapsed = time.monotonic() - self._start
        if not self._wanted or elapsed < self._due:
            return
        latest = "".join(line.text for line in self._tail.last_line())
        text = f"[{timedelta(seconds=int(elapsed))}, {self._tail.newlines} lines] {latest}"
        self._due = elapsed + (_REDRAW if self._in_place else min(elapsed, _LONGEST_GAP))
        if self._in_place:
            self._redraw(text)
        else:
            print(text, file=sys.stderr, flush=True)

    def clear(self) -> None:
        """Make way for other output."""
        if self._line:
            self._line.stop()
        self._line = None

    def _redraw(self, text: str) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        if self._line is None:
            console = Console(stderr=True)
            self._line = Live(console=console, transient=True, auto_refresh=False)
            self._line.start()
        self._line.update(Text(text, no_wrap=True, overflow="ellipsis"), refresh=True)
