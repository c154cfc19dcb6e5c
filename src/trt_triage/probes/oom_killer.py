"""Whether the kernel killed a process for memory while the command ran."""

from collections.abc import Iterator
from dataclasses import dataclass

from trt_triage.probes.host_memory import HostMemory, read_memory
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.question import Fact, Question


@dataclass(frozen=True)
class OomKills(Fact):
    count: int
    memory: HostMemory


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    if machine.process.oom_kills is not None:
        yield OomKills(machine.process.oom_kills, read_memory())
