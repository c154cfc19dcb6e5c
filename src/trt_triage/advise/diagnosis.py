"""Write a diagnosis for each finding, and the report that holds them."""

from trt_triage.advise.fixes import fixes_for
from trt_triage.advise.notes import notes_for
from trt_triage.advise.prose import prose, title_and_cause
from trt_triage.advise.unexplained import add_next_step
from trt_triage.match import Analysis, Finding
from trt_triage.report import VERSION_ASK, Confirmation, Diagnosis, Environment, Report

GUESSES = 3


def write_report(analysis: Analysis, source: str | None = None) -> Report:
    """The report as it stands before anything is confirmed."""
    diagnoses = [describe(finding, analysis) for finding in analysis.findings]
    for diagnosis, finding in zip(diagnoses, analysis.findings, strict=True):
        add_next_step(diagnosis, finding, analysis.about(finding))
    return Report(
        source=source,
        outcome=analysis.outcome,
        environment=analysis.environment,
        diagnoses=diagnoses,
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
        diagnosis.guesses = _guesses(finding, analysis)
        diagnosis.missing = _asks_about_unknown(finding, analysis.environment)
    by_version = "speaker" in finding.captures or any(fix.versions for fix in diagnosis.fixes)
    if by_version and not analysis.environment.tensorrt:
        diagnosis.missing.append(VERSION_ASK)
    return diagnosis


def _guesses(finding: Finding, analysis: Analysis) -> list[str]:
    """Wording alone says little, so they also share the error's phase and speaker."""
    catalog = analysis.catalog
    speakers = [None] if finding.captures.get("speaker") else analysis.environment.products
    nearest = (entry.id for entry in catalog.nearest(finding.evidence[0].text, GUESSES))
    return [
        id
        for id in nearest
        if finding.phase() in catalog.pattern(id).phase and catalog.pattern(id).product in speakers
    ]


def _asks_about_unknown(finding: Finding, environment: Environment) -> list[str]:
    if "speaker" not in finding.captures:
        return ["the command and its whole output, with `2>&1`"]
    if environment.onnx is False:
        own = f"the model, the command and {environment.front_end}'s version"
        return ["the whole log, with `2>&1`", own]
    return [
        "the whole log of a run with `--verbose` and `2>&1`",
        "the model, or what `trt-triage reduce model.onnx -o small.onnx` cuts from it",
    ]
