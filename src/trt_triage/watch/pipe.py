"""Read a pipe in a thread, so that its silence can be timed and its writer is not held up."""

import os
import signal
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition, Thread

from trt_triage.log.lines import CHUNK
from trt_triage.watch.progress import Tail

HELD = 1 << 24
"""How far the writer can get ahead, as it does while a failure is confirmed."""


class Pipe:
    def __init__(self, descriptor: int) -> None:
        """It keeps a copy of the descriptor, which the thread closes."""
        self.tail = Tail()
        self.interrupted = False
        self._pieces: deque[bytes] = deque()
        self._size, self._ended = 0, False
        self._error: OSError | None = None
        self._changed = Condition()
        Thread(target=self._fill, args=(os.dup(descriptor),), daemon=True).start()

    def read(self, timeout: float) -> bytes | None:
        """What came in that time, which may be nothing; None after the end."""
        with self._changed:
            self._changed.wait_for(lambda: self._size >= CHUNK or self._ended, timeout)
            if self._error:
                raise self._error
            if not self._pieces and (self._ended or self.interrupted):
                return None
            taken, size = [], 0
            while self._pieces and size < CHUNK:
                taken.append(self._pieces.popleft())
                size += len(taken[-1])
            self._size -= size
            self._changed.notify()
        data = b"".join(taken)
        self.tail.add(data)
        return data

    @contextmanager
    def ended_by_ctrl_c(self) -> Iterator[None]:
        """The first Ctrl-C ends the log where it is. A second one ends the program."""

        def interrupt(*_: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, usual)

        usual = signal.getsignal(signal.SIGINT)
        if usual != signal.SIG_IGN:  # As in a script's background job.
            signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)

    def _fill(self, descriptor: int) -> None:
        try:
            # Unbuffered: a buffer's lock would be held at exit.
            while (piece := os.read(descriptor, CHUNK)) and not self.interrupted:
                with self._changed:
                    self._changed.wait_for(lambda: self._size < HELD)
                    self._pieces.append(piece)
                    self._size += len(piece)
                    if self._size >= CHUNK:
                        self._changed.notify()
        except OSError as error:
            self._error = error
        os.close(descriptor)
        with self._changed:
            self._ended = True
            self._changed.notify()
