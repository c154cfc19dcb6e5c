"""The GPU's memory, and how much of it other processes hold."""

from collections.abc import Iterator
from dataclasses import dataclass

from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.machine.nvidia import Device
from trt_triage.probes.question import Fact, Question


@dataclass(frozen=True)
class GpuMemory(Fact):
    device: Device
    requested: int | None
    freer: Device | None
    """Another GPU, with at least twice as much free."""


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    first = machine.process.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    requested = question.text("requested", "bytes") or ""
    for device in machine.devices:
        if device.index == first:
            best = max(machine.devices, key=lambda other: other.free)
            freer = best if best.free > 2 * device.free else None
            yield GpuMemory(device, int(requested) if requested.isdecimal() else None, freer)
