"""The report of `check`."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from trt_triage.advise.model.blockers import describe_blocker
from trt_triage.advise.model.predictions import opset_notes
from trt_triage.advise.model.shapes import describe_shapes
from trt_triage.advise.model.terms import gaps_text
from trt_triage.advise.notes import notes_for
from trt_triage.check.findings import CheckResult
from trt_triage.report import Diagnosis, Environment, Files, Note, Outcome, Report
from trt_triage.shapes import Profile, profile_flags
from trt_triage.versions import is_rtx, shorten

_STOCK_REPAIR = "trt-triage fix model.onnx -o fixed.onnx"


def check_report(result: CheckResult) -> Report:
    environment = environment_of(result)
    diagnoses = [describe_blocker(blocker, result, environment) for blocker in result.blockers]
    passed: Outcome = "succeeded" if result.build.conclusive else "inconclusive"
    report = Report(
        source=str(result.source.path),
        outcome="failed" if diagnoses else passed,
        headline=headline(result),
        environment=environment,
        diagnoses=diagnoses,
        notes=[*_coverage(result), *shape_notes(result), *_of_release(result, environment)],
    )
    report.notes += _warnings(result, report) + engine_notes(result)
    name_the_model(report, result.source.path, result.profile)
    return report


def name_the_model(report: Report, path: Path, profile: Profile) -> None:
    """Make the patterns' own `fix` command one that can be pasted."""
    words = ["trt-triage", "fix", str(path), "-o", "fixed.onnx", *profile_flags(profile)]
    for fix in (fix for diagnosis in report.diagnoses for fix in diagnosis.fixes):
        if fix.stock and fix.stock.command == _STOCK_REPAIR:
            fix.command, fix.detail = shlex.join(words), ""


def environment_of(result: CheckResult) -> Environment:
    model, version, engine = result.source.proto, result.version, result.engine
    return Environment(
        tensorrt=version or shorten(engine.version, 3),
        rtx=is_rtx(version) if version else engine.rtx,
        opset=result.source.graph.opsets.get(""),
        producer=f"{model.producer_name} {model.producer_version}".strip() or None,
        files=Files(model=str(result.source.path)),
        onnx=True,
        shapes={name: list(shapes) for name, shapes in result.profile.items()},
    )


def headline(result: CheckResult) -> str | None:
    if not result.build.conclusive:
        return f"{result.engine} gave no verdict on the model: {result.build.run.detail}."
    if result.build.passed:
        return f"The model builds on {result.engine}."
    if result.predicted and not result.blockers:
        return f"No blocker is predicted for TensorRT {result.version}."
    return None


def warning(title: str, detail: str) -> Note:
    return Note(title=title, detail=detail, harmless=False)


def as_note(diagnosis: Diagnosis, harmless: bool = False) -> Note:
    return Note(
        pattern=diagnosis.pattern if harmless else None,
        title=diagnosis.title,
        harmless=harmless,
        detail=diagnosis.cause,
        count=max(diagnosis.in_model.count, 1) if diagnosis.in_model else 1,
        fixes=[] if harmless else diagnosis.fixes,
    )


def shape_notes(result: CheckResult) -> Iterator[Note]:
    if result.bad_shapes:
        note = as_note(describe_shapes(result.bad_shapes, result.engine))
        note.detail += " TensorRT builds it all the same." * result.build.passed
        yield note


def engine_notes(result: CheckResult) -> list[Note]:
    title = "Another TensorRT was used, since the preferred one could not start"
    return [warning(title, reason) for reason in result.skipped_engines]


def _coverage(result: CheckResult) -> Iterator[Note]:
    if result.runtime_problem:
        yield warning("The shapes were not run on ONNX Runtime", f"{result.runtime_problem}.")
    if not result.complete:
        yield warning("More blockers may hide behind these", "Check again once they are fixed.")
    elif result.untried:
        yield warning(
            f"{result.untried} of the nodes behind these blockers could not be tried",
            "The types of their inputs are unknown until the blockers are fixed.",
        )
    if result.gaps and result.gaps.exist:
        title = "The engine will accept sizes that the model cannot take"
        yield warning(title, gaps_text(result.gaps))


def _of_release(result: CheckResult, environment: Environment) -> Iterator[Note]:
    if not (version := result.version) or not result.predicted:
        return
    for blocker in result.excused:
        yield as_note(describe_blocker(blocker, result, environment), harmless=True)
    yield from opset_notes(environment.opset or 1, version, result.build.catalog.kb)
    if not result.blockers:
        yield warning(
            f"TensorRT {version} itself was not run",
            f"The build was on {result.engine}. For {version} this is a prediction: the model "
            "runs into no operator or parser limit that the knowledge base lists.",
        )


def _warnings(result: CheckResult, report: Report) -> list[Note]:
    """Those of the build, less what a diagnosis or a corrected profile has dealt with."""
    analysis = result.build.analysis
    diagnosed = {diagnosis.pattern for diagnosis in report.diagnoses} - {None}
    left = [
        finding
        for finding in analysis.warnings
        if finding.id not in diagnosed and not (result.corrected and "sizes" in finding.about)
    ]
    return notes_for(replace(analysis, environment=report.environment, warnings=left))
