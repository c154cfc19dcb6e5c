"""Every shared library that a binary lacks, where on this machine each is, and how to get it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from trt_triage.probes.machine.binaries import SHARED, Binary, is_tensorrt, stem_and_major
from trt_triage.probes.machine.contents import Contents, read_contents
from trt_triage.probes.machine.interpreter import Wheel
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.machine.providers import Provider, cuda_of, wheel_for
from trt_triage.probes.question import Fact, Question
from trt_triage.probes.wheels import UnpairedBindings, unpaired

DRIVER = ("libcuda.so.1", "libnvidia-ml.so.1", "nvcuda.dll")
MAX_BINARIES = 12
_OF_WHEELS = (
    *("tensorrt*/tensorrt*.so", "tensorrt*/tensorrt*.pyd"),
    *("onnxruntime/capi/*providers_tensorrt.*", "torch_tensorrt/lib/*torchtrt.*"),
)


@dataclass(frozen=True)
class Lack:
    name: str
    found: Path | None
    """A copy where the loader does not look."""
    other: Path | None
    """With no copy, the same library in another major version."""


@dataclass
class MissingLibraries(Fact):
    binary: Path | None
    """None where the program opens the library by name."""
    lacks: list[Lack]
    cuda: int
    """The major version that the libraries should be for."""
    install: list[Provider] = field(default_factory=list)
    aside: Path | None = None
    """Where to install them, if they would replace what another package needs."""
    folders: list[Path] = field(default_factory=list)
    """To put on the search path, once those are installed."""
    unprovided: list[str] = field(default_factory=list)
    """What is neither here nor in a wheel."""
    companion: list[str] = field(default_factory=list)
    """What the binary that is loaded next lacks besides. The cure covers it."""


@dataclass(frozen=True)
class LinkedToOtherRelease(Fact):
    """A binary of the user's own needs a TensorRT that is not here, and another one is."""

    binary: Path
    needs: str
    installed: Path


@dataclass(frozen=True)
class NotALibrary(Fact):
    contents: Contents


@dataclass(frozen=True)
class DamagedWheel(Fact):
    """A library that the wheel installed is gone, or is not what was installed."""

    wheel: Wheel
    file: Path


@dataclass(frozen=True)
class LibraryElsewhere(Fact):
    """The user's own library is in the project, though not where it was asked for."""

    asked: str
    found: Path


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    name = question.file_name("missing", "library")
    if question.environment.language == "python" and not machine.interpreter:
        return
    if name and (damaged := _damaged(machine, name)):
        yield damaged
        return
    for binary in suspects(machine):
        lacking = machine.loader.missing(binary, preloaded(binary))
        meant = binary.path.name == name or (not name and binary.path.name in machine.log)
        in_log = not name and any(each in machine.log for each in lacking)
        if name in lacking or in_log or (meant and lacking):
            yield from explain(machine, binary)
            return
    if name and SHARED.fullmatch(name):
        yield from _opened_by_name(machine, name, question.text("missing", "library") or name)


def _damaged(machine: Machine, name: str) -> DamagedWheel | None:
    for wheel in machine.wheels.values():
        for file in wheel.files if wheel.name.startswith(("tensorrt", "nvidia-c")) else ():
            if file.name == name and not machine.loader.read(file):
                return DamagedWheel(wheel, file)
    return None


def _opened_by_name(machine: Machine, name: str, asked: str) -> Iterator[Fact]:
    own = next((p for p in (*machine.named, *machine.nearby) if p.name == name), None)
    contents = read_contents(own) if own else None
    if own and contents and not machine.loader.read(own):
        yield NotALibrary(contents)
    elif own and contents and not is_tensorrt(name) and not wheel_for(name, 12):
        if asked == name or os.path.normpath(machine.folder / asked) != str(own):
            yield LibraryElsewhere(asked, own)
    elif asked == name and name not in DRIVER and not machine.loader.find(name):
        yield _plan(machine, None, {name: None}, _cuda(machine, [name]))


def of_wheels(machine: Machine) -> list[Path]:
    """The bindings and providers that Python loads to reach TensorRT."""
    return machine.in_sites(*_OF_WHEELS)


def suspects(machine: Machine) -> Iterator[Binary]:
    """Those that the command or the log names come first."""
    nearby = [path for path in machine.nearby if SHARED.fullmatch(path.name)]
    wheels = of_wheels(machine)
    paths = [
        *([machine.program] if machine.program and not machine.interpreter else []),
        *(path for path in machine.named if SHARED.fullmatch(path.name)),
        *(
            path
            for path in (*wheels, *nearby)
            if path.name in machine.log or machine.mentions(path.name)
        ),
        *(path for path in wheels if str(path.parent) in machine.log),
    ]
    return filter(None, map(machine.loader.read, list(dict.fromkeys(paths))[:MAX_BINARIES]))


def preloaded(binary: Binary) -> list[Path]:
    """TensorRT's bindings import their libs package, which loads all that it holds."""
    package = binary.path.parent
    paired = package.name.endswith("_bindings")
    return [package.with_name(package.name.removesuffix("bindings") + "libs")] * paired


