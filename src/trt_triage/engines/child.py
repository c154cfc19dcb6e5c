"""A child process whose stdout and stderr are read, as one stream, against a deadline."""

import os
import signal
import subprocess
import sys
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread

from trt_triage.engines.base import EngineUnavailable

_Process = subprocess.Popen[bytes]


class Child:
    """Ended by `kill`, or once nothing refers to it. `prepare` runs between fork and exec."""

    def __init__(self, command: Sequence[str], prepare: Callable[[], None] | None = None) -> None:
        self._output: SimpleQueue[bytes] = SimpleQueue()
        started: Future[_Process] = Future()
        arguments = (command, prepare, started, self._output)
        Thread(target=_supervise, args=arguments, daemon=True).start()
        self._process = started.result()
        self.kill = weakref.finalize(self, _kill, self._process)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def wait(self) -> int:
        return self._process.wait()

    def send(self, data: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # It has died, which `lines` will show.
            self._process.stdin.write(data)
            self._process.stdin.flush()

    def lines(self, time_limit: float) -> Iterator[str]:
        """The output until the process ends. Raises TimeoutError if that takes too long."""
        deadline = time.monotonic() + time_limit
        with suppress(Empty):
            while (left := deadline - time.monotonic()) > 0:
                line = self._output.get(timeout=left)
                if not line:
                    return
                yield line.decode(errors="replace").replace("\r\n", "\n")
        raise TimeoutError(f"no answer in {time_limit:g} s")


def _supervise(
    command: Sequence[str],
    prepare: Callable[[], None] | None,
    started: Future[_Process],
    output: SimpleQueue[bytes],
) -> None:
    # Linux ends a child with the thread that started it, so this thread does, and outlasts it.
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            preexec_fn=prepare,
        )
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        started.set_exception(EngineUnavailable(getattr(error, "strerror", None) or str(error)))
        return
    started.set_result(process)
    assert process.stdout
    with suppress(OSError), process:
        for line in process.stdout:
            output.put(line)
    process.wait()
    output.put(b"")


def _kill(process: _Process) -> None:
    if process.poll() is not None:
        return
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError):  # The whole group: the command may be a wrapper script.
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
