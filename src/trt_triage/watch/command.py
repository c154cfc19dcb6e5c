"""One run of the user's command, with both its streams copied to a new log file."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from threading import Thread
from typing import cast

import psutil

from trt_triage.errors import InputError
from trt_triage.log.mangling import printable
from trt_triage.processes import adopt_orphans, crashed, describe_exit, end_with_parent
from trt_triage.report import Evidence
from trt_triage.watch.logfile import LogFile
from trt_triage.watch.progress import TICK, progress

_CHUNK = 1 << 16
_TAIL = 400
_GRACE = 2.0
"""Seconds for a process to end by itself, or for output to drain."""
# A shell or a container runtime reports a child's signal as its own status, plus 128.
_RELAYED_SIGNALS = {132, 134, 135, 136, 137, 139, 143}


@dataclass(frozen=True)
class Ended:
    log: LogFile
    returncode: int
    last_line: list[Evidence]
    """Empty if the command printed nothing."""

    @property
    def status(self) -> int:
        """As a shell would give it."""
        return 128 - self.returncode if self.returncode < 0 else self.returncode


class _Copier(Thread):
    """Copies the output to the log, and remembers how it ends."""

    def __init__(self, output: BufferedReader, log: LogFile) -> None:
        super().__init__(daemon=True)
        self._output, self._log = output, log
        self.tail, self.newlines = b"", 0

    def run(self) -> None:
        # Unbuffered: if a daemon keeps the pipe open, a buffer's lock would be held at exit.
        while chunk := os.read(self._output.fileno(), _CHUNK):
            self.add(chunk)

    def add(self, chunk: bytes) -> None:
        self.tail = (self.tail + chunk)[-_TAIL:]
        self.newlines += chunk.count(b"\n")
        self._log.write(chunk)

    def last_line(self) -> list[Evidence]:
        tail = self.tail.decode(errors="replace")
        text = tail.rstrip()
        number = self.newlines + 1 - tail[len(text) :].count("\n")
        return [Evidence(line=number, text=printable(text.splitlines()[-1]))] if text else []

    def summary(self) -> str:
        return "".join(line.text for line in self.last_line())


def run_command(command: Sequence[str], path: Path | None = None) -> Ended:
    """Show progress on stderr until the command ends. Any exception ends all that it started."""
    log = LogFile(path)
    adopt_orphans()
    try:
        process = subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},  # Or a crash loses a script's last lines.
            preexec_fn=end_with_parent if sys.platform == "linux" else None,
        )
    except OSError as error:
        log.discard()
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from error
    copier = _Copier(cast(BufferedReader, process.stdout), log)
    try:
        copier.start()
        if log.path:
            print(f"Keeping the log in {log.path}", file=sys.stderr)
        _wait(process, copier)
    except BaseException:
        _end_descendants()
        copier.join(_GRACE)
        raise
    copier.join(_GRACE)
    _note_signal(copier, process.returncode)
    if log.problem:
        state = "is incomplete" if log.path else "could not be kept"
        print(f"The log {state}: {log.problem}", file=sys.stderr)
    return Ended(log, process.returncode, copier.last_line())


def _wait(process: subprocess.Popen[bytes], copier: _Copier) -> None:
    with progress() as show:
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(TICK)
            show(copier.newlines, copier.summary())


def _note_signal(copier: _Copier, returncode: int) -> None:
    """Add the line that a shell prints for a signal, which no pipe would have carried."""
    if returncode in _RELAYED_SIGNALS and sys.platform != "win32":
        returncode = 128 - returncode
    line = describe_exit(returncode).encode()
    if crashed(returncode) and line not in copier.tail:
        copier.add((b"" if copier.tail[-1:] in b"\n" else b"\n") + line + b"\n")


def _end_descendants() -> None:
    """Ask, then insist. A second Ctrl-C must not cut this short."""
    handlers = {n: signal.signal(n, signal.SIG_IGN) for n in (signal.SIGINT, signal.SIGTERM)}
    for end in (psutil.Process.terminate, psutil.Process.kill, psutil.Process.kill):
        descendants = psutil.Process().children(recursive=True)
        for process in descendants:
            with suppress(psutil.Error):
                end(process)
        psutil.wait_procs(descendants, _GRACE)
    for number, handler in handlers.items():
        signal.signal(number, handler)
