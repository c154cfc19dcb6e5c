"""Find where each pattern's matchers fire in a log."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import regex

from trt_triage.catalog import Catalog, Pattern
from trt_triage.catalog.pattern import Clue, Matcher, Subject, compile_regex
from trt_triage.errors import InputError
from trt_triage.log import Log, Message, ParserReport, Run
from trt_triage.log.runs import engine_completed, reports_success
from trt_triage.match.context import ContextReader
from trt_triage.match.cuda_status import cuda_status
from trt_triage.report import Evidence

Captures = dict[str, str | int]

REGEX_TIME_LIMIT = 0.25
MAX_CAPTURE = 300
ANY_FAILURE = 1
"""The pattern that claims this exit status also takes those that no other claims."""
WRAPPED_LINES = 4
"""How many lines after its needle a message can run on."""

_ROLE_RANK = {"symptom": 1, "follow-on": 0}


@dataclass(frozen=True)
class Place:
    """A needle's place: the first and last message that it lies in, and the needle."""

    first: int
    last: int
    needle: str


@dataclass
class Hit:
    id: str
    pattern: Pattern
    matcher: Clue | None
    """None for a CUDA status or an exit status."""
    position: int
    """The message in which the needle starts."""
    messages: range
    """The messages that the match covers."""
    span: tuple[int, int]
    """Where the match lies, counted from the start of the message at `position`."""
    captures: Captures
    ties: list[str] = field(default_factory=list)
    """Patterns that matched the same text just as precisely."""
    about: frozenset[Subject] = frozenset()
    """The subjects of every pattern that matched the message, however precisely."""

    @property
    def precision(self) -> tuple[int, int, int]:
        """Where hits overlap, the most precise wins: by role, then guards, then length."""
        m = self.matcher
        guards = (
            sum(map(bool, (m.ops, m.functions, m.with_, m.only))) if isinstance(m, Matcher) else 0
        )
        return _ROLE_RANK.get(self.pattern.role, 2), guards, self.span[1] - self.span[0]