def explain(machine: Machine, binary: Binary) -> Iterator[Fact]:
    """Nothing if it lacks nothing but the driver."""
    lacking = _lacking(machine, binary)
    absent = [name for name in lacking if is_tensorrt(name) and not _copy(machine, name)]
    if damaged := next(filter(None, (_damaged(machine, name) for name in lacking)), None):
        yield damaged
    elif pair := _unpaired_owner(machine, binary, lacking):
        yield pair
    elif absent and _is_own(machine, binary) and (other := _other_tensorrt(machine, absent[0])):
        yield LinkedToOtherRelease(binary.path, absent[0], other)
    elif lacking:
        # ONNX Runtime's TensorRT provider takes its memory from the CUDA provider.
        beside = binary.path.with_name(binary.path.name.replace("s_tensorrt.", "s_cuda."))
        second = machine.loader.read(beside) if beside != binary.path else None
        more = {k: v for k, v in _lacking(machine, second).items() if k not in lacking}
        plan = _plan(
            machine, binary.path, {**lacking, **more}, _cuda(machine, [*binary.needed, *lacking])
        )
        plan.lacks, plan.companion = plan.lacks[: len(lacking)], list(more)
        yield plan


def _lacking(machine: Machine, binary: Binary | None) -> dict[str, Binary]:
    if not binary:
        return {}
    lacking = machine.loader.missing(binary, preloaded(binary), lambda name: _copy(machine, name))
    return {name: needer for name, needer in lacking.items() if name not in DRIVER}


def _unpaired_owner(
    machine: Machine, binary: Binary, lacking: dict[str, Binary]
) -> UnpairedBindings | None:
    names = tuple(filter(is_tensorrt, lacking))
    for pair in unpaired(machine) if names else ():
        if pair.bindings.owns(binary.path):
            return UnpairedBindings(pair.bindings, pair.libraries, names)
    return None


def _is_own(machine: Machine, binary: Binary) -> bool:
    path = binary.path
    ours = is_tensorrt(path.name) or path.stem == "trtexec" or "onnxruntime" in path.name
    return not ours and not any(part.endswith("-packages") for part in path.parts)


def _copy(machine: Machine, name: str) -> Path | None:
    copies = (folder / name for folder in machine.libraries.get(name, ()))
    return next((p for p in copies if p.parent.name != "stubs" and machine.loader.read(p)), None)


def _listed(machine: Machine) -> Iterator[tuple[str, Path]]:
    return ((name, folder) for name, folders in machine.libraries.items() for folder in folders)


def _other_major(machine: Machine, name: str, stem: str | None = None) -> Path | None:
    own, major = stem_and_major(name)
    for listed, folder in _listed(machine) if major else ():
        if own in listed:
            its_stem, its_major = stem_and_major(listed)
            if its_stem == (stem or own) and its_major not in (None, major):
                return folder / listed
    return None


def _other_tensorrt(machine: Machine, name: str) -> Path | None:
    """The lean runtime has all that a plugin calls."""
    lean = stem_and_major(name)[0] == "nvinfer"
    return _other_major(machine, name) or (
        _other_major(machine, name, "nvinfer_lean") if lean else None
    )


def _cuda(machine: Machine, libraries: list[str]) -> int:
    suffixes = (re.search(r"-cu(\d\d)\b", name) for name in sorted(machine.wheels, reverse=True))
    return cuda_of(libraries) or next((int(found[1]) for found in suffixes if found), 12)


def _plan(
    machine: Machine, binary: Path | None, lacking: dict[str, Binary | None], cuda: int
) -> MissingLibraries:
    plan, wanted = MissingLibraries(binary, [], cuda), dict[Provider, list[Binary | None]]()
    for name, needer in lacking.items():
        found = _copy(machine, name)
        plan.lacks.append(Lack(name, found, None if found else _other_major(machine, name)))
        if found:
            plan.folders.append(found.parent)
        elif machine.interpreter and (
            provider := wheel_for(name, cuda, machine.interpreter.version)
        ):
            wanted.setdefault(provider, []).append(needer)
        else:
            plan.unprovided.append(name)
    plan.install = list(wanted)
    if machine.interpreter and wanted:
        if any(_is_in_use(machine, provider) for provider in wanted):
            plan.aside = machine.folder / "nvidia-libs"
        for provider, needers in wanted.items():
            folder = (plan.aside or machine.interpreter.site) / provider.folder
            if not all(needer and _searches(needer, folder) for needer in needers):
                plan.folders.append(folder)
    plan.folders = [Path(path) for path in dict.fromkeys(map(os.path.normpath, plan.folders))]
    return plan


def _searches(binary: Binary, folder: Path) -> bool:
    return str(folder) in map(os.path.normpath, (*binary.rpath, *binary.runpath))


def _is_in_use(machine: Machine, provider: Provider) -> bool:
    """Whether another package is tied to the version that this would replace."""

    def pins(wheel: Wheel) -> bool:
        return any(re.match(rf"{provider.wheel} ?\(?==", each) for each in wheel.requirements)

    bindings = provider.wheel.replace("-libs", "-bindings")  # TensorRT 8.5 is its own bindings.
    paired = provider.wheel.startswith("tensorrt") and bindings in machine.wheels
    users = (machine.wheels[name] for name in ("torch", "tensorflow") if name in machine.wheels)
    return provider.wheel in machine.wheels and (paired or any(map(pins, users)))
