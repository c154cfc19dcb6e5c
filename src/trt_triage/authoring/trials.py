"""Run a pattern's reproducers on a real engine, for the review and for the record."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trt_triage.authoring.checks import Findings
from trt_triage.authoring.examples import Example
from trt_triage.catalog import Pattern
from trt_triage.catalog.templates import TemplateError
from trt_triage.confirm.jobs import job_for
from trt_triage.confirm.synthesis import Experiment, synthesize
from trt_triage.confirm.verdict import confirm
from trt_triage.engines import Engine, EngineInfo, EngineUnavailable, Run
from trt_triage.errors import InputError
from trt_triage.match import Analysis, Finding
from trt_triage.report import Confirmation


class Trial(NamedTuple):
    reproducer: int
    finding: Finding
    analysis: Analysis
    experiment: Experiment | None
    """None where the reproducer's templates could not be filled in."""
    confirmation: Confirmation


def require_started(engine: Engine) -> EngineInfo:
    """A review or a record is of one engine, so another is no substitute. Raises InputError."""
    try:
        info = engine.info
    except EngineUnavailable as error:
        raise InputError(f"the reproducers need an engine: {error}") from error
    if engine.skipped:
        raise InputError(" ".join(engine.skipped))
    return info


def run_trials(pattern: Pattern, examples: Sequence[Example], engine: Engine) -> Iterator[Trial]:
    """One for each distinct model that the examples lead to."""
    tried = []
    for _, analysis, finding in examples:
        if finding is None:
            continue
        try:
            experiment = synthesize(finding, analysis)
        except TemplateError as error:
            broken = Confirmation(status="inconclusive", detail=str(error))
            yield Trial(0, finding, analysis, None, broken)
            continue
        if experiment and (case := (experiment, analysis.environment.rtx)) not in tried:
            tried.append(case)
            index = pattern.reproducer.index(experiment.template)
            yield Trial(index, finding, analysis, experiment, confirm(finding, analysis, engine))


def check_trials(pattern: Pattern, trials: Sequence[Trial], engine: Engine) -> Findings:
    for index, reproducer in enumerate(pattern.reproducer):
        where = ("reproducer", index)
        results = [trial.confirmation for trial in trials if trial.reproducer == index]
        expected = reproducer.on_rtx
        if not results:
            yield where, "no example leads to it"
        elif engine.info.rtx and all(result.status != expected for result in results):
            printed = f" It printed: {results[0].output}" if results[0].output else ""
            yield where, f"expected {expected}. {results[0].detail}{printed}"
        for result in results:
            if result.control is None:
                yield where, result.detail
                continue
            if result.control == result.reproducer:
                yield where, "its control is the failing model itself: change one thing if `fixed`"
            if result.status != "reproduced" and reproducer.on_rtx != "inconclusive":
                control = engine.run(job_for(result.control))
                if control.status == "failed":
                    yield where, f"its control does not build: {errors_of(control)}"


def errors_of(run: Run) -> str:
    return " ".join(line for line in run.log.splitlines() if line.startswith("[E]"))[:400]
