"""Packages that were compiled for another PyTorch than the one installed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from packaging.requirements import Requirement

from trt_triage.probes.machine.interpreter import Wheel
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.question import Fact, Question

_COMPILED = ("torch-tensorrt", "torchvision", "tensorrt-llm")


@dataclass(frozen=True)
class OtherTorch(Fact):
    wheel: Wheel
    wants: str
    torch: Wheel


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    """With a log, only the packages that it names."""
    torch = machine.wheels.get("torch")
    named = (name for name in _COMPILED if not machine.log or name.replace("-", "_") in machine.log)
    for wheel in filter(None, map(machine.wheels.get, named)):
        for line in wheel.requirements:
            with suppress(ValueError):
                wanted = Requirement(line)
                if not (torch and wanted.name == "torch") or wanted.marker:
                    continue
                if not wanted.specifier.contains(torch.version, prereleases=True):
                    yield OtherTorch(wheel, str(wanted.specifier), torch)
