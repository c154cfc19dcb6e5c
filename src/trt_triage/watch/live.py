"""Diagnose a log while it is being written, and tell each failure once."""

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from time import monotonic

from trt_triage.errors import InputError
from trt_triage.log import Log, read_chunks
from trt_triage.log.formats.detect import SAMPLE
from trt_triage.log.reader import Reader
from trt_triage.match import Finding
from trt_triage.pipeline import Case, Triager
from trt_triage.watch import judging
from trt_triage.watch.pipe import Pipe
from trt_triage.watch.progress import Progress

TICK = 0.05
QUIET = 0.6
"""Seconds of silence after which a failure is shown. The rest of a second is for diagnosing it."""
BUSY = 2.0
"""Seconds between looks at a stream that is never quiet."""

_SUCCEEDED = "The run went on and succeeded: the error shown above ({}) did not stop it."

Read = Callable[[float], bytes | None]
"""What came within a time limit, which may be nothing; None after the end."""


@dataclass
class _Shown:
    finding: Finding
    title: str
    stands: bool = True

    @property
    def place(self) -> str:
        return self.finding.evidence[0].place


class Watcher:
    def __init__(self, triager: Triager, show: Callable[[Case], None], live: bool) -> None:
        """Unless `live`, nothing is shown before `finish`."""
        self._triager, self._show, self.live = triager, show, live
        self.interrupted = False
        self._shown: list[_Shown] = []
        self._waiting: list[Finding] = []
        """The failures that the last look at a busy stream found, and did not show."""
        self._mentioned = False

    def read_pipe(self, descriptor: int, source: str | None) -> Case:
        """Read until the end or Ctrl-C. Raises InputError."""
        pipe = Pipe(descriptor)
        try:
            with pipe.ended_by_ctrl_c():
                log = self.follow(pipe.read, Progress(pipe.tail, always=False))
        except InputError:
            if pipe.interrupted:
                raise KeyboardInterrupt from None
            raise
        case, self.interrupted = self._triager.case_of(log, source), pipe.interrupted
        return (without_interruption(case) if self.interrupted else case).observe()

    def follow(self, read: Read, progress: Progress) -> Log:
        """Read to the end. Raises InputError."""
        reader = Reader(self._triager.catalog.needles, self._triager.catalog.vocabulary)

        def look(quiet: bool) -> None:
            if self.live:
                self._look(reader.log(), quiet, progress)

        with closing(_pieces(read, look, progress)) as pieces:
            return reader.read(read_chunks(pieces))

    def finish(self, case: Case) -> None:
        """Show what has not been shown, and what became of the rest."""
        if not self._shown:
            self._show(case)
            return
        titled = list(zip(case.analysis.findings, case.report.diagnoses, strict=False))
        told = [
            index
            for index, (finding, diagnosis) in enumerate(titled)
            for shown in self._shown
            if shown.finding.same_failure(finding) and shown.title == diagnosis.title
        ]
        fresh = [index for index in range(len(case.report.diagnoses)) if index not in told]
        fates = " ".join(_fate(shown, case) for shown in self._shown)
        self._show(_remark(case, fates, with_notes=not fresh))
        if fresh:
            self._show(case.select(fresh))

    def _look(self, log: Log, quiet: bool, progress: Progress) -> None:
        case = self._triager.case_of(log)
        for remark in self._changes(case):
            progress.clear()
            self._show(_remark(case, remark, with_notes=False))
        waiting, self._waiting = self._waiting, []
        for index, finding in enumerate(case.analysis.findings):
            known = any(shown.finding.same_failure(finding) for shown in self._shown)
            if known or judging.is_premature(log, finding):
                continue
            earlier = next((other for other in waiting if other.same_failure(finding)), None)
            if quiet or (earlier and judging.is_lasting(log, finding, earlier)):
                progress.clear()
                alone = case.only(index).observe()
                self._show(alone)
                self._shown.append(_Shown(finding, alone.report.diagnoses[0].title))
                continue
            self._waiting.append(finding)
            if earlier and not self._mentioned:
                self._mentioned = True
                progress.clear()
                place = finding.evidence[0].place
                print(
                    f"The program goes on after an error ({place}). Ctrl-C gives the report.",
                    file=sys.stderr,
                )

    def _changes(self, case: Case) -> Iterator[str]:
        for shown in self._shown:
            again = _index_of(shown, case) is not None
            if shown.stands and not again and case.report.outcome == "succeeded":
                shown.stands = False
                yield _SUCCEEDED.format(shown.place)
            elif again and not shown.stands:
                shown.stands = True
                yield f"The failure shown above ({shown.place}) has come back."


def without_interruption(case: Case) -> Case:
    """A Python program prints a traceback on the same Ctrl-C that ends the reading."""
    texts = [finding.evidence[0].text for finding in case.analysis.findings]
    case = case.select([at for at, text in enumerate(texts) if text != "KeyboardInterrupt"])
    if texts and not case.report.diagnoses:
        case.report.outcome = "inconclusive"
    return case


def _index_of(shown: _Shown, case: Case) -> int | None:
    findings = enumerate(case.analysis.findings)
    return next((at for at, finding in findings if finding.same_failure(shown.finding)), None)


def _fate(shown: _Shown, case: Case) -> str:
    index = _index_of(shown, case)
    if index is None and case.report.outcome == "succeeded":
        return _SUCCEEDED.format(shown.place) if shown.stands else ""
    if index is None:
        return f"In the whole log, the error shown above ({shown.place}) is not a root cause."
    diagnosis = case.report.diagnoses[index]
    if diagnosis.title != shown.title:
        return f"Later lines say more of the failure shown above ({shown.place})."
    seen = f", seen {diagnosis.repeats:,} times" * (diagnosis.repeats > 1)
    return f"The failure shown above ({shown.place}) stands{seen}."


def _remark(case: Case, headline: str, with_notes: bool) -> Case:
    """A report with no diagnosis, so that it is rendered and redacted like any other."""
    remark = case.select([])
    remark.report.headline = headline.strip() or None
    remark.report.notes = case.report.notes * with_notes
    return remark


def _pieces(
    read: Read, look: Callable[[bool], None], progress: Progress
) -> Generator[bytes, None, None]:
    """Every step after this one has passed on what it can by the time that it asks for more."""
    start, sampled, unseen = b"", False, False
    heard = due = monotonic()
    try:
        while (data := read(TICK)) is not None:
            now = monotonic()
            if data:
                due = due if unseen else max(due, now + BUSY)
                heard, unseen = now, True
            quiet = now - heard >= QUIET
            wanted = unseen and (quiet or now >= due)
            # The format is told from the first piece, so that is made as long as time allows.
            start += data
            sampled = sampled or wanted or len(start) >= SAMPLE
            if sampled and start:
                piece, start = start, b""
                yield piece
            if wanted:
                look(quiet)
                done = monotonic()
                due, unseen = done + max(BUSY, 10 * (done - now)), not quiet
            progress.show()
        yield start
    finally:
        progress.clear()
