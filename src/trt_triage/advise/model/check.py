"""The report of `check`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from trt_triage.advise.commands import TRTEXEC, TRTEXEC_BUILD
from trt_triage.advise.model.blockers import describe_blocker, unnumbered
from trt_triage.advise.model.commands import fix_command, trtexec_words
from trt_triage.advise.model.deployment import describe_flags, untried_flags, what_was_built
from trt_triage.advise.model.half import all_clear, describe_half, half_notes
from trt_triage.advise.model.offers import REPAIR_REMEDY
from trt_triage.advise.model.predictions import opset_notes, upgrade_fix
from trt_triage.advise.model.shapes import describe_shapes
from trt_triage.advise.model.terms import gaps_text
from trt_triage.advise.notes import notes_for
from trt_triage.check.deployment import Deployment
from trt_triage.check.findings import CheckResult
from trt_triage.report import Diagnosis, Environment, Files, Note, Outcome, Report
from trt_triage.shapes import Profile
from trt_triage.versions import is_rtx, shorten


def check_report(result: CheckResult) -> Report:
    environment = environment_of(result)
    diagnoses = [describe_blocker(blocker, result, environment) for blocker in result.blockers]
    _one_upgrade(diagnoses)
    diagnoses += [*describe_half(result), *describe_flags(result)]
    passed: Outcome = "succeeded" if result.build.conclusive else "inconclusive"
    report = Report(
        source=str(result.source.path),
        outcome="failed" if diagnoses else passed,
        headline=None if diagnoses else headline(result),
        predicted_for=result.deployment.predicted,
        environment=environment,
        diagnoses=diagnoses,
        notes=[*_coverage(result), *shape_notes(result), *_of_release(result, environment)],
    )
    if report.headline:
        report.headline += all_clear(result.half)
    report.notes += half_notes(result.half)
    report.notes += [warning(*each) for each in untried_flags(result.deployment)]
    report.notes += _warnings(result, report) + engine_notes(result)
    name_the_model(report, result.source.path, result.profile, result.deployment)
    return report


def _one_upgrade(diagnoses: list[Diagnosis]) -> None:
    """An upgrade helps only if it goes far enough for every blocker."""
    cures = [fix.upgrade for diagnosis in diagnoses for fix in diagnosis.fixes if fix.upgrade]
    for diagnosis in diagnoses if len(set(cures)) > 1 else ():
        (upgrade,) = upgrade_fix(cures)
        upgrade.detail = "An earlier release still has one of the other blockers."
        diagnosis.fixes = [upgrade if fix.upgrade else fix for fix in diagnosis.fixes]


def name_the_model(
    report: Report, path: Path, profile: Profile, deployment: Deployment | None
) -> None:
    """Make the patterns' own `fix` command one that can be pasted."""
    for fix in (fix for diagnosis in report.diagnoses for fix in diagnosis.fixes):
        if fix.stock and fix.remedy == REPAIR_REMEDY:
            fix.command, fix.detail = fix_command(path, profile, deployment), ""


def environment_of(result: CheckResult) -> Environment:
    model, version, engine = result.source.proto, result.deployment.version, result.engine
    command = trtexec_words(result.source.path, result.profile, result.deployment)
    return Environment(
        tensorrt=version or shorten(engine.version, 3),
        rtx=is_rtx(version) if version else engine.rtx,
        opset=result.source.graph.opsets.get(""),
        producer=f"{model.producer_name} {model.producer_version}".strip() or None,
        files=Files(model=str(result.source.path)),
        onnx=True,
        products=[TRTEXEC],
        commands={TRTEXEC_BUILD: command},
        shapes={name: list(shapes) for name, shapes in result.profile.items()},
    )


def headline(result: CheckResult) -> str | None:
    if not result.build.conclusive:
        return f"{result.engine} gave no verdict on the model: {result.build.run.detail}."
    if release := result.deployment.predicted:
        return f"No blocker is predicted for TensorRT {release}."
    if result.build.part:
        return "No blocker was found outside the nodes that your plugins supply."
    return what_was_built(result.build, result.engine) if result.build.passed else None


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
        note = as_note(describe_shapes(result.bad_shapes, result.source.path, result.deployment))
        note.detail += " TensorRT builds it all the same." * (
            result.build.passed and not result.build.part
        )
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
    release, build = result.deployment.predicted, result.build
    for blocker in result.tolerated:
        note = as_note(describe_blocker(blocker, result, environment))
        note.count = 1
        note.detail += f" TensorRT {release} builds weakly typed by default, and casts by itself."
        yield note
    if result.blockers or not build.conclusive:
        return
    built = what_was_built(build, result.engine) if build.passed else ""
    if release:
        yield warning(
            f"TensorRT {release} itself was not run",
            f"{built} For {release} this is a prediction: the model runs into no operator or "
            "parser limit that the knowledge base lists.".strip(),
        )
        yield from opset_notes(environment.opset or 1, release, build.catalog.kb)
    elif build.part:
        yield warning("Not all of the model was built", built)


def _warnings(result: CheckResult, report: Report) -> list[Note]:
    """Those of the build, less what a diagnosis or a corrected profile has dealt with."""
    if result.build.part:  # They may be about the inputs that stand for what was left out.
        return []
    analysis = result.build.analysis
    diagnosed = {diagnosis.pattern for diagnosis in report.diagnoses} - {None}
    left = [
        finding
        for finding in analysis.warnings
        if finding.id not in diagnosed and not (result.corrected and "sizes" in finding.about)
    ]
    notes = notes_for(replace(analysis, environment=report.environment, warnings=left))
    for note in notes:
        note.evidence, note.count = unnumbered(note.evidence), 1
    # One whose every fix is for other releases is the engine's, and not the deployment's.
    return [n for n in notes if not n.fixes or any(fix.applies is not False for fix in n.fixes)]
