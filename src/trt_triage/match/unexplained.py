"""The errors of a run that no pattern explains, and which of them to show as the root."""

import re
from collections.abc import Sequence
from itertools import takewhile

from trt_triage.log import Message
from trt_triage.log.runs import is_opening
from trt_triage.log.tracebacks import announces_traceback, is_chained, is_frame, raised_in
from trt_triage.match.finding import MAX_EVIDENCE, Finding
from trt_triage.match.hits import Captures, Hit, RunScan

_TERMINATE = "terminate called"
_ERROR_WORDS = re.compile(r"\b(?:error|fail|cannot|could not|unable|invalid|unsupported)", re.I)
_PARTING_WORDS = re.compile(
    r"[Ff]ailed to \w|(?!No |None )[A-Z][a-z]+(?: [A-Za-z]+){0,3} failed[:!]"
)


class Unexplained:
    def __init__(self, scan: RunScan, hits: Sequence[Hit]) -> None:
        self._scan, self._messages = scan, scan.log.messages
        matched = {position for hit in hits for position in hit.messages}
        # C++ announces an exception on one line, and gives its text on the next.
        matched |= {at - 1 for at in matched if at and _TERMINATE in self._messages[at - 1].text}
        self._unmatched = [position for position in scan.run.span if position not in matched]

    def errors(self) -> list[int]:
        """Anyone's errors."""
        return [p for p in self._unmatched if self._messages[p].severity == "error"]

    def tensorrt_errors(self, roots: Sequence[Hit]) -> list[int]:
        """TensorRT's own errors, less those of a node in `roots` and those that a run went past."""
        scan = self._scan
        explained = {report.start for hit in roots if (report := scan.report_at(hit.position))}
        found = []
        for position in self._unmatched:
            message, report = self._messages[position], scan.report_at(position)
            if position <= scan.survived or (report and report.start in explained):
                continue
            in_report = report is not None and position >= report.start
            own_error = message.severity == "error" and message.from_tensorrt
            if (report and position == report.description) or (own_error and not in_report):
                found.append(position)
        return found

    def opens_run(self, hit: Hit) -> bool:
        return is_opening(self._messages[hit.position].text)

    def ends_run(self, hit: Hit) -> bool:
        return self._messages[hit.position].ending is not None

    def finding(self, position: int) -> Finding:
        """The error at `position`, with the lines that complete it."""
        scan, text = self._scan, self._messages[position].text
        report = scan.report_at(position)
        stop = report.end if report and position >= report.start else position + 1
        opens = text.endswith(":") or _TERMINATE in text
        shown = list(range(position, min(max(stop, position + 1 + opens), scan.run.span.stop)))
        if report and report.description is not None and position < report.start:
            shown.append(report.description)
        evidence = [scan.quote(range(at, at + 1)) for at in shown[:MAX_EVIDENCE]]
        finding = Finding(None, None, position, evidence, self._origin(position), report)
        finding.identify(scan.catalog)
        return finding

    def _origin(self, position: int) -> Captures:
        """Whose error it is."""
        if self._scan.report_at(position):
            return {"speaker": "parser"}
        if self._messages[position].from_tensorrt:
            return {"speaker": "tensorrt"}
        return {
            **raised_in(self._messages[max(self._scan.run.span.start, position - 5) : position])
        }

    def _most_telling(self, errors: Sequence[int]) -> Finding:
        """The first; but a line that only brings in a traceback yields to its exception."""
        first, *later = sorted(errors)
        raised = later and not is_frame(self._messages[later[0]].text)
        if raised and announces_traceback(self._messages[first : first + 2]):
            first, *later = later
        finding = self.finding(first)
        between = zip([first, *later], later, strict=False)
        chain = takewhile(lambda pair: is_chained(self._messages[pair[0] : pair[1]]), between)
        for _, last in list(chain)[-1:]:
            finding.evidence.insert(1, self._scan.quote(range(last, last + 1)))
        return finding

    def last_resort(self, closing: Sequence[Hit]) -> Finding | None:
        """With no root error from TensorRT: any other error, or else a line that closes one."""
        scan, verdict = self._scan, self._scan.run.verdict
        success = scan.claimed
        # trtexec's opening banner is all that is left of a run that never gave its verdict.
        opening = [hit for hit in closing if self.opens_run(hit) and verdict == "unfinished"]
        closing = [hit for hit in closing if not self.opens_run(hit)]
        closing = [hit for hit in closing if hit.position > scan.survived or self.ends_run(hit)]
        errors = [position for position in self.errors() if position > success]
        unmatched = [position for position in self._unmatched if position > success]
        if closing:
            # A root error often has no prefix at all, and comes just before the closing line.
            before = [p for p in unmatched if 0 < closing[0].position - p <= 3]
            errors += [p for p in before if _sounds_like_error(self._messages[p])]
        if errors:
            return self._most_telling(errors)
        if hit := next(iter(closing or opening), None):
            return Finding(
                None, hit.pattern, hit.position, [scan.quote(hit.messages)], hit.captures
            )
        last = scan.run.span.stop - 1
        gave_up = verdict is None and last in unmatched and _gives_up(self._messages[last])
        closed = verdict == "failed" and self._messages[last].text.startswith("&&&& FAILED")
        return self.finding(last) if closed or gave_up else None


def _sounds_like_error(message: Message) -> bool:
    return (
        message.severity is None and " " in message.text and bool(_ERROR_WORDS.search(message.text))
    )


def _gives_up(message: Message) -> bool:
    """Programs print these words with no level, and also carry on after them; so ask at the end."""
    return message.severity is None and bool(_PARTING_WORDS.match(message.text))
