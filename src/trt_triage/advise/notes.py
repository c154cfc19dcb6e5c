"""Warnings, errors that a run survived, and the limits of what this report can know."""

from trt_triage.advise.fixes import fixes_for
from trt_triage.advise.prose import prose
from trt_triage.match import Analysis, Finding
from trt_triage.report import Note


def notes_for(analysis: Analysis) -> list[Note]:
    notes = [_note(finding, analysis.about(finding)) for finding in analysis.warnings]
    return sorted(notes + _caveats(analysis), key=lambda note: note.harmless)


def _note(finding: Finding, analysis: Analysis) -> Note:
    pattern, values = finding.pattern, analysis.values(finding)
    title = prose(pattern.title, values) if pattern else "an error that no pattern explains"
    survived = pattern is None or pattern.is_failure
    return Note(
        pattern=finding.id,
        title=f"The run went on in spite of this: {title}" if survived else title,
        harmless=pattern is not None and pattern.role == "harmless",
        detail=prose(pattern.cause, values) if pattern else "",
        wording=pattern.wording if pattern else "",
        count=finding.repeats,
        evidence=finding.evidence[:1],
        fixes=fixes_for(finding, values, analysis),
    )


def _caveats(analysis: Analysis) -> list[Note]:
    caveats = {}
    if analysis.unfinished and not analysis.findings:
        caveats["The log ends before trtexec's verdict"] = (
            "It was cut off, or trtexec is still running, crashed or was killed. "
            "`trt-triage run -- trtexec ...` sees stderr and the exit signal."
        )
    if analysis.overflowed:
        caveats["The log holds more distinct errors than were read"] = (
            "Past 1 MiB of them, only new kinds of error and the end of the log are read."
        )
    kb = analysis.catalog.kb
    if analysis.findings and analysis.mainline and not kb.covers(analysis.mainline):
        caveats[f"TensorRT {analysis.mainline} is newer than the knowledge base"] = (
            f"Operators, flags and API are known up to {kb.newest}, and may have changed since."
        )
    return [Note(title=title, detail=detail, harmless=False) for title, detail in caveats.items()]
