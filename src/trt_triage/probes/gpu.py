"""The GPU's compute capability, against a release, a precision or the GPU of an engine."""

from collections.abc import Iterator
from dataclasses import dataclass

from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.machine.nvidia import Device
from trt_triage.probes.question import Fact, Question
from trt_triage.versions import in_range, is_rtx

_FIRST_CAPABILITY = {"int8": "6.1", "bf16": "8.0", "fp8": "8.9", "fp4": "10.0"}


@dataclass(frozen=True)
class Gpus(Fact):
    devices: tuple[Device, ...]


@dataclass(frozen=True)
class GpuOutsideRelease(Fact):
    device: Device
    release: str
    releases: str
    """The range that supports it."""


@dataclass(frozen=True)
class GpuLacksPrecision(Fact):
    device: Device
    precision: str
    first: str


@dataclass(frozen=True)
class BuiltForOtherGpu(Fact):
    built: str
    devices: tuple[Device, ...]
    fitting: Device | None


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    devices = tuple(machine.devices)
    if not devices:
        return
    if built := question.text("built"):
        fitting = next((device for device in devices if device.capability == built), None)
        yield BuiltForOtherGpu(built, devices, fitting)
    elif len({device.capability for device in devices}) == 1:
        yield _judge(machine, question, devices[0]) or Gpus(devices)
    else:
        yield Gpus(devices)


def _judge(machine: Machine, question: Question, device: Device) -> Fact | None:
    precision = (question.text("kind") or "").lower()
    if first := _FIRST_CAPABILITY.get(precision):
        lacks = in_range(device.capability, f"<{first}")
        return GpuLacksPrecision(device, precision, first) if lacks else None
    release = question.environment.tensorrt or (machine.tensorrt and machine.tensorrt.version)
    gpu = question.kb.gpu(device.capability)
    if gpu and release and not is_rtx(release) and not in_range(release, gpu.versions):
        return GpuOutsideRelease(device, release, gpu.versions)
    return None
