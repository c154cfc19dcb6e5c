"""A program, header or link library of TensorRT or CUDA that is here but was not looked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from trt_triage.probes.machine.folders import index, matching
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.question import Fact, Question

Use = Literal["program", "header", "link"]
_LAYOUTS: dict[Use, tuple[str, ...]] = {
    "program": ("bin",),
    "header": ("include", "include/*-linux-gnu", "targets/*/include"),
    "link": ("lib", "lib64", "lib/*64-linux-gnu", "targets/*/lib"),
}


@dataclass(frozen=True)
class ToolkitFile(Fact):
    name: str
    use: Use
    folder: Path | None


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    if not (wanted := _wanted(question)):
        return
    name, use = wanted
    folder = find(machine, name, use)
    # The compiler and the linker search /usr themselves, so a file there explains nothing.
    if not (folder and folder.is_relative_to("/usr") and folder.parts[2] not in ("local", "src")):
        yield ToolkitFile(name, use, folder)


def find(machine: Machine, name: str, use: Use) -> Path | None:
    roots = [*machine.toolkits, Path("/usr")]
    found = index(folder for root in roots for folder in matching(root, *_LAYOUTS[use]))
    return next(iter(found.get(name) or found.get(f"{name}.exe") or []), None)


def _wanted(question: Question) -> tuple[str, Use] | None:
    if program := question.file_name("program"):
        return program, "program"
    if header := question.file_name("header"):
        return header, "header"
    if (library := question.file_name("library")) and not question.environment.windows:
        return f"lib{library.removeprefix('-l').removeprefix('lib').partition('.')[0]}.so", "link"
    return None
