"""Warnings, errors that a run survived, and the limits of what this report can know."""

from trt_triage.advise.fixes import fixes_for
from trt_triage.advise.prose import title_and_cause
from trt_triage.advise.unexplained import stopped_note
from trt_triage.log.facts import command_flags
from trt_triage.match import Analysis, Finding
from trt_triage.match.finding import PassedRun
from trt_triage.report import Environment, Note

MAX_DIFFERENCES = 8


def notes_for(analysis: Analysis) -> list[Note]:
    notes = [_note(finding, analysis.about(finding)) for finding in analysis.warnings]
    if analysis.passed:
        notes.insert(0, _passed_run(analysis.passed, analysis.environment))
    if stopped := stopped_note(analysis):
        notes.insert(0, stopped)
    return sorted(notes + _caveats(analysis), key=lambda note: note.harmless)


def _note(finding: Finding, analysis: Analysis) -> Note:
    pattern, values = finding.pattern, analysis.values(finding)
    case, title, cause = finding.case(values), "an error that no pattern explains", ""
    if pattern:
        title, cause = title_and_cause(pattern, case, values)
    survived = pattern is None or pattern.is_failure
    return Note(
        pattern=finding.id,
        title=f"The run went on in spite of this: {title}" if survived else title,
        harmless=pattern is not None and pattern.role == "harmless",
        detail=cause,
        wording="\n".join(part.wording for part in (pattern, case) if part),
        count=finding.repeats,
        evidence=finding.evidence[:1],
        fixes=fixes_for(finding, values, analysis),
    )


def _passed_run(passed: PassedRun, failed: Environment) -> Note:
    other = passed.environment
    differences = []
    if failed.tensorrt and other.tensorrt and failed.tensorrt != other.tensorrt:
        differences.append(f"the release ({other.tensorrt})")
    if failed.command and other.command:
        before, after = command_flags(failed.command), command_flags(other.command)
        changed = (name for name in after | before if before.get(name) != after.get(name))
        differences += [f"`--{name}`" for name in changed if name.isalnum()][:MAX_DIFFERENCES]
    if differences:
        detail = f"It differs from the one that failed in {', '.join(differences)}."
    elif failed.command and other.command:
        detail = "It had the same flags, so what differs is a file, the machine or chance."
    else:
        detail = "The log does not show what was different."
    title = "Another process in this log passed" if passed.alongside else "A later run passed"
    return Note(title=title, detail=detail, harmless=False, evidence=[passed.success])


def _caveats(analysis: Analysis) -> list[Note]:
    caveats = {}
    if analysis.overruled:
        caveats["trtexec said PASSED, but the plan did not load"] = (
            "With `--skipInference` or `--buildOnly` it passes and exits with 0 all the same."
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
