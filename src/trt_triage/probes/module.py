"""What `import tensorrt` finds: a file of the user's, the remains of a package, or nothing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trt_triage.engines.discover import find_installations
from trt_triage.probes.machine.interpreter import Interpreter, Wheel
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.question import Fact, Question


@dataclass(frozen=True)
class Shadowed(Fact):
    module: str
    by: Path
    real: Path | None


@dataclass(frozen=True)
class Remains(Fact):
    """A folder with no code in it, which Python imports as an empty package."""

    module: str
    folder: Path


@dataclass(frozen=True)
class NotInstalled(Fact):
    module: str
    interpreter: Interpreter
    elsewhere: Path | None
    """Another Python that has it."""
    system: Path | None
    """The system's copy, if it is for the same version of Python."""
    parts: tuple[Wheel, ...]
    """TensorRT's wheels that are installed."""


@dataclass(frozen=True)
class ForOtherPython(Fact):
    wheel: Wheel
    interpreter: Interpreter


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    module, interpreter = question.text("module") or "tensorrt", machine.interpreter
    if not interpreter or not re.fullmatch(r"\w+", module):
        return
    if hidden := shadow(machine, module):
        yield hidden
    elif not (found := interpreter.find(module, machine.script_folder)):
        yield _not_installed(machine, interpreter, module)
    elif found.is_dir():
        yield Remains(module, found)
    else:
        yield from _other_python(machine, interpreter)


def shadow(machine: Machine, module: str = "tensorrt") -> Shadowed | None:
    interpreter = machine.interpreter
    first = interpreter.find(module, machine.script_folder) if interpreter else None
    if not (interpreter and first) or any(part.endswith("-packages") for part in first.parts):
        return None
    if first.is_dir():  # A folder with no code yields to any package.
        return None
    by = first.parent if first.name == "__init__.py" else first
    if any(by.glob("*.so")) or any(by.glob("*.pyd")):  # TensorRT itself, on PYTHONPATH.
        return None
    installed = (site / module for site in interpreter.path if site.name.endswith("-packages"))
    return Shadowed(module, by, next(filter(Path.is_dir, installed), None))


def _not_installed(machine: Machine, interpreter: Interpreter, module: str) -> NotInstalled:
    others = [other.program for other in machine.environments if other.find(module)]
    if module == "tensorrt":
        found = find_installations()
        others += [each.path for each in found if each.kind == "python" and not each.rtx]
    sites = (Path(f"/usr/lib/python{interpreter.version}/dist-packages"),)
    system = Interpreter(Path("/usr/bin/python3"), interpreter.version, sites).find(module)
    parts = tuple(wheel for wheel, _ in machine.tensorrt_wheels)
    elsewhere = next(
        (other for other in others if other.parent != interpreter.program.parent), None
    )
    return NotInstalled(module, interpreter, elsewhere, system and system.parent, parts)


def _other_python(machine: Machine, interpreter: Interpreter) -> Iterator[Fact]:
    """A wheel's tag names the one Python that its extension works with."""
    for wheel, _ in machine.tensorrt_wheels:
        if wheel.python not in (None, interpreter.version):
            yield ForOtherPython(wheel, interpreter)
