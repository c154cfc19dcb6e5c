"""A model or an engine that trtexec was given with no flag in front."""

from collections.abc import Iterator
from dataclasses import dataclass

from trt_triage.probes.machine.contents import read_contents
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.question import Fact, Question


@dataclass(frozen=True)
class BareFile(Fact):
    word: str
    is_model: bool


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    for word in machine.process.command[1:] if machine.process.name == "trtexec" else ():
        contents = read_contents(machine.folder / word)
        if contents and contents.kind in ("onnx", "engine", "old-engine"):
            yield BareFile(word, contents.kind == "onnx")