class RunScan:
    """The needles in one run's messages, and the hits that they lead to."""

    def __init__(self, log: Log, run: Run, catalog: Catalog) -> None:
        self.log, self.run, self.catalog = log, run, catalog
        self.places = self._find_places()
        self._present = {place.needle for place in self.places} | self._in_prefixes()
        self._reports = {
            position: report
            for report in _starting_in(log.reports, run.span)
            for position in range(report.lead_in, report.end)
        }

    def report_at(self, position: int) -> ParserReport | None:
        """The parser's report that this message belongs or leads to."""
        return self._reports.get(position)

    def last(self, test: Callable[[Message], bool]) -> int:
        """The position of the run's last message that passes the test, or -1."""
        return next((p for p in reversed(self.run.span) if test(self.log.messages[p])), -1)

    @cached_property
    def survived(self) -> int:
        """Errors up to here did not stop the run: it went on to build or load an engine."""
        return self._last_success(engine_completed)

    @cached_property
    def claimed(self) -> int:
        """Where anyone last spoke of success. That outweighs all errors but TensorRT's own."""
        return self._last_success(reports_success)

    def _last_success(self, test: Callable[[Message], bool]) -> int:
        run = self.run
        trusted = range(run.span.start, run.span.stop if run.death is None else run.death)
        found = (p for p in reversed(trusted) if test(self.log.messages[p]))
        return -1 if run.verdict == "failed" else next(found, -1)

    def quote(self, positions: range) -> Evidence:
        messages = self.log.messages[positions.start : positions.stop]
        return self.log.cite(messages[0], " ".join(m.text for m in messages))

    def hits(self) -> list[Hit]:
        """In the order of the log, with only the most precise of any that overlap."""
        matched = [hit for hit in self._matched if self._suits(hit.matcher)]
        by_message: dict[int, list[Hit]] = {}
        for hit in (*matched, *self._status_hits(matched), *self._exit_hits(matched)):
            by_message.setdefault(hit.position, []).append(hit)
        return [hit for _, hits in sorted(by_message.items()) for hit in _most_precise(hits)]

    def clues(self, hit: Hit, clues: Sequence[Clue]) -> Iterator[Hit]:
        """For each of these clues, the line nearest to the hit."""
        for clue in clues:
            places = [place for place in self.places if place.needle == clue.needle]
            places.sort(key=lambda place: abs(place.first - hit.position))
            found = (self._try(hit.id, hit.pattern, clue, place) for place in places)
            if nearest := next(filter(None, found), None):
                yield nearest

    @cached_property
    def context(self) -> ContextReader:
        harmless = [hit for hit in self._matched if hit.pattern.role == "harmless"]
        lines = {position for hit in harmless for position in hit.messages}
        relayed = {at for hit in harmless if hit.pattern.phase != ["start"] for at in hit.messages}
        return ContextReader(self.log, self.run, self.catalog, lines, lines - relayed)

    @cached_property
    def _matched(self) -> list[Hit]:
        """Before `only` and `unless`, which need to know which lines are harmless."""
        return [hit for place in self.places for hit in self._hits_at(place)]

    @cached_property
    def _traits(self) -> frozenset[str]:
        return self.context.read(self.run.span.stop).traits

    def _suits(self, matcher: Clue | None) -> bool:
        if isinstance(matcher, Matcher) and (matcher.only or matcher.unless):
            return matcher.suits(self._traits)
        return True

    def _find_places(self) -> list[Place]:
        """Scan the messages joined as they were before any wrapping."""
        messages = self.log.messages[self.run.span.start : self.run.span.stop]
        parts = [((" " if m.continues else "\n") + m.text).encode() for m in messages]
        starts = list(accumulate(map(len, parts), initial=0))
        base = self.run.span.start - 1
        places = (
            Place(
                base + bisect_right(starts, end - len(needle.encode())),
                base + bisect_right(starts, end - 1),
                needle,
            )
            for end, needle in self.catalog.needles.scan(b"".join(parts))
        )
        return list(dict.fromkeys(places))

    def _in_prefixes(self) -> set[str]:
        """A prefix starts no match, but it tells a guard whose log this is."""
        messages = self.log.messages[self.run.span.start : self.run.span.stop]
        prefixes = {message.prefix for message in messages}
        prefixes |= {"TensorRT" for message in messages if message.from_tensorrt}
        return {needle for _, needle in self.catalog.needles.scan("\n".join(prefixes).encode())}

    def _hits_at(self, place: Place) -> Iterator[Hit]:
        verbose = self.log.messages[place.first].severity == "verbose"
        for id in self.catalog.triggers.get(place.needle, ()) if not verbose else ():
            pattern = self.catalog.pattern(id)
            for matcher in pattern.match:
                allowed = matcher.needle == place.needle and self._allows(matcher, place)
                if allowed and (hit := self._try(id, pattern, matcher, place)):
                    hit.captures |= {"op": matcher.op} if matcher.op else {}
                    yield hit

    def _status_hits(self, matched: Sequence[Hit]) -> Iterator[Hit]:
        """The CUDA statuses in messages that no matcher took, unless the run went past them."""
        taken = {at for hit in matched if hit.pattern.role != "follow-on" for at in hit.messages}
        for position in range(max(self.run.span.start, self.survived + 1), self.run.span.stop):
            message = self.log.messages[position]
            if position in taken or not (status := cuda_status(message, self.catalog.kb)):
                continue
            own, span = range(position, position + 1), (0, len(message.text))
            for id in self.catalog.for_cuda_status(status):
                yield Hit(id, self.catalog.pattern(id), None, position, own, span, {"code": status})

    def _exit_hits(self, matched: Sequence[Hit]) -> Iterator[Hit]:
        """The reports of a process's end that no matcher took."""
        taken = {at for hit in matched for at in hit.messages}
        for position in self.run.span:
            message = self.log.messages[position]
            if message.ending is None or position in taken:
                continue
            own, span = range(position, position + 1), (0, len(message.text))
            subject, status = message.ending
            ids = self.catalog.for_exit_status(status) if status != ANY_FAILURE else []
            # A program's own error may say more than the status, so it stays a possible root.
            if not ids and (subject != "unknown" or message.severity != "error"):
                ids = self.catalog.for_exit_status(ANY_FAILURE)
            for id in ids:
                captures: Captures = {"status": status} if status else {}
                yield Hit(id, self.catalog.pattern(id), None, position, own, span, captures)

    def _allows(self, matcher: Matcher, place: Place) -> bool:
        report = self.report_at(place.first)
        return (
            (not matcher.ops or (report is not None and report.op in matcher.ops))
            and (
                not matcher.functions
                or (report is not None and report.function in matcher.functions)
            )
            and (not matcher.with_ or not self._present.isdisjoint(matcher.with_))
            and self._present.isdisjoint(matcher.without)
        )

    def _try(self, id: str, pattern: Pattern, matcher: Clue, place: Place) -> Hit | None:
        """Match on the needle's own line, or else with the lines that wrapping may have cut off."""
        own = range(place.first, place.last + 1)
        for window in dict.fromkeys((own, self._widen(own))):
            texts = [self.log.messages[position].text for position in window]
            starts = list(accumulate((len(text) + 1 for text in texts), initial=0))
            origin = starts[place.first - window.start]
            limit = starts[place.last - window.start + 1]
            if found := _search(id, matcher, " ".join(texts), origin, limit):
                (start, end), captures = found
                covered = window[bisect_right(starts, start) - 1 : bisect_right(starts, end - 1)]
                span = start - origin, end - origin
                return Hit(id, pattern, matcher, place.first, covered, span, captures)
        return None

    def _widen(self, own: range) -> range:
        messages, span = self.log.messages, self.run.span
        start, stop = own.start, own.stop
        while start > max(span.start, own.start - 2) and messages[start].continues:
            start -= 1
        while stop < min(span.stop, own.stop + WRAPPED_LINES) and messages[stop].continues:
            stop += 1
        return range(start, stop)


