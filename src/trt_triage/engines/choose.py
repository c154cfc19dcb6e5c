"""Which engine to use, and which to use when that one cannot start."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from threading import Lock

from trt_triage import versions
from trt_triage.engines.base import Engine, EngineChoice, EngineInfo, EngineUnavailable, Job, Run
from trt_triage.engines.discover import Installation, find_installations
from trt_triage.errors import InputError


def open_engine(
    choice: EngineChoice = EngineChoice(), near: str | None = None, rtx: bool = False
) -> Engine:
    """Start the best engine for a log of version `near`, and return without waiting for it.

    `rtx` says that the log, and so `near`, is TensorRT-RTX's.
    """
    return FirstThatStarts(candidates(choice, near, rtx))


def candidates(choice: EngineChoice, near: str | None, rtx: bool = False) -> list[Installation]:
    """The engines to try, in order: those that the user named, then those that were found."""
    named = []
    if choice.python:
        named.append(Installation("python", _program(choice.python, "--python")))
    if choice.trtexec:
        named.append(Installation("trtexec", _program(choice.trtexec, "--trtexec")))
    taken = {(engine.kind, engine.path.parent.resolve()) for engine in named}
    found = [
        engine for engine in find_installations() if (engine.kind, engine.path.parent) not in taken
    ]
    return named + rank(found, near, rtx)


def _program(path: Path, option: str) -> Path:
    """Links are not resolved: a virtual environment's python is one."""
    if not path.is_file():
        problem = "is a folder, not a program" if path.is_dir() else "does not exist"
        raise InputError(f"{option}: {path} {problem}")
    return path.absolute()


def rank(found: Iterable[Installation], near: str | None, rtx: bool = False) -> list[Installation]:
    """The log's own product first, nearest release first; with no version, the newest."""
    target = _release(near)

    def key(engine: Installation) -> tuple[object, ...]:
        release = _release(engine.version)
        if engine.rtx != rtx:
            return (1, engine.kind != "embedded")
        # RTX has the parser of TensorRT 10 and later, so for such a log it is nearer than 8 or 9.
        outdated = not rtx and target and release and release[0] < 10 <= target[0]
        distance = _distance(release, target) if release else ()
        return (2 if outdated else 0, not release, distance, engine.kind == "trtexec")

    return sorted(found, key=key)


def _release(version: str | None) -> tuple[int, ...]:
    try:
        return (*versions.parse(version or "").release, 0, 0)[:3]
    except ValueError:
        return ()


def _distance(release: tuple[int, ...], target: tuple[int, ...]) -> tuple[int, ...]:
    """Compare where two releases first differ: for a log of 8.6, 8.5 is nearer than 10.6."""
    if not target:
        return tuple(-part for part in release)
    point, goal = (
        major * 10**6 + minor * 10**3 + patch for major, minor, patch in (release, target)
    )
    return (release[0] != target[0], release[:2] != target[:2], abs(point - goal))


class FirstThatStarts(Engine):
    """Settles on one engine for good, so that every run of a report is from the same TensorRT."""

    def __init__(self, installations: list[Installation]) -> None:
        self._untried = installations
        self._skipped: list[str] = []
        self._current = installations[0].open()
        self._settling = Lock()

    def _engine(self) -> Engine:
        with self._settling:
            return self._settle()

    def _settle(self) -> Engine:
        while self._untried:
            try:
                _ = self._current.info
                return self._current
            except EngineUnavailable as error:
                self._skipped.append(f"{self._untried.pop(0)} cannot start: {error}")
                if self._untried:
                    self._current = self._untried[0].open()
        raise EngineUnavailable("; ".join(self._skipped))

    @property
    def info(self) -> EngineInfo:
        return self._engine().info

    @property
    def skipped(self) -> list[str]:
        with suppress(EngineUnavailable):
            self._engine()
        return list(self._skipped)

    def run(self, job: Job) -> Run:
        return self._engine().run(job)

    def close(self) -> None:
        self._current.close()
