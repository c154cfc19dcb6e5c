"""The NVIDIA driver that the process would load: none, a stub, too old, or not the kernel's."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trt_triage.probes.machine import nvidia
from trt_triage.probes.machine.interpreter import Wheel
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.machine.providers import cuda_of
from trt_triage.probes.question import Fact, Question

LIBRARY = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"


@dataclass(frozen=True)
class NoDriver(Fact):
    has_gpu: bool | None
    in_container: bool


@dataclass(frozen=True)
class StubDriver(Fact):
    library: Path


@dataclass(frozen=True)
class OldDriver(Fact):
    version: str
    supported: int
    needed: int
    """Major versions of CUDA, as `supported` is."""
    wheels: tuple[Wheel, ...]


@dataclass(frozen=True)
class OtherKernelDriver(Fact):
    library: Path
    version: str
    kernel: str


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    library = machine.loader.find(LIBRARY)
    if not library:
        yield NoDriver(nvidia.has_gpu(), nvidia.in_container())
    elif "stubs" in (library.parent.name, library.resolve().parent.name):
        yield StubDriver(library)
    else:
        yield from _by_version(machine, library)


def _by_version(machine: Machine, library: Path) -> Iterator[Fact]:
    named = re.search(r"\.so\.(\d{3}\.[\d.]+)$", os.path.realpath(library))
    version = named[1] if named else next((device.driver for device in machine.devices), None)
    kernel = nvidia.kernel_driver()
    # A forward-compatibility package is meant to differ from the kernel's driver.
    if named and kernel and kernel != named[1] and "compat" not in library.resolve().parts:
        yield OtherKernelDriver(library, named[1], kernel)
    elif version and (old := too_old(machine, version, nvidia.newest_cuda(version))):
        yield old


def too_old(machine: Machine, version: str, supported: int | None) -> OldDriver | None:
    cudas = {wheel: int(parts["cuda"]) for wheel, parts in machine.tensorrt_wheels if parts["cuda"]}
    program = machine.loader.read(machine.program) if machine.program else None
    needed = max(cudas.values(), default=0) or cuda_of(program.needed if program else ())
    if not (needed and supported and needed > supported):
        return None
    return OldDriver(version, supported, needed, tuple(w for w in cudas if cudas[w] > supported))
