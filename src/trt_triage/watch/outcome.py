"""Diagnose a log, knowing how its command ended."""

from dataclasses import replace

from trt_triage.advise import write_report
from trt_triage.errors import InputError
from trt_triage.log import Chunk, Log, read_chunks, read_log
from trt_triage.log.runs import is_opening
from trt_triage.pipeline import Case, Triager
from trt_triage.processes import describe_exit
from trt_triage.report import Confirmation, Diagnosis, Note
from trt_triage.watch import judging
from trt_triage.watch.command import Ended
from trt_triage.watch.live import without_interruption


def diagnose_ended(triager: Triager, ended: Ended) -> Case:
    """The exit status settles what the log alone leaves open."""
    needles, vocabulary = triager.catalog.needles, triager.catalog.vocabulary
    try:
        log = read_log(read_chunks(ended.log.pieces()), needles, vocabulary)
    except InputError:  # The command printed nothing, or nothing that is text.
        log = read_log([Chunk(b"(no output)")], needles, vocabulary)
    if ended.returncode is None:
        case = without_interruption(triager.case_of(log))
    elif ended.returncode == 0:
        case = _after_clean_exit(triager.case_of(log), log)
    else:
        case = _after_bad_exit(triager.case_of(log), ended, ended.returncode)
    case.report.source = str(ended.log.path) if ended.log.path else None
    return case.observe()


def _after_clean_exit(case: Case, log: Log) -> Case:
    """An error that the program went past becomes a note. A failure that it swallowed stays one."""
    past = [finding for finding in case.analysis.findings if judging.was_gone_past(log, finding)]
    failures = [finding for finding in case.analysis.findings if finding not in past]
    analysis = replace(
        case.analysis,
        outcome="failed" if failures else "succeeded",
        findings=failures,
        warnings=[*past, *case.analysis.warnings],
        passed=case.analysis.passed if failures else None,
    )
    report = write_report(analysis)
    report.notes[:0] = log.notes
    if failures:
        title = "The command exited with 0 all the same"
        detail = "Its log shows that the work failed, so trt-triage exits with 1."
        report.notes.insert(0, Note(title=title, detail=detail, harmless=False))
    return Case(analysis, report, case.machine)


def _after_bad_exit(case: Case, ended: Ended, returncode: int) -> Case:
    # That trtexec gave no verdict is all that a pipe could tell; the status says more.
    if not all(is_opening(finding.evidence[0].text) for finding in case.analysis.findings):
        return case
    case.report.outcome, case.analysis.findings = "failed", []
    case.report.diagnoses = [
        Diagnosis(
            pattern=None,
            title=f"the command failed ({describe_exit(returncode)})",
            cause="It printed no error that is known to come from TensorRT.",
            evidence=ended.last_line,
            confirmation=Confirmation(status="no-reproducer", detail="The log names no failure."),
        )
    ]
    return case
