"""Sort one run's hits and unexplained errors into root causes, consequences and warnings."""

import re
from collections.abc import Callable, Iterable

from trt_triage.log import Message, ParserReport
from trt_triage.log.runs import engine_completed, reports_success
from trt_triage.match.finding import Finding
from trt_triage.match.hits import Hit, RunScan
from trt_triage.report import Evidence

MAX_EVIDENCE = 6
MAX_FINDINGS = 20

_ERROR_WORDS = re.compile(r"\b(?:error|fail|cannot|could not|unable|invalid|unsupported)", re.I)
_PARTING_WORDS = re.compile(
    r"[Ff]ailed to \w|(?!No |None )[A-Z][a-z]+(?: [A-Za-z]+){0,3} failed[:!]"
)


class Ranking:
    """TensorRT prints a cause before its consequences, so this walks the run in order."""

    def __init__(self, scan: RunScan) -> None:
        self.failures: list[Finding] = []
        self.warnings: list[Finding] = []
        self._scan = scan
        self._messages = scan.log.messages
        self._hits = scan.hits()
        self._matched = {position for hit in self._hits for position in hit.messages}
        self._explained = {id for hit in self._hits for id in hit.pattern.explains}
        self._causes_in: dict[int, set[str]] = {}
        for hit in self._hits:
            if hit.pattern.role == "cause" and (report := self._report_around(hit.position)):
                self._causes_in.setdefault(report.start, set()).add(hit.id)
        stale = [hit for hit in self._hits if hit.pattern.cured_by_rebuild]
        success = self._last(reports_success) if stale else -1
        self._rebuilt_at = success if stale and stale[0].position < success else -1
        self._rank()

    def _rank(self) -> None:
        for hit in self._hits:
            if hit.pattern.role in ("warning", "harmless") and hit.id not in self._explained:
                self._merge_or_add(self.warnings, hit)
        roots = [h for h in self._hits if h.pattern.is_failure and h.id not in self._explained]
        roots = [h for h in roots if not (h.pattern.last_resort and self._follows_an_error(h))]
        events: list[tuple[int, Hit | None]] = [(hit.position, hit) for hit in roots]
        events += [(position, None) for position in self._unknown_tensorrt_errors(roots)]
        for position, root in sorted(events, key=lambda event: event[0]):
            if root is None:
                self._add_unknown(position)
            elif root.pattern.cured_by_rebuild and position < self._rebuilt_at:
                self._merge_or_add(self.warnings, root)
            elif not self._is_consequence(root):
                self._merge_or_add(self.failures, root)
            elif self.failures and root.id == self.failures[-1].id:
                self._merge(self.failures[-1], root)
        if self._scan.run.verdict == "passed":
            self.warnings += self.failures
            self.failures = []
        elif not self.failures:
            self.failures = list(filter(None, [self._last_resort()]))
        self._count_follow_on()

    def _follows_an_error(self, hit: Hit) -> bool:
        """Anyone's error or closing line, other than this pattern's own or a harmless one."""
        earlier = [h for h in self._hits if h.position < hit.position]
        unmatched = set(range(self._scan.run.span.start, hit.position)) - self._matched
        return any(h.pattern.role == "follow-on" for h in earlier) or any(
            self._messages[position].severity == "error" for position in unmatched
        )

    def _report_around(self, position: int) -> ParserReport | None:
        report = self._scan.report_at(position)
        return report if report and position >= report.start else None

    def _is_consequence(self, hit: Hit) -> bool:
        report = self._scan.report_at(hit.position)
        if hit.pattern.role == "symptom":
            has_cause = report is not None and report.start in self._causes_in
            return has_cause or any(not self._stands_apart(report, f) for f in self.failures)
        layer = hit.captures.get("layer")
        return any(
            (report is not None and finding.report is report)
            or (finding.id != hit.id and layer and finding.captures.get("layer") == layer)
            for finding in self.failures
        )

    @staticmethod
    def _stands_apart(report: ParserReport | None, finding: Finding) -> bool:
        """The parser reports each bad node on its own."""
        if report is None or finding.report is None:
            return False
        return report.index not in (None, -1, finding.report.index) and report.op != finding.op

    def _merge_or_add(self, findings: list[Finding], hit: Hit) -> None:
        finding = Finding(hit.id, hit.pattern, hit.position, [self._quote(hit.messages)])
        finding.captures, finding.rivals = dict(hit.captures), hit.rivals
        finding.repeats = self._messages[hit.position].repeats
        finding.report = self._own_report(hit)
        finding.identify(self._scan.catalog)
        for earlier in findings:
            if earlier.same_failure(finding):
                self._merge(earlier, hit)
                return
        if len(findings) < MAX_FINDINGS:
            findings.append(finding)
            for clue in self._scan.clues(hit):
                self._absorb(finding, clue)

    def _own_report(self, hit: Hit) -> ParserReport | None:
        """An error just before a report led to it, unless the report gives a cause of its own."""
        report = self._scan.report_at(hit.position)
        if report is None or hit.position >= report.start:
            return report
        leads_to_it = hit.id in self._causes_in.get(report.start, {hit.id})
        return report if hit.pattern.is_failure and leads_to_it else None

    def _merge(self, finding: Finding, hit: Hit) -> None:
        layers = {finding.captures.get("layer"), hit.captures.get("layer")} - {None}
        if len(layers) > 1 or not hit.pattern.is_failure:
            finding.repeats += self._messages[hit.position].repeats
        if len(layers) <= 1:
            if finding.report is None or finding.report.op is None:
                finding.report = self._own_report(hit) or finding.report
            self._absorb(finding, hit)

    def _absorb(self, finding: Finding, hit: Hit) -> None:
        finding.captures = hit.captures | finding.captures
        finding.identify(self._scan.catalog)
        quote = self._quote(hit.messages)
        known = any(e.text in quote.text or quote.text in e.text for e in finding.evidence)
        if not known and len(finding.evidence) < MAX_EVIDENCE:
            finding.evidence.append(quote)

    def _unknown_tensorrt_errors(self, roots: Iterable[Hit]) -> list[int]:
        """TensorRT's own errors that nothing matched, and that no later success outlived."""
        span = self._scan.run.span
        survived = self._last(engine_completed) if self._scan.run.verdict != "failed" else -1
        explained = {r.start for hit in roots if (r := self._scan.report_at(hit.position))}
        found = []
        for position in range(max(span.start, survived + 1), span.stop):
            message, report = self._messages[position], self._scan.report_at(position)
            if position in self._matched or (report and report.start in explained):
                continue
            if report and position >= report.start:
                found += [position] * (position == report.description)
            elif message.severity == "error" and message.from_tensorrt:
                found.append(position)
        return found

    def _add_unknown(self, position: int) -> None:
        report = self._scan.report_at(position)
        if any(not self._stands_apart(report, earlier) for earlier in self.failures):
            return
        if len(self.failures) < MAX_FINDINGS:
            self.failures.append(self._unknown(position))

    def _unknown(self, position: int) -> Finding:
        report = self._scan.report_at(position)
        stop = report.end if report and position >= report.start else position + 1
        opens = (
            self._messages[position].text.endswith(":")
            or "terminate called" in self._messages[position].text
        )
        stop = min(max(stop, position + 1 + opens), self._scan.run.span.stop)
        evidence = [self._quote(range(at, at + 1)) for at in range(position, stop)]
        if report and report.description is not None and position < report.start:
            evidence.append(self._quote(range(report.description, report.description + 1)))
        finding = Finding(None, None, position, evidence[:MAX_EVIDENCE], report=report)
        finding.identify(self._scan.catalog)
        return finding

    def _last_resort(self) -> Finding | None:
        """With no root error from TensorRT: any other error, or else a line that closes one."""
        run = self._scan.run
        closing = [hit for hit in self._hits if hit.pattern.role == "follow-on"]
        closing = [hit for hit in closing if hit.id not in self._explained]
        closing = [hit for hit in closing if hit.position > self._rebuilt_at]
        start = run.span.start
        if run.verdict != "failed":
            start = max(start, self._last(reports_success) + 1)
            closing = [hit for hit in closing if hit.position > self._last(engine_completed)]
        unmatched = [p for p in range(start, run.span.stop) if p not in self._matched]
        errors = [p for p in unmatched if self._messages[p].severity == "error"]
        if closing:
            # A root error often has no prefix at all, and comes just before the closing line.
            before = [p for p in unmatched if 0 < closing[0].position - p <= 3]
            errors += [p for p in before if _sounds_like_error(self._messages[p])]
        if errors:
            return self._unknown(min(errors))
        if closing:
            hit = closing[0]
            quote = [self._quote(hit.messages)]
            return Finding(None, hit.pattern, hit.position, quote, dict(hit.captures))
        last = run.span.stop - 1
        gave_up = run.verdict is None and last in unmatched and _gives_up(self._messages[last])
        return self._unknown(last) if run.verdict == "failed" or gave_up else None

    def _count_follow_on(self) -> None:
        ends = [finding.position for finding in self.failures[1:]] + [self._scan.run.span.stop]
        for finding, end in zip(self.failures, ends, strict=False):
            later = self._messages[finding.position + 1 : end]
            lines = {message.line for message in later if message.severity == "error"}
            finding.follow_on = len(lines - {self._messages[finding.position].line})

    def _last(self, test: Callable[[Message], bool]) -> int:
        return next((p for p in reversed(self._scan.run.span) if test(self._messages[p])), -1)

    def _quote(self, positions: range) -> Evidence:
        messages = self._messages[positions.start : positions.stop]
        return Evidence(line=messages[0].line, text=" ".join(m.text for m in messages))


def _sounds_like_error(message: Message) -> bool:
    return message.severity is None and bool(_ERROR_WORDS.search(message.text))


def _gives_up(message: Message) -> bool:
    """Programs print these words with no level, and also carry on after them; so ask at the end."""
    return message.severity is None and bool(_PARTING_WORDS.match(message.text))
