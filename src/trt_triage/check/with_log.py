"""`--model`: a log's diagnoses, sharpened by the model that the log is about."""

from pathlib import Path

from trt_triage.check.checker import FELL_BACK, as_note
from trt_triage.check.describing import add_model, name_the_model
from trt_triage.check.profiles.correction import likely_profile
from trt_triage.graph.cutting import Cutter
from trt_triage.graph.flatten import without_functions
from trt_triage.graph.index import Net
from trt_triage.graph.locate import locate
from trt_triage.graph.source import read_source
from trt_triage.match import Analysis, Finding
from trt_triage.report import Diagnosis, Fix, Note, Report
from trt_triage.shapes import Profile


def add_model_to_report(
    report: Report, analysis: Analysis, path: Path, profile: Profile, checked: Report | None
) -> None:
    """`checked` is what `check` made of the model, or None if no engine was to be run."""
    # Only trtexec's banner shows that a run had no shapes, rather than shapes it did not print.
    shapes_known = bool(profile or analysis.environment.command)
    net = Net(without_functions(read_source(path).proto))
    cutter = Cutter(net, profile if shapes_known else likely_profile(net))
    # A run that got as far as a node had the inputs that its flags name.
    strangers = [name for name in profile if name not in net.inputs]
    other_file = bool(strangers) and any(finding.node for finding in analysis.findings)
    trust_shapes = shapes_known and not other_file
    found = (
        [d for d in checked.diagnoses if trust_shapes or _kind(d) != "shapes"] if checked else []
    )
    for index, finding in enumerate(analysis.findings):
        diagnosis = report.diagnoses[index]
        diagnosis.missing = [ask for ask in diagnosis.missing if "model" not in ask]
        twin = next((d for d in found if _is_twin(d, diagnosis, analysis)), None)
        if twin:
            report.diagnoses[index] = _merged(diagnosis, twin)
            found.remove(twin)
            continue
        _locate(diagnosis, finding, cutter, report)
        if same := next((d for d in found if _covers(d, diagnosis)), None):
            _absorb(diagnosis, same)
            found.remove(same)
        elif checked and checked.headline:
            _add_to_verdict(diagnosis, checked.headline)
    _add_the_rest(report, found, analysis)
    name_the_model(report, path, profile)
    said = " ".join(diagnosis.confirmation.detail for diagnosis in report.diagnoses)
    notes = checked.notes if checked else []
    report.notes += [note for note in notes if note.title == FELL_BACK and note.detail not in said]
    if other_file:
        report.notes.append(_mismatch(f"The model has no input {strangers[0]}"))
    elif not shapes_known and cutter.profile:
        detail = "Pass the build's --minShapes, --optShapes and --maxShapes: failures hang on them."
        title = "The model is dynamic, and the log does not give its shapes"
        report.notes.append(Note(title=title, detail=detail, harmless=False))
    else:
        report.notes += [note for note in notes if not note.evidence and note.fixes]


def _add_the_rest(report: Report, found: list[Diagnosis], analysis: Analysis) -> None:
    """Blockers that the log had not come to yet."""
    for diagnosis in found:
        rtx_only = _kind(diagnosis) == "rtx-only" and not analysis.environment.rtx
        if rtx_only or report.outcome == "succeeded":
            report.notes.append(as_note(diagnosis, harmless=rtx_only))
        else:
            report.diagnoses.append(diagnosis)
            report.outcome = "failed"


def _kind(diagnosis: Diagnosis) -> str | None:
    return diagnosis.in_model.kind if diagnosis.in_model else None


def _covers(built: Diagnosis, logged: Diagnosis) -> bool:
    return bool(built.in_model and logged.in_model and logged.node in built.in_model.nodes)


def _is_twin(built: Diagnosis, logged: Diagnosis, analysis: Analysis) -> bool:
    """Whether the build of the model failed as the log did."""
    if _kind(built) == "predicted" or (_kind(built) == "rtx-only" and not analysis.environment.rtx):
        return False
    if built.pattern is None or logged.pattern is None:
        return (
            built.pattern == logged.pattern and built.node is not None and built.node == logged.node
        )
    same_op = _kind(built) == "shapes" or None in (built.op, logged.op) or built.op == logged.op
    return built.pattern == logged.pattern and same_op


def _own_fixes(built: Diagnosis) -> list[Fix]:
    """Those that were made from the model, and not taken from a pattern."""
    return [fix for fix in built.fixes if fix.applies and not fix.sources]


def _merged(logged: Diagnosis, built: Diagnosis) -> Diagnosis:
    """The model's account of the failure, with the log's evidence and version."""
    stock = logged.confirmation
    kept = {name: getattr(stock, name) for name in ("reproducer", "control", "output", "recorded")}
    return built.model_copy(
        update={
            "evidence": logged.evidence,
            "follow_on": logged.follow_on,
            "fixes": built.fixes
            if _own_fixes(built) or _kind(built) == "rtx-only"
            else logged.fixes,
            "confirmation": built.confirmation.model_copy(update=kept),
        }
    )


def _locate(diagnosis: Diagnosis, finding: Finding, cutter: Cutter, report: Report) -> None:
    if site := locate(cutter.net, finding):
        add_model(diagnosis, cutter, site, " ".join(e.text for e in finding.evidence))
    elif finding.report and finding.report.name:
        report.notes.append(_mismatch(f"The model has no node {finding.report.name}"))


def _mismatch(title: str) -> Note:
    return Note(title=title, detail="Is it the file that the log is about?", harmless=False)


def _absorb(diagnosis: Diagnosis, built: Diagnosis) -> None:
    """Take in what the model showed about the same node, under another name."""
    own, theirs = diagnosis.in_model, built.in_model
    assert own and theirs
    own.nodes, own.count = theirs.nodes, theirs.count
    if theirs.kind == "shapes":
        own.kind, own.trtexec_args = theirs.kind, theirs.trtexec_args
        diagnosis.cause, diagnosis.fixes = built.cause, _own_fixes(built) + diagnosis.fixes
    if theirs.kind not in ("predicted", "rtx-only"):
        product = "TensorRT-RTX" if built.confirmation.engine == "tensorrt-rtx" else "TensorRT"
        engine = f"{product} {built.confirmation.version}"
        _add_to_verdict(
            diagnosis, f"Your model fails at that node on {engine}, with another message."
        )


def _add_to_verdict(diagnosis: Diagnosis, sentence: str) -> None:
    before = diagnosis.confirmation.detail.removesuffix(".")
    diagnosis.confirmation.detail = f"{before}. {sentence}" if before else sentence
