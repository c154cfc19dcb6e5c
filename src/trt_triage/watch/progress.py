"""Signs of life on stderr: a build can say nothing for many minutes."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.text import Text

TICK = 0.2
_FIRST_LINE, _LONGEST_GAP = 1.0, 30.0


@contextmanager
def progress() -> Iterator[Callable[[int, str], None]]:
    """One line that is redrawn on a terminal; elsewhere new lines, ever further apart."""
    start, due = time.monotonic(), _FIRST_LINE
    live = Live(console=Console(stderr=True), transient=True, auto_refresh=False)

    def show(lines: int, latest: str) -> None:
        nonlocal due
        elapsed = time.monotonic() - start
        text = f"[{timedelta(seconds=int(elapsed))}, {lines} lines] {latest}"
        if live.is_started:
            live.update(Text(text, no_wrap=True, overflow="ellipsis"), refresh=True)
        elif elapsed >= due:
            due = elapsed + min(elapsed, _LONGEST_GAP)
            print(text, file=sys.stderr, flush=True)

    if sys.stderr.isatty():
        live.start()
    try:
        yield show
    finally:
        live.stop()
