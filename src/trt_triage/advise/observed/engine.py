"""`check model.engine`: what the file is, who built it, and whether it is whole."""

from pathlib import Path

from trt_triage.advise.observed.files import header_fact
from trt_triage.advise.observed.report import own_fixes
from trt_triage.advise.observed.terms import Explanation, Terms
from trt_triage.advise.observed.words import explained
from trt_triage.catalog import Catalog
from trt_triage.engines import EngineChoice
from trt_triage.errors import InputError
from trt_triage.match import Analysis
from trt_triage.probes.engine_file import EngineFile, examine
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.machine.process import like_this_one
from trt_triage.probes.question import Question
from trt_triage.report import Confirmation, Diagnosis, Environment, Report
from trt_triage.versions import is_rtx


def engine_report(
    path: Path, catalog: Catalog, version: str | None, choice: EngineChoice
) -> Report:
    """It is held to `version`, or else to the TensorRT that was named, or else to the one here."""
    python, trtexec = choice.python, choice.trtexec
    command = [str(trtexec.absolute())] if trtexec and not python else []
    machine = Machine(like_this_one(*command, python=str(python.absolute()) if python else None))
    if not (version or python or trtexec or machine.tensorrt):
        machine = _with_tensorrt(machine)
    environment = Environment(tensorrt=version, rtx=is_rtx(version))
    fact = examine(machine, machine.folder / path, Question(catalog.kb, environment=environment))
    if not fact:
        raise InputError(f"cannot read {path}")
    terms, report = Terms(machine), Report(source=str(path), outcome="succeeded")
    report.environment = environment
    if fact.runtime:
        environment.tensorrt, environment.rtx = fact.runtime.version, is_rtx(fact.runtime.version)
    if not fact.is_faulty:
        report.outcome = "succeeded" if fact.contents.is_whole else "inconclusive"
        report.headline = f"{header_fact(fact.contents, terms)} {_limit(fact)}".strip()
        return report
    environment.language = "python" if machine.interpreter and machine.tensorrt else None
    analysis = Analysis("failed", environment, [], [], catalog)
    report.outcome = "failed"
    report.diagnoses = [_diagnosis(fact, said, analysis) for said in explained([fact], terms)]
    return report


def _with_tensorrt(machine: Machine) -> Machine:
    """With none in the Python on PATH: that of the folder's environment, or else trtexec's."""
    for other in map(machine.using, machine.environments):
        if other.tensorrt:
            return other
    return Machine(like_this_one("trtexec")) if machine.which("trtexec") else machine


def _limit(fact: EngineFile) -> str:
    if not fact.contents.is_whole:
        return ""
    held = "That is the release here" if fact.runtime else "No TensorRT was found to hold it to"
    return f"{held}. It was not loaded, so its GPU and plugins are unchecked."


def _diagnosis(fact: EngineFile, said: Explanation, analysis: Analysis) -> Diagnosis:
    contents = fact.contents
    if contents.kind not in ("engine", "old-engine"):
        pattern = "plan-empty" if contents.kind == "empty" else "plan-not-recognized"
    elif contents.size < (contents.expected or 0):
        pattern = "plan-truncated"
    else:
        pattern = "plan-version-mismatch" if fact.other_release else "plan-has-metadata-header"
    return Diagnosis(
        pattern=pattern,
        title=said.title,
        cause=said.cause,
        phase="load",
        observed=said.observed,
        confirmation=Confirmation(status="no-reproducer"),
        fixes=own_fixes(said, analysis),
    )
