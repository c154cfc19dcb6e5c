"""What a log's failure is worth while the program still runs, or once it has exited with 0."""

import re
from collections.abc import Sequence

from trt_triage.log import Log, Message, Run
from trt_triage.log.facts import banner_command, command_flags
from trt_triage.log.runs import engine_completed, is_opening, reports_success
from trt_triage.log.tracebacks import HEADER, is_frame
from trt_triage.match import Finding

_RAISED = rf"{re.escape(HEADER)}|^terminate called"
_VERB = r"\b(?:saved|written|wrote|built|serialized)\b"
_MADE = rf"(?i){_VERB}.*(?:engine|plan)\b|(?:engine|plan)\b.*{_VERB}"
_NOT = r"(?i)\b(?:no|not|never|cannot|fail\w*|error)\b|n't"


def is_premature(log: Log, finding: Finding) -> bool:
    """It would be a failure if the log ended here, but the log does not yet say that it is one."""
    run, root, later = _around(log, finding)
    if is_opening(root.text):
        return True
    if _gave_up(run, root, later):
        return False
    if is_frame(root.text) or (finding.pattern is None and root.row == log.cut_row):
        return True
    if root.severity == "warning" or (root.severity is None and finding.pattern is None):
        return not any(message.severity == "error" for message in later)
    # trtexec that goes on after an error will give its verdict; a rebuild may cure what led to it.
    last_error = max((at for at, m in enumerate(later) if m.severity == "error"), default=-1)
    since = later[last_error + 1 :]
    goes_on = run.verdict == "unfinished" and not finding.report and not finding.follow_on
    return any(m.means("rebuilding") for m in since) or (goes_on and any(m.severity for m in since))


def is_lasting(log: Log, finding: Finding, earlier: Finding) -> bool:
    """In a stream that is never quiet: its run is over, or it is a server's and keeps coming."""
    run, root, later = _around(log, finding)
    return _gave_up(run, root, later) or (not run.verdict and finding.repeats > earlier.repeats)


def was_gone_past(log: Log, finding: Finding) -> bool:
    """Given that the command exited with 0, whether the work was done in spite of this."""
    run, root, later = _around(log, finding)
    if run.verdict:
        return any(_is_second_try(log, run, other) for other in log.runs)
    afterwards = [m for m in log.messages if m.speaker == root.speaker and m.row > root.row]
    # No builder gets past a fault of the model, whatever the program then claims.
    in_model = finding.report or finding.about
    if run.death is None and any(
        map(engine_completed if in_model else _claims_success, afterwards)
    ):
        return True
    if _gave_up(run, root, later) or finding.report:
        return False
    before = log.messages[run.span.start : finding.position]
    if any(map(reports_success, before)):
        return True
    raised = any(re.search(_RAISED, message.text) for message in (*before, root))
    known = finding.pattern is not None or root.from_tensorrt
    return root.severity == "warning" or not (known or raised)


def _claims_success(message: Message) -> bool:
    """Beside a clean exit, a script's own words for it will do."""
    text = message.text if message.severity in (None, "info") else ""
    return reports_success(message) or bool(re.search(_MADE, text) and not re.search(_NOT, text))


def _around(log: Log, finding: Finding) -> tuple[Run, Message, Sequence[Message]]:
    run = next(run for run in log.runs if finding.position in run.span)
    return run, log.messages[finding.position], log.messages[finding.position + 1 : run.span.stop]


def _gave_up(run: Run, root: Message, later: Sequence[Message]) -> bool:
    return run.verdict == "failed" or any(message.ending for message in (root, *later))


def _is_second_try(log: Log, failed: Run, other: Run) -> bool:
    """A later run of trtexec that passed on the same model, or wrote the same engine."""
    first, second = (log.messages[run.span.start] for run in (failed, other))
    if other.verdict != "passed" or second.row < first.row or second.speaker != first.speaker:
        return False
    return bool(_files(log, failed) & _files(log, other))


def _files(log: Log, run: Run) -> set[str]:
    banner = "" if run.banner is None else log.messages[run.banner].text
    flags = command_flags(banner_command(banner))
    return {flags[name] for name in ("onnx", "saveEngine", "loadEngine") if name in flags}
