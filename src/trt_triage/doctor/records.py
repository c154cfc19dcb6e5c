"""What `doctor` reports."""

from typing import Literal

from pydantic import Field

from trt_triage.report import Record


class EngineState(Record):
    kind: Literal["python", "trtexec", "embedded"]
    path: str
    name: Literal["tensorrt", "tensorrt-rtx"]
    version: str | None = None
    device: str | None = None
    problem: str | None = None
    """Why it cannot start."""
    chosen: bool = False


class Gpu(Record):
    name: str
    compute_capability: str
    memory_mib: int
    free_mib: int | None = None


class Driver(Record):
    version: str | None = None
    jetpack: str | None = None
    cuda: str | None = None
    """The newest CUDA that it supports."""
    gpus: list[Gpu] = Field(default_factory=list)
    problem: str | None = None
    """Why no GPU can be used."""


class Clash(Record):
    id: str
    detail: str
    fix: str
    command: str = ""
    """What does the fix on this machine, where that is known."""


class Host(Record):
    memory_mib: int
    available_mib: int
    disk_free_mib: int
    """On the disk of the current folder."""


class Checkup(Record):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    engines: list[EngineState]
    driver: Driver
    host: Host | None = None
    clashes: list[Clash]
