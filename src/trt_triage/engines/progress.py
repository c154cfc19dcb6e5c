"""A status line on stderr, for work that turns out to be slow."""

import sys
import time
from threading import Event, Thread

FIRST_AFTER = 2.0
IN_PLACE_EVERY, APPENDED_EVERY = 0.25, 10.0
_WIDTH = 72


class Progress:
    """Call it with what is being done now. It stays silent during the first seconds."""

    def __init__(self) -> None:
        self._text = ""
        self._done = Event()
        self._thread = Thread(target=self._show, daemon=True)

    def __call__(self, text: str) -> None:
        self._text = text

    def __enter__(self) -> "Progress":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _show(self) -> None:
        start, pause, in_place = time.monotonic(), FIRST_AFTER, sys.stderr.isatty()
        while not self._done.wait(pause):
            from trt_triage.log.mangling import printable  # Loads pydantic, so not at the start.

            line = printable(f"[{time.monotonic() - start:.0f} s] {self._text}")
            sys.stderr.write(f"\r{line[:_WIDTH]:<{_WIDTH}}" if in_place else f"{line}\n")
            sys.stderr.flush()
            pause = IN_PLACE_EVERY if in_place else APPENDED_EVERY
        if in_place and pause != FIRST_AFTER:
            sys.stderr.write(f"\r{'':<{_WIDTH}}\r")
