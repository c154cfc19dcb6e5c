"""Write a diagnosis for each finding, and the report that holds them."""

from trt_triage.advise.fixes import fixes_for
from trt_triage.advise.notes import notes_for
from trt_triage.advise.prose import prose, title_and_cause
from trt_triage.match import Analysis, Finding
from trt_triage.report import VERSION_ASK, Confirmation, Diagnosis, Environment, Report

GUESSES = 3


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
        phase=finding.phase(),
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
        case = finding.case(values)
        diagnosis.wording = "\n".join(
            [pattern.wording, (case or pattern).wording, *pattern.missing]
        )
        diagnosis.title, diagnosis.cause = title_and_cause(pattern, case, values)
        diagnosis.phase = finding.phase(case)
        if case and (clue := finding.case_clues.get(case.id)) and clue not in finding.evidence:
            diagnosis.evidence = [*finding.evidence[:1], clue, *finding.evidence[1:]]
        diagnosis.fixes = fixes_for(finding, values, analysis)
        diagnosis.missing = list(filter(None, (prose(ask, values) for ask in pattern.missing)))
        if pattern.reproducer:
            diagnosis.confirmation.status = "not-run"
        else:
            diagnosis.confirmation.detail = prose(pattern.no_reproducer or "", values)
    else:
        nearest = analysis.catalog.nearest(finding.evidence[0].text, GUESSES)
        diagnosis.guesses = [entry.id for entry in nearest]
        diagnosis.missing = _asks_about_unknown(analysis.environment)
    by_version = not finding.pattern or any(fix.versions for fix in diagnosis.fixes)
    if by_version and not analysis.environment.tensorrt:
        diagnosis.missing.append(VERSION_ASK)
    return diagnosis


def _asks_about_unknown(environment: Environment) -> list[str]:
    if environment.onnx is False:
        own = f"the model, the command and {environment.front_end}'s version"
        return ["the whole log, with `2>&1`", own]
    return [
        "the whole log of a run with `--verbose` and `2>&1`",
        "the model, or what `trt-triage reduce model.onnx -o small.onnx` cuts from it",
    ]
