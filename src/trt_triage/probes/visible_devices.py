"""A CUDA_VISIBLE_DEVICES that hides every GPU."""

from collections.abc import Iterator
from dataclasses import dataclass

from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.question import Fact, Question


@dataclass(frozen=True)
class HiddenDevices(Fact):
    setting: str
    count: int


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    """CUDA stops reading the list at the first number that is no device's."""
    if (setting := machine.process.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        first, count = setting.partition(",")[0].strip(), len(machine.devices)
        if first[:1] in ("", "-") or (first.isdecimal() and 0 < count <= int(first)):
            yield HiddenDevices(setting, count)
