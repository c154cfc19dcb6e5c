"""Diagnose a command's log, knowing how the command ended."""

from contextlib import suppress

from trt_triage.errors import InputError
from trt_triage.log.runs import is_opening
from trt_triage.pipeline import Case, Triager
from trt_triage.processes import describe_exit
from trt_triage.report import Confirmation, Diagnosis
from trt_triage.watch.command import Ended


def diagnose_ended(triager: Triager, ended: Ended) -> Case:
    """The exit status settles what the log alone leaves open."""
    case = None
    with suppress(InputError):  # The command printed nothing, or nothing that is text.
        case = triager.diagnose(ended.log.pieces())
    case = case or triager.diagnose("(no output)")
    report = case.report
    report.source = str(ended.log.path) if ended.log.path else None
    # That trtexec gave no verdict is all that a pipe could tell; the status says more.
    only_unfinished = all(is_opening(f.evidence[0].text) for f in case.analysis.findings)
    if report.diagnoses and not (only_unfinished and ended.returncode):
        return case
    if ended.returncode == 0:
        report.outcome = "succeeded"
        return case
    report.outcome, case.analysis.findings = "failed", []
    report.diagnoses = [
        Diagnosis(
            pattern=None,
            title=f"the command failed ({describe_exit(ended.returncode)})",
            cause="It printed no error that is known to come from TensorRT.",
            evidence=ended.last_line,
            confirmation=Confirmation(status="no-reproducer", detail="The log names no failure."),
        )
    ]
    return case
