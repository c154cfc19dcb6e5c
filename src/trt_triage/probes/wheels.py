"""TensorRT's wheels that do not belong together: full, lean, dispatch and RTX."""

from collections.abc import Iterator
from dataclasses import dataclass

from trt_triage.probes.machine.interpreter import Wheel
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.question import Fact, Question
from trt_triage.versions import shorten


@dataclass(frozen=True)
class UnpairedBindings(Fact):
    bindings: Wheel
    libraries: Wheel | None
    """Of another release, if there are any."""
    lacks: tuple[str, ...] = ()

    @property
    def requirement(self) -> str:
        return f"{self.bindings.name.removesuffix('bindings')}libs=={self.bindings.version}"


@dataclass(frozen=True)
class MixedCuda(Fact):
    """The wheels for each CUDA install the same files."""

    wheels: tuple[Wheel, ...]
    keep: tuple[Wheel, ...]


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    mixed = list(_mixed(machine))
    yield from mixed or (pair for pair in unpaired(machine) if pair.libraries)


def unpaired(machine: Machine) -> Iterator[UnpairedBindings]:
    for wheel, parts in machine.tensorrt_wheels:
        if parts["part"] == "bindings":
            libraries = machine.wheels.get(wheel.name.removesuffix("bindings") + "libs")
            if not libraries or shorten(libraries.version, 3) != shorten(wheel.version, 3):
                yield UnpairedBindings(wheel, libraries)


def _mixed(machine: Machine) -> Iterator[MixedCuda]:
    wheels = machine.tensorrt_wheels
    for family in dict.fromkeys(parts["family"] for _, parts in wheels):
        own = {wheel: parts["cuda"] for wheel, parts in wheels if parts["family"] == family}
        if len(cudas := sorted(filter(None, set(own.values())))) > 1:
            # A driver runs any CUDA up to its own, so the oldest is the safest to keep.
            yield MixedCuda(tuple(own), tuple(wheel for wheel in own if own[wheel] == cudas[0]))
