"""Write a diagnosis for each finding, and the report that holds them."""

from trt_triage.advise.fixes import fixes_for
from trt_triage.advise.notes import notes_for
from trt_triage.advise.prose import prose
from trt_triage.match import Analysis, Finding
from trt_triage.report import VERSION_ASK, Confirmation, Diagnosis, Report

GUESSES = 3
_WITHOUT_ONNX = ("TensorRT-LLM", "Torch-TensorRT", "torch2trt", "TF-TRT")


def write_report(analysis: Analysis, source: str | None = None) -> Report:
    """The report as it stands before anything is confirmed."""
    return Report(
        source=source,
        outcome=analysis.outcome,
        environment=analysis.environment,
        diagnoses=[describe(finding, analysis) for finding in analysis.findings],
        notes=notes_for(analysis),
    )


def describe(finding: Finding, analysis: Analysis) -> Diagnosis:
    reported, analysis = analysis.environment, analysis.about(finding)
    diagnosis = Diagnosis(
        pattern=finding.id,
        title="No known pattern explains this error",
        cause="Unknown. This is the first error in the log, so it is the one to search for.",
        node=finding.node,
        op=finding.op,
        evidence=finding.evidence,
        follow_on=finding.follow_on,
        repeats=finding.repeats,
        confirmation=Confirmation(status="no-reproducer"),
        environment=None if analysis.environment == reported else analysis.environment,
    )
    if pattern := finding.pattern:
        values = analysis.values(finding)
        diagnosis.wording = "\n".join([pattern.wording, *pattern.missing])
        diagnosis.title = prose(pattern.title, values)
        diagnosis.cause = prose(pattern.cause, values)
        diagnosis.fixes = fixes_for(finding, values, analysis)
        diagnosis.missing = list(filter(None, (prose(ask, values) for ask in pattern.missing)))
        if pattern.reproducer:
            diagnosis.confirmation.status = "not-run"
        else:
            diagnosis.confirmation.detail = prose(pattern.no_reproducer or "", values)
    else:
        nearest = analysis.catalog.nearest(finding.evidence[0].text, GUESSES)
        diagnosis.guesses = [entry.id for entry in nearest]
        diagnosis.missing = _asks_about_unknown(analysis.environment.front_end)
    by_version = not finding.pattern or any(fix.versions for fix in diagnosis.fixes)
    if by_version and not analysis.environment.tensorrt:
        diagnosis.missing.append(VERSION_ASK)
    return diagnosis


def _asks_about_unknown(front_end: str | None) -> list[str]:
    if front_end in _WITHOUT_ONNX:
        return ["the whole log, with `2>&1`", f"the model, the command and {front_end}'s version"]
    return [
        "the whole log of a run with `--verbose` and `2>&1`",
        "the model, or what `trt-triage reduce model.onnx -o small.onnx` cuts from it",
    ]
