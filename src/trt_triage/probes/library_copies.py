"""Copies of one library in different releases, of which the loader takes the first."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.question import Fact, Question
from trt_triage.versions import parse, shorten

_TENSORRT = r"libnv(?:infer|onnxparser|infer_plugin)\.so\.\d+"
_FAMILIES = {"cudnn": r"libcudnn\.so\.\d+", "cublas": r"libcublas\.so\.\d+"}


@dataclass(frozen=True)
class Copies(Fact):
    name: str
    loaded: tuple[str, Path]
    """The release and the folder of the one that the search path gives."""
    hidden: tuple[tuple[str, Path], ...]

    @property
    def newest(self) -> tuple[str, Path]:
        return max((self.loaded, *self.hidden), key=lambda copy: parse(copy[0]))


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    about = (question.text("name", "library") or "").lower()
    family = next((names for word, names in _FAMILIES.items() if word in about), _TENSORRT)
    for name, folders in machine.libraries.items():
        if re.fullmatch(family, name) and (first := machine.loader.find(name)):
            copies: dict[str, Path] = {}
            for folder in (first.parent, *folders):
                if version := machine.version_of(folder / name):
                    copies.setdefault(shorten(version, 3), folder)
            if len(copies) > 1 and first.parent in copies.values():
                loaded, *hidden = copies.items()
                yield Copies(name, loaded, tuple(hidden))
                return
