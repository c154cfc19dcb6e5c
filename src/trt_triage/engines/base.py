"""What an engine is asked to do, and what it answers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar

from trt_triage.shapes import Profile, Shape
from trt_triage.stages import Stage
from trt_triage.versions import is_rtx, shorten

TIME_LIMIT = 20.0
START_LIMIT = 60.0
"""Seconds. A full TensorRT loads hundreds of megabytes of kernels before it answers."""
OLD_WORKSPACE = 1 << 30
"""For a job that names no workspace, before 8.4. Later releases allow the whole GPU by default."""


@dataclass(frozen=True)
class Job:
    model: bytes | Path
    """Serialized ONNX, or its file (which may have external data beside it)."""
    profile: Profile = field(default_factory=dict)
    """As in trtexec, the dynamic dimensions of an input that is left out become 1."""
    stage: Stage = "build"
    flags: tuple[str, ...] = ()
    """Switches by their trtexec names, without dashes: fp16, int8, stronglyTyped."""
    workspace: int | None = None
    """In bytes."""
    run_shapes: dict[str, Shape] = field(default_factory=dict)
    override_shapes: bool = True
    """False sends the profile just as given, as a script that forgot an input would."""
    time_limit: float = TIME_LIMIT
    options: tuple[str, ...] = ()
    """The user's own trtexec flags. Unlike `flags`, one that the engine lacks is left out."""


@dataclass(frozen=True)
class Run:
    status: Literal["ok", "failed", "crashed", "timeout", "unsupported"]
    """`unsupported`: this engine cannot do the job, so the run says nothing about the model."""
    log: str
    """All that TensorRT printed, in order and in a form that the log reader knows."""
    detail: str = ""
    """Why the run crashed, timed out or is unsupported, or failed without TensorRT's saying so."""
    left_out: dict[str, str] = field(default_factory=dict, hash=False)
    """The job's options that the engine did not apply, each with its error if it gave one."""


@dataclass(frozen=True)
class EngineInfo:
    name: Literal["tensorrt", "tensorrt-rtx"]
    version: str
    device: str
    """`cpu`, or the GPU's name."""

    @property
    def rtx(self) -> bool:
        return self.name == "tensorrt-rtx"

    def is_release(self, version: str) -> bool:
        return self.version.split(".")[:2] == [*version.split("."), "0"][:2]

    def needs_prediction(self, version: str) -> bool:
        """Whether only the knowledge base can answer for this release. It covers no RTX."""
        return not is_rtx(version) and not self.is_release(version)

    def __str__(self) -> str:
        product = "TensorRT-RTX" if self.rtx else "TensorRT"
        release = shorten(self.version, 3)
        return f"{product} {release} ({'CPU' if self.device == 'cpu' else self.device})"


@dataclass(frozen=True)
class EngineChoice:
    """The user's --python or --trtexec. With neither, the engine nearest the log is looked for."""

    python: Path | None = None
    trtexec: Path | None = None


class EngineUnavailable(Exception):
    """No engine could start. The message says why."""


_Self = TypeVar("_Self", bound="Engine")


class Engine(ABC):
    """A TensorRT in a child process. After a crash or a timeout, the next job gets a new one."""

    @property
    @abstractmethod
    def info(self) -> EngineInfo:
        """Wait for the engine to start. Raises EngineUnavailable if it cannot."""

    @property
    def skipped(self) -> list[str]:
        """Why engines that were preferred to this one could not start."""
        return []

    @abstractmethod
    def run(self, job: Job) -> Run:
        """Raises EngineUnavailable if the engine cannot start."""

    @abstractmethod
    def close(self) -> None:
        """End the child process. A later job starts a fresh one."""

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
