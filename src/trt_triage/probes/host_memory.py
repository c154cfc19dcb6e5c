"""The machine's memory and swap, and a container's limit."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from trt_triage.engines.discover import read_text
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.question import Fact, Question

_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class HostMemory(Fact):
    total: int
    available: int
    swap: int
    limit: int | None
    """A container's, where it is below `total`."""


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    yield read_memory()


def read_memory() -> HostMemory:
    memory, limits = psutil.virtual_memory(), (read_text(Path(file)).strip() for file in _LIMITS)
    limit = next((int(n) for n in limits if n.isdecimal() and int(n) < memory.total), None)
    return HostMemory(memory.total, memory.available, psutil.swap_memory().total, limit)
