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


class Driver(Record):
    version: str | None = None
    cuda: str | None = None
    """The newest CUDA that it supports."""
    gpus: list[Gpu] = Field(default_factory=list)
    problem: str | None = None
    """Why no GPU can be used."""


class Clash(Record):
    id: str
    detail: str
    fix: str


class Checkup(Record):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    engines: list[EngineState]
    driver: Driver
    clashes: list[Clash]
