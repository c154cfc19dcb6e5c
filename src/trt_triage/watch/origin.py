"""Which process on this machine made a log, if any did. A log from elsewhere must get none."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from trt_triage.probes.machine.process import Locate, Process, is_python, like_this_one

_MAX_SIBLINGS = 64


def here(python: "os.PathLike[str] | None") -> Locate:
    """For `--here`: the pipe's writer if it was seen, or else a process like this one."""
    writer, named = pipe_writer(), os.path.abspath(python) if python else None

    def locate(log: str) -> Process:
        known = writer and _made(*writer, log)
        return (writer[0] if writer and known else like_this_one())._replace(python=named)

    return locate


def from_pipe(log: str) -> Process | None:
    """Only a writer that plainly made the log itself, and did not fetch or copy it."""
    writer = pipe_writer()
    return writer[0] if writer and _made(*writer, log) else None


def _made(process: Process, has_tensorrt: bool, log: str) -> bool:
    if has_tensorrt or (process.name == "trtexec" and " ".join(process.command) in log):
        return True
    if not is_python(process.name):
        return False
    script = next((word for word in process.command[1:] if word[:1] != "-"), "")
    frames = {script, os.path.join(process.folder, script)}
    return any(f'File "{frame}", line' in log for frame in frames)


@cache
def pipe_writer() -> tuple[Process, bool] | None:
    """What writes to standard input, past any `tee`, and whether it has TensorRT loaded.

    It may soon be gone, so this is first called before anything slow is imported.
    """
    with suppress(OSError, StopIteration):
        pipe = os.readlink("/proc/self/fd/0") if sys.platform == "linux" else ""
        for _ in range(3):
            if not pipe.startswith("pipe:"):
                return None
            proc = next(proc for proc in _siblings() if _link(f"{proc}/fd/1") == pipe)
            command = tuple(_read(f"{proc}/cmdline").split("\0")[:-1])
            variables = (entry.partition("=") for entry in _read(f"{proc}/environ").split("\0"))
            process = Process(command, _link(f"{proc}/cwd"), {k: v for k, _, v in variables if k})
            if process.name != "tee":
                loaded = re.search(r"/lib(?:nvinfer|tensorrt_rtx)", _read(f"{proc}/maps"))
                return (process, bool(loaded)) if process.folder else None
            pipe = _link(f"{proc}/fd/0")
    return None


def _siblings() -> Iterator[str]:
    parent = os.getppid()
    children = _read(f"/proc/{parent}/task/{parent}/children").split()
    return (f"/proc/{child}" for child in children[-_MAX_SIBLINGS:])


def _link(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""


def _read(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read())
