"""`--model`: a log's diagnoses, sharpened by the model that the log is about."""

from trt_triage.advise.model import check
from trt_triage.advise.model.blockers import describe_blocker
from trt_triage.advise.model.culprits import add_culprit
from trt_triage.advise.model.deployment import what_was_built
from trt_triage.advise.model.groups import counted
from trt_triage.advise.model.offers import with_offer
from trt_triage.advise.model.shapes import describe_shapes
from trt_triage.check.bad_shapes import BadShapes
from trt_triage.check.deployment import RtxOnly
from trt_triage.check.findings import Blocker, CheckResult
from trt_triage.check.with_log import Located, LogMatch
from trt_triage.match import Analysis
from trt_triage.report import Diagnosis, Note, Report

_FROM_THE_LOG = ("reproducer", "control", "output", "recorded")


def add_model(report: Report, analysis: Analysis, found: LogMatch) -> None:
    """`report` is that of the log alone, with its verdicts."""
    result, logged = found.checked, list(report.diagnoses)
    for index, located in enumerate(found.findings):
        diagnosis = logged[index]
        diagnosis.missing = [ask for ask in diagnosis.missing if "model" not in ask]
        if result and located.same:
            report.diagnoses[index] = _merged(diagnosis, located.same, result)
        else:
            _add_node(diagnosis, located, found)
            parsed = analysis.findings[index].report
            if not located.site and parsed and parsed.name:
                report.notes.append(_other_file(f"The model has no node {parsed.name}"))
    if result:
        _add_unreached(report, found.unreached, result)
        # A verdict on the log's own reproducer names the engines that were skipped already.
        kept = (d for d, now in zip(logged, report.diagnoses, strict=False) if d is now)
        if not any(diagnosis.confirmation.engine for diagnosis in kept):
            report.notes += check.engine_notes(result)
    check.name_the_model(report, found.path, found.profile, result.deployment if result else None)
    if found.stranger:
        report.notes.append(_other_file(f"The model has no input {found.stranger}"))
    elif found.shapes_guessed:
        detail = "Pass the build's --minShapes, --optShapes and --maxShapes: failures hang on them."
        title = "The model is dynamic, and the log does not give its shapes"
        report.notes.append(check.warning(title, detail))
    elif result:
        report.notes += check.shape_notes(result)


def _merged(logged: Diagnosis, blocker: Blocker, result: CheckResult) -> Diagnosis:
    """The model's account of the failure, with the log's evidence and version."""
    diagnosis = describe_blocker(blocker, result, check.environment_of(result), logged.fixes)
    diagnosis.evidence, diagnosis.follow_on = logged.evidence, logged.follow_on
    diagnosis.phase = logged.phase
    for name in _FROM_THE_LOG:
        setattr(diagnosis.confirmation, name, getattr(logged.confirmation, name))
    return diagnosis


def _add_node(diagnosis: Diagnosis, located: Located, found: LogMatch) -> None:
    """The model did not fail as the log did, but may still show where and why that was."""
    result, blocker, verdict = found.checked, located.at_node, None
    if located.site:
        add_culprit(diagnosis, found.traced, located.site, located.culprit)
    if result and blocker and (own := diagnosis.in_model):
        built = describe_blocker(blocker, result, check.environment_of(result))
        assert built.in_model
        own.nodes, own.count = built.in_model.nodes, built.in_model.count
        own.rewrites, diagnosis.fixes = (
            built.in_model.rewrites,
            with_offer(diagnosis.fixes, blocker, result),
        )
        if others := [node for node in blocker.nodes if node.op_type != diagnosis.op]:
            diagnosis.cause += f" The same goes for {counted(others)}."
        if isinstance(blocker.cause, BadShapes):
            shapes = describe_shapes(blocker.cause, found.path, result.deployment)
            own.kind, own.trtexec_args = "shapes", built.in_model.trtexec_args
            diagnosis.cause, diagnosis.fixes = shapes.cause, shapes.fixes + diagnosis.fixes
        if blocker.build and not isinstance(blocker.cause, RtxOnly):
            verdict = f"Your model fails at that node on {result.engine}, with another message."
    elif result and result.build.passed:
        verdict = what_was_built(result.build, result.engine)
    elif result and not result.build.conclusive:
        verdict = check.headline(result)
    if verdict:
        diagnosis.confirmation.detail = f"{diagnosis.confirmation.detail} {verdict}".strip()


def _add_unreached(report: Report, blockers: list[Blocker], result: CheckResult) -> None:
    for blocker in blockers:
        diagnosis = describe_blocker(blocker, result, check.environment_of(result))
        harmless = isinstance(blocker.cause, RtxOnly) and not report.environment.rtx
        if harmless or report.outcome == "succeeded":
            report.notes.append(check.as_note(diagnosis, harmless))
        else:
            report.diagnoses.append(diagnosis)
            report.outcome = "failed"


def _other_file(title: str) -> Note:
    return check.warning(title, "Is it the file that the log is about?")
