"""An ONNX file: whether it is there and whole, and what it really is."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trt_triage.probes.machine import inputs
from trt_triage.probes.machine.contents import Contents, read_contents
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.question import Fact, Question

SUFFIXES = (".onnx",)


@dataclass(frozen=True)
class ModelFile(Fact):
    contents: Contents


@dataclass(frozen=True)
class Unreadable(Fact):
    path: Path


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    logged = question.text("path") or question.environment.files.model
    paths = inputs.given(machine, SUFFIXES, logged) or inputs.found(machine, SUFFIXES, logged)
    if not paths and question.text("path"):
        yield from filter(None, [inputs.absent(machine, logged, SUFFIXES)])
    for path in paths if len(paths) == 1 else ():
        if not path.exists():
            yield inputs.missing(machine, path, SUFFIXES)
        elif not os.access(path, os.R_OK):
            yield Unreadable(path)
        elif contents := read_contents(path):
            yield ModelFile(contents)
