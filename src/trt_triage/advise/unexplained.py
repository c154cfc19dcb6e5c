"""What can be said where no pattern explains a log: whose error it is, and the next step."""

import re
from dataclasses import replace

from trt_triage.advise.fixes import fixes_for
from trt_triage.advise.prose import title_and_cause
from trt_triage.catalog.pattern import Case, Pattern
from trt_triage.match import Analysis, Finding
from trt_triage.report import Diagnosis, Fix, Note


def add_next_step(diagnosis: Diagnosis, finding: Finding, analysis: Analysis) -> None:
    """A closing line has advice of its own, unless the log names a file that says more."""
    if finding.pattern is None or (finding.id is None and analysis.environment.files.log):
        diagnosis.title, diagnosis.cause, diagnosis.fixes, diagnosis.wording = _advice(
            finding, analysis
        )


def stopped_note(analysis: Analysis) -> Note | None:
    """For a log that ends in the middle of TensorRT's work, with no error."""
    if analysis.outcome != "inconclusive" or not analysis.environment.last_layer:
        return None
    title, cause, fixes, wording = _advice(Finding(None, None, 0, [], {"stopped": 1}), analysis)
    return Note(title=title, detail=cause, fixes=fixes, wording=wording, harmless=False)


def _advice(finding: Finding, analysis: Analysis) -> tuple[str, str, list[Fix], str]:
    data = analysis.catalog.kb_data("unexplained")
    pattern = Pattern.model_construct(case=[Case.model_validate(case) for case in data["case"]])
    captures = dict(finding.captures)
    for expression in data["captures"]:
        for evidence in finding.evidence:
            if found := re.search(expression, evidence.text):
                captures = found.groupdict() | captures
    finding = replace(finding, pattern=pattern, captures=captures)
    values = analysis.values(finding)
    case = finding.case(values)
    assert case, "the last case always holds"
    title, cause = title_and_cause(pattern, case, values)
    return title, cause, fixes_for(finding, values, analysis), case.wording
