"""The process that a command really ran, behind any shell script or launcher."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread

import psutil

from trt_triage.engines.discover import read_text
from trt_triage.probes.machine.process import Process, is_python, like_this_one, program_name

_ELSEWHERE = re.compile(
    r"docker(?:-compose)?|podman|nerdctl|kubectl|ssh|adb|srun|sbatch|singularity|apptainer|enroot"
    r"|chroot|wsl|sudo|su"
)
"""What they run is on another machine, in another container, or another user's."""
_REPEATERS = re.compile(r"z?cat|head|tail|less|echo|printf|curl|wget|gh|journalctl|grep|sed|awk")
"""They print a log that something else made."""
_LAUNCHERS = re.compile(r"(?:ba|da|z)?sh|env|time(?:out)?|nice|nohup|stdbuf|tee|sleep|uvx?|make")
_PREFIXES = ("env", "time", "nice", "nohup")


class Descendants(Thread):
    """Notes each process below this one: often at first, and then ever more seldom."""

    def __init__(self, command: Sequence[str], python: Path | None) -> None:
        super().__init__(daemon=True)
        self._own = _without_prefixes(like_this_one(*command))
        self._python = str(python.absolute()) if python else None
        self._seen: dict[int, Process] = {}
        self._kills_before, self._over = _oom_kills(), Event()
        self._pid = 0

    def follow(self, pid: int) -> None:
        self._pid = pid
        self.start()

    def stop(self) -> None:
        self._over.set()

    def run(self) -> None:
        pause = 0.005
        with suppress(psutil.Error):
            root = psutil.Process(self._pid)
            while not self._over.wait(pause):
                for process in (root, *root.children(recursive=True)):
                    with suppress(psutil.Error, OSError):
                        if command := tuple(process.cmdline()):
                            # Another user's process tells only its command.
                            self._seen.setdefault(process.pid, Process(command, "", {}))
                            seen = Process(command, process.cwd(), process.environ())
                            self._seen[process.pid] = seen
                pause = min(pause * 1.3, 2.0)

    def locate(self, log: str) -> Process | None:
        own, seen = self._own, list(dict(self._seen).values())
        words = re.split(r"[\s;|&()]+", " ".join(own.command))
        names = [*map(program_name, words if _LAUNCHERS.fullmatch(own.name) else [own.name])]
        if any(map(_ELSEWHERE.fullmatch, [*names, *(process.name for process in seen)])):
            return None
        found = _likeliest([process for process in seen if process.folder], log)
        if not found and any(map(_REPEATERS.fullmatch, names)):
            return None
        if found and found.command != own.command and not _is_known(own):
            own = found
        now, before = _oom_kills(), self._kills_before
        kills = None if now is None or before is None else now - before
        return own._replace(python=None if is_python(own.name) else self._python, oom_kills=kills)


def _is_known(process: Process) -> bool:
    return process.name == "trtexec" or is_python(process.name)


def _likeliest(seen: list[Process], log: str) -> Process | None:
    """The last trtexec or Python, above all one whose script the log names; or another program."""
    programs = [
        p for p in seen if not (_LAUNCHERS.fullmatch(p.name) or _REPEATERS.fullmatch(p.name))
    ]
    likely = [p for p in programs if _is_known(p)] or [p for p in programs if p.command[0] in log]
    in_log = [p for p in likely if any(w.endswith(".py") and w in log for w in p.command)]
    return (in_log or likely)[-1] if likely else None


def _without_prefixes(process: Process) -> Process:
    """`env A=1 python` may end before it is seen, so the simple cases are read from the words."""
    words, environ = list(process.command), dict(process.environ)
    while len(words) > 1 and words[1][:1] != "-":
        if setting := re.fullmatch(r"(\w+)=(.*)", words[0], re.DOTALL):
            environ[setting[1]] = setting[2]
        elif program_name(words[0]) not in _PREFIXES:
            break
        del words[0]
    return process._replace(command=tuple(words), environ=environ)


def _oom_kills() -> int | None:
    found = re.search(r"(?m)^oom_kill (\d+)", read_text(Path("/proc/vmstat")))
    return int(found[1]) if found else None
