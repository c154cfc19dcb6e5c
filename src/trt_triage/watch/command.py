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
from trt_triage.log.lines import CHUNK
from trt_triage.probes.machine.process import like_this_one
from trt_triage.processes import adopt_orphans, crashed, describe_exit, end_with_parent
from trt_triage.report import Evidence
from trt_triage.watch.descendants import Descendants
from trt_triage.watch.live import TICK, Watcher
from trt_triage.watch.logfile import LogFile
from trt_triage.watch.progress import Progress, Tail

_CHUNK = 1 << 16
_GRACE = 2.0
"""Seconds for a process to end by itself, or for output to drain."""
# A shell or a container runtime reports a child's signal as its own status, plus 128.
_RELAYED_SIGNALS = {132, 134, 135, 136, 137, 139, 143}


@dataclass(frozen=True)
class Ended:
    log: LogFile
    returncode: int | None
    """None if Ctrl-C ended it."""
    last_line: list[Evidence]
    """Empty if the command printed nothing."""

    @property
    def status(self) -> int:
        """As a shell would give it."""
        returncode = -signal.SIGINT if self.returncode is None else self.returncode
        return 128 - returncode if returncode < 0 else returncode


class _Copier(Thread):
    """Copies the output to the log, whatever the rest of this program is busy with."""

    def __init__(self, output: BufferedReader, log: LogFile) -> None:
        super().__init__(daemon=True)
        self._output, self.log, self.tail = output, log, Tail()

    def run(self) -> None:
        # Unbuffered: if a daemon keeps the pipe open, a buffer's lock would be held at exit.
        while chunk := os.read(self._output.fileno(), _CHUNK):
            self.add(chunk)

    def add(self, chunk: bytes) -> None:
        self.tail.add(chunk)
        self.log.write(chunk)


def run_command(
    command: Sequence[str], path: Path | None, watcher: Watcher, descendants: Descendants
) -> Ended:
    """Watch the command until it ends. Ctrl-C, or any exception, ends all that it started."""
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
        hint = _hint(command[0]) if isinstance(error, FileNotFoundError) else ""
        raise InputError(f"cannot run {command[0]}: {error.strerror}{hint}") from error
    copier, returncode = _Copier(cast(BufferedReader, process.stdout), log), None
    try:
        copier.start()
        descendants.follow(process.pid)
        if log.path:
            print(f"Keeping the log in {log.path}", file=sys.stderr)
        returncode = _wait(process, copier, watcher)
    except BaseException as error:
        log.stop_reading()  # What the command says on being stopped is no failure of its own.
        _end_descendants()
        if not isinstance(error, KeyboardInterrupt):
            raise
    finally:
        descendants.stop()
        copier.join(_GRACE)
    if returncode is not None:
        _note_signal(copier, returncode)
    if log.problem:
        state = "is incomplete" if log.path else "could not be kept"
        print(f"The log {state}: {log.problem}", file=sys.stderr)
    return Ended(log, returncode, copier.tail.last_line())


def _hint(program: str) -> str:
    """No installer puts trtexec on PATH."""
    from trt_triage.probes.machine.machine import Machine
    from trt_triage.probes.toolkit_file import find

    is_name = Path(program).name == program
    found = find(Machine(like_this_one()), program, "program") if is_name else None
    return f". It is in {found}, which is not on PATH" if found else ""


def _wait(process: subprocess.Popen[bytes], copier: _Copier, watcher: Watcher) -> int:
    progress, offset = Progress(copier.tail, always=True), 0

    def has_ended(within: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            process.wait(within)
        return process.returncode is not None

    def read(timeout: float) -> bytes | None:
        nonlocal offset
        if has_ended(0 if copier.log.size - offset >= CHUNK else timeout):
            return None
        piece = copier.log.read(offset)
        offset += len(piece)
        return piece

    try:
        # No trouble with a report is worth a long build. It is met again, and told, at the end.
        with suppress(Exception):
            if watcher.live:
                watcher.follow(read, progress)
        while not has_ended(TICK):
            progress.show()
    finally:
        progress.clear()
    return process.returncode


def _note_signal(copier: _Copier, returncode: int) -> None:
    """Add the line that a shell prints for a signal, which no pipe would have carried."""
    if returncode in _RELAYED_SIGNALS and sys.platform != "win32":
        returncode = 128 - returncode
    line, tail = describe_exit(returncode).encode(), copier.tail.data
    if crashed(returncode) and line not in tail:
        copier.add((b"" if tail[-1:] in b"\n" else b"\n") + line + b"\n")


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
