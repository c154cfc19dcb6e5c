"""Sort one run's hits and unexplained errors into root causes, consequences and warnings."""

from functools import cached_property
from math import inf

from trt_triage.log import ParserReport
from trt_triage.log.repeats import kind_of
from trt_triage.match.context import phases_of
from trt_triage.match.finding import MAX_EVIDENCE, Finding
from trt_triage.match.hits import Hit, RunScan
from trt_triage.match.releases import narrowed_releases
from trt_triage.match.unexplained import Unexplained
from trt_triage.match.warned import ErrorsAfterWarnings
from trt_triage.report import Environment, Evidence, Phase

MAX_FINDINGS = 20
TOGETHER = 4
"""Errors within so many messages, with no closing line between them, are of one failure."""


class Ranking:
    """TensorRT prints a cause before its consequences, so this walks the run in order."""

    def __init__(self, scan: RunScan) -> None:
        self.failures: list[Finding] = []
        self.warnings: list[Finding] = []
        self.run = scan.run
        self._scan = scan
        self._messages = scan.log.messages
        hits = scan.hits()
        self._unexplained = Unexplained(scan, hits)
        self._causes_in: dict[int, set[str]] = {}
        for hit in hits:
            if hit.pattern.role == "cause" and (report := self._report_around(hit.position)):
                self._causes_in.setdefault(report.start, set()).add(hit.id)
        explained = {id for hit in hits for id in hit.pattern.explains}
        self._hits = hits
        self._borne_out: dict[int, int] = {}
        self._rank([hit for hit in hits if hit.id not in explained])
        for finding in self.failures:
            self._quote_explained(finding, hits)
            self._quote_error_of_warning(finding)
            own = phases_of(self._messages[finding.position])
            finding.own_phases = ["parse"] if finding.report else own
            finding.phases = self._phases_around(finding.position)

    @cached_property
    def environment(self) -> Environment:
        """The run's context."""
        first = self.failures[0] if self.failures else None
        patterns = (f.pattern for f in (*self.failures, *self.warnings) if f.pattern)
        implied = [p.product for p in patterns if p.product and p.role != "harmless"]
        environment = self._scan.context.read(first.position if first else None, implied)
        reached = (p for at in reversed(self.run.span) for p in phases_of(self._messages[at]))
        environment.phase = first.phase() if first else next(reached, None)
        failing = first.pattern.versions if first and first.pattern else ""
        environment.inferred = narrowed_releases(environment, failing, self._scan.catalog.kb)
        return environment

    @property
    def passed(self) -> bool:
        return not self.failures and self._scan.claimed >= 0

    @property
    def has_stderr(self) -> bool:
        return self._scan.last(lambda message: message.severity in ("error", "warning")) >= 0

    def success(self) -> Evidence:
        """The line that says that the run passed."""
        return self._scan.quote(range(self._scan.claimed, self._scan.claimed + 1))

    def _phases_around(self, at: int) -> list[Phase]:
        """By the line that closes the failure, then by the run's progress."""
        span = self.run.span
        closing = (h.pattern for h in self._hits if h.position > at and not h.pattern.is_failure)
        closed = [p.phase[0] for p in closing if p.role == "follow-on" and len(p.phase) == 1]
        before = (phases_of(self._messages[p]) for p in range(at - 1, span.start - 1, -1))
        after = (phases_of(self._messages[p]) for p in range(at + 1, span.stop))
        return [*closed[:1], *next(filter(None, before), []), *next(filter(None, after), [])]

    def _rank(self, hits: list[Hit]) -> None:
        for hit in hits:
            if hit.pattern.role in ("warning", "harmless"):
                self._merge_or_add(self.warnings, hit)
        closing = [hit for hit in hits if hit.pattern.role == "follow-on"]
        first_error = self._first_error(closing)
        roots = [hit for hit in hits if hit.pattern.is_failure]
        roots = [h for h in roots if not (h.pattern.last_resort and first_error < h.position)]
        roots = self._without_bystanders(roots)
        events: list[tuple[int, Hit | None]] = [(hit.position, hit) for hit in roots]
        events += [(position, None) for position in self._unexplained.tensorrt_errors(roots)]
        events.sort(key=lambda event: event[0])
        rebuilt_at = self._rebuilt_at(events)
        for position, root in events:
            if root is None:
                self._add_unknown(position)
            elif self._went_past(root, rebuilt_at):
                self._merge_or_add(self.warnings, root)
            elif not self._is_consequence(root):
                self._merge_or_add(self.failures, root)
            elif self.failures and root.id == self.failures[-1].id:
                self._merge(self.failures[-1], root)
        if self._scan.run.verdict == "passed":
            self.warnings += self.failures
            self.failures = []
        elif not self.failures:
            last = self._unexplained.last_resort([h for h in closing if h.position > rebuilt_at])
            self.failures = [last] if last else []
        self._count_follow_on()
        self._lead_with_most_specific(closing)

    def _lead_with_most_specific(self, closing: list[Hit]) -> None:
        """Of errors that come together, one that states a cause says more than those before it."""
        if not self.failures:
            return
        start = self.failures[0].position
        end = min([start + TOGETHER, *(hit.position for hit in closing if hit.position > start)])
        together = [finding for finding in self.failures if finding.position <= end]
        stated = [f for f in together if f.pattern and f.pattern.role == "cause"]
        self.failures.sort(key=lambda finding: all(finding is not f for f in stated[:1]))

    def _first_error(self, closing: list[Hit]) -> float:
        """The first error that the run did not go past, and that says more than that it ended."""
        unexplained, scan = self._unexplained, self._scan
        said = [h for h in closing if not (unexplained.opens_run(h) or unexplained.ends_run(h))]
        errors = [position for position in unexplained.errors() if position > scan.claimed]
        return min(
            [*errors, *(h.position for h in said if h.position > scan.survived)], default=inf
        )

    def _without_bystanders(self, roots: list[Hit]) -> list[Hit]:
        """A mere warning is no root when TensorRT's next error is about something else."""
        warned = [hit for hit in roots if self._messages[hit.position].severity == "warning"]
        if not warned:
            return roots
        errors, bystanders = ErrorsAfterWarnings(self._scan, self._hits), set()
        for hit in warned:
            if (error := errors.next_after(hit)) is None:
                continue
            if errors.bears_out(error, hit):
                self._borne_out[hit.position] = error
            else:
                bystanders.add(id(hit))
                self._merge_or_add(self.warnings, hit)
        return [hit for hit in roots if id(hit) not in bystanders]

    def _quote_error_of_warning(self, finding: Finding) -> None:
        """The error that makes a warning a root stays in sight."""
        if (error := self._borne_out.get(finding.position)) is None:
            return
        quote = self._scan.quote(range(error, error + 1))
        others = [other for other in finding.evidence[1:] if other.line != quote.line]
        finding.evidence = [finding.evidence[0], quote, *others][:MAX_EVIDENCE]

    def _went_past(self, hit: Hit, rebuilt_at: int) -> bool:
        """A stale engine that was replaced; or a warning or a failed clean-up before a success."""
        if hit.pattern.cured_by_rebuild and hit.position < rebuilt_at:
            return True
        message = self._messages[hit.position]
        noted = any(warning.id == hit.id for warning in self.warnings)
        if (noted or message.means("cleanup")) and hit.position < self._scan.claimed:
            return True
        warned = message.severity == "warning"
        return warned and hit.position < self._scan.survived

    def _quote_explained(self, finding: Finding, hits: list[Hit]) -> None:
        """An earlier line that the finding explains is the one that the user has been reading."""
        explained = finding.pattern.explains if finding.pattern else ()
        first = next((hit for hit in hits if hit.id in explained), None)
        if first and first.messages.stop <= finding.position:
            finding.evidence.insert(1, self._scan.quote(first.messages))
            del finding.evidence[MAX_EVIDENCE:]

    def _rebuilt_at(self, events: list[tuple[int, Hit | None]]) -> int:
        """Where a program left a stale engine behind: it made a new one, or failed trying to."""
        stale = [position for position, hit in events if hit and hit.pattern.cured_by_rebuild]
        if not stale:
            return -1
        attempt = self._scan.last(lambda message: message.means("rebuilding"))
        moved_on = max(self._scan.claimed, attempt if attempt < events[-1][0] else -1)
        return moved_on if stale[0] < moved_on else -1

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
        finding = Finding(hit.id, hit.pattern, hit.position, [self._scan.quote(hit.messages)])
        finding.captures, finding.ties, finding.about = dict(hit.captures), hit.ties, hit.about
        finding.repeats = self._messages[hit.position].repeats
        finding.report = self._own_report(hit)
        finding.identify(self._scan.catalog)
        for earlier in findings:
            if earlier.same_failure(finding):
                self._merge(earlier, hit)
                return
        if len(findings) < MAX_FINDINGS:
            findings.append(finding)
            for clue in self._scan.clues(hit, hit.pattern.clue):
                self._absorb(finding, clue)
            for case in hit.pattern.case:
                for clue in self._scan.clues(hit, case.clues):
                    finding.captures = clue.captures | finding.captures
                    finding.case_clues.setdefault(case.id, self._scan.quote(clue.messages))

    def _own_report(self, hit: Hit) -> ParserReport | None:
        """An error just before a report led to it, unless the report gives a cause of its own."""
        report = self._scan.report_at(hit.position)
        if report is None or hit.position >= report.start:
            return report
        leads_to_it = hit.id in self._causes_in.get(report.start, {hit.id})
        return report if hit.pattern.is_failure and leads_to_it else None

    def _merge(self, finding: Finding, hit: Hit) -> None:
        """More words on the same error complete it. Other values mean another error of its kind."""
        known = finding.captures
        differing = {name for name, text in hit.captures.items() if known.get(name, text) != text}
        if differing or not hit.pattern.is_failure:
            finding.repeats += self._messages[hit.position].repeats
        if not differing:
            if finding.report is None or finding.report.op is None:
                finding.report = self._own_report(hit) or finding.report
            self._absorb(finding, hit)
        elif "layer" not in differing:
            self._quote(finding, hit)

    def _absorb(self, finding: Finding, hit: Hit) -> None:
        finding.captures = hit.captures | finding.captures
        finding.identify(self._scan.catalog)
        self._quote(finding, hit)

    def _quote(self, finding: Finding, hit: Hit) -> None:
        quote = self._scan.quote(hit.messages)
        known = any(e.text in quote.text or quote.text in e.text for e in finding.evidence)
        if not known and len(finding.evidence) < MAX_EVIDENCE:
            finding.evidence.append(quote)

    def _add_unknown(self, position: int) -> None:
        report = self._scan.report_at(position)
        if any(not self._stands_apart(report, earlier) for earlier in self.failures):
            return
        if len(self.failures) < MAX_FINDINGS:
            self.failures.append(self._unexplained.finding(position))

    def _count_follow_on(self) -> None:
        """Count the errors between each root and the next. Copies of the root are repeats."""
        ends = [finding.position for finding in self.failures[1:]] + [self._scan.run.span.stop]
        for finding, end in zip(self.failures, ends, strict=False):
            root, *rest = self._messages[finding.position : self._scan.run.span.stop]
            later, kind = rest[: max(end - finding.position - 1, 0)], kind_of(root.text.encode())
            copies = [m for m in (root, *rest) if kind_of(m.text.encode()) == kind]
            errors = {message.row for message in later if message.severity == "error"}
            finding.follow_on = len(errors - {copy.row for copy in copies})
            finding.repeats = max(finding.repeats, sum(copy.repeats for copy in copies))
