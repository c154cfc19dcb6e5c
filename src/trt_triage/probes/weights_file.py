"""Where a model's external weights are, against where the parser looks."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trt_triage.probes.machine import inputs
from trt_triage.probes.machine.folders import names_in
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.model_file import SUFFIXES
from trt_triage.probes.question import Fact, Question


@dataclass(frozen=True)
class WeightsFile(Fact):
    name: str
    model: Path
    found: Path | None


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    name, logged = question.file_name("path"), question.environment.files.model
    models = inputs.given(machine, SUFFIXES, logged) or inputs.found(machine, SUFFIXES, logged)
    for model in models if name and len(models) == 1 and models[0].is_file() else ():
        # Weights that the model keeps in a folder of their own are left alone.
        if Path(question.text("path") or "").parent.name in ("", model.parent.name):
            beside = (model.parent / each for each in names_in(model.parent))
            found = next((path for path in (*beside, *machine.nearby) if path.name == name), None)
            yield WeightsFile(str(name), model, found)