def _starting_in(reports: list[ParserReport], span: range) -> list[ParserReport]:
    first, stop = (
        bisect_left(reports, at, key=lambda r: r.start) for at in (span.start, span.stop)
    )
    return reports[first:stop]


def _search(
    id: str, matcher: Clue, text: str, origin: int, limit: int
) -> tuple[tuple[int, int], Captures] | None:
    """The first match that reaches into text[origin:limit], where the needle is."""
    if matcher.regex is None:
        start = text.find(matcher.needle, origin)
        return ((start, start + len(matcher.needle)), {}) if start >= 0 else None
    try:
        for found in compile_regex(matcher.regex).finditer(text, timeout=REGEX_TIME_LIMIT):
            if found.end() > origin and found.start() < limit:
                return found.span(), _typed(found.groupdict())
    except TimeoutError:
        return None
    except regex.error as error:
        raise InputError(f"the pattern {id} has a bad regex: {error}") from error
    return None


def _typed(groups: dict[str, str | None]) -> Captures:
    """Numbers become int, though not a node's name, which is often one."""
    return {
        name: int(text)
        if name != "layer" and regex.fullmatch(r"-?[0-9]{1,19}", text)
        else text[:MAX_CAPTURE]
        for name, text in groups.items()
        if text
    }


def _most_precise(hits: Sequence[Hit]) -> list[Hit]:
    """A failure that matches a message is its whole meaning, unless a warning covers the match."""
    kept: list[Hit] = []
    explained = {id for hit in hits for id in hit.pattern.explains}
    ranked = sorted(hits, key=lambda hit: (hit.id not in explained, hit.precision), reverse=True)
    about = frozenset(subject for hit in hits for subject in hit.pattern.about)
    for hit in ranked:
        hit.about = about
        winner = next((k for k in kept if _overlap(hit, k) and hit.id != k.id), None)
        if twin := next((k for k in kept if k.id == hit.id and _share_text(hit, k)), None):
            twin.captures = hit.captures | twin.captures
        elif winner is None:
            kept.append(hit)
        elif winner.precision == hit.precision and hit.id not in explained:
            winner.ties.append(hit.id)
    return kept


def _overlap(a: Hit, b: Hit) -> bool:
    return (a.pattern.is_failure and b.pattern.is_failure) or _share_text(a, b)


def _share_text(a: Hit, b: Hit) -> bool:
    return a.span[0] < b.span[1] and b.span[0] < a.span[1]
