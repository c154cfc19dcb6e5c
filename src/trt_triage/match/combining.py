"""Many runs' findings as one analysis, in which each keeps the context of its own run."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from trt_triage.catalog import Catalog
from trt_triage.log import Log, Run
from trt_triage.log.facts import banner_command, command_flags
from trt_triage.log.runs import is_opening
from trt_triage.match.finding import Analysis, Finding, PassedRun
from trt_triage.match.ranking import MAX_FINDINGS, Ranking
from trt_triage.report import Environment, Outcome
from trt_triage.versions import is_rtx


class _Worth(IntEnum):
    """How much a failure says. Only those that say the most are reported."""

    CAUSE = 0
    LAUNCHERS_WORD = 1
    CLOSING_LINE = 2
    EXIT_STATUS = 3


class _Found(NamedTuple):
    finding: Finding
    ranking: Ranking


def combine(
    log: Log, rankings: Sequence[Ranking], catalog: Catalog, version: str | None
) -> Analysis:
    """`version` overrides the log's."""

    def environment(ranking: Ranking | None) -> Environment:
        found = ranking.environment if ranking else Environment()
        stated = {"tensorrt": version, "inferred": None, "rtx": is_rtx(version)} if version else {}
        return found.model_copy(update=stated)

    def analysis(run: Ranking | None, failures: list[Finding], warnings: list[Finding]) -> Analysis:
        passed = any(ranking.passed for ranking in rankings)
        outcome: Outcome = "failed" if failures else "succeeded" if passed else "inconclusive"
        return Analysis(outcome, environment(run), failures, warnings, catalog, log.overflowed)

    found = _telling(log, [_Found(f, ranking) for ranking in rankings for f in ranking.failures])
    failures = _merge(found, by_release=not version)
    warnings = _merge((_Found(f, r) for r in rankings for f in r.warnings), by_release=False)
    failed = failures[0].ranking.run if failures else None
    main = failures[0].ranking if failures else max(rankings, key=_weight, default=None)
    whole = analysis(main, [f for f, _ in failures], [f for f, _ in warnings])
    whole.has_stderr = any(ranking.has_stderr for ranking in rankings)
    whole.reports = log.reports
    whole.overruled = any(ranking.run.overruled for _, ranking in found)
    if len(rankings) == 1:
        return whole
    for ranking in dict.fromkeys(ranking for _, ranking in (*failures, *warnings)):
        own = analysis(ranking, ranking.failures, ranking.warnings)
        own.has_stderr = ranking.has_stderr
        for finding in own.everything:
            finding.run = own
    if failed and (other := _passed_after(log, failed, rankings)):
        speakers = {log.messages[run.span.start].speaker for run in (failed, other.run)}
        whole.passed = PassedRun(other.success(), environment(other), len(speakers) > 1)
    return whole


def _weight(ranking: Ranking) -> tuple[bool, int]:
    """With no failure, the report is about trtexec's first run; or else about the longest."""
    return (True, 0) if ranking.run.verdict else (False, len(ranking.run.span))


def _telling(log: Log, found: list[_Found]) -> list[_Found]:
    """The failures that say the most, and any command of trtexec's that died with no other word."""
    shared = any(m.speaker or (m.ending and m.ending.subject == "rank") for m in log.messages)
    worths = [_worth(log, each, shared) for each in found]
    best = min(worths, default=None)
    kept = [each for each, worth in zip(found, worths, strict=True) if worth == best]
    commands = {_command(log, each.ranking.run) for each in kept}
    return kept + [
        each
        for each in found
        if each.ranking.run.verdict == "unfinished"
        and _command(log, each.ranking.run) not in commands
    ]


def _worth(log: Log, found: _Found, shared: bool) -> _Worth:
    finding, message = found.finding, log.messages[found.finding.position]
    if finding.id is None and finding.pattern:
        return _Worth.EXIT_STATUS if message.ending else _Worth.CLOSING_LINE
    vague = finding.pattern.last_resort if finding.pattern else not message.from_tensorrt
    launchers = shared and not message.speaker and found.ranking.run.banner is None
    return _Worth.LAUNCHERS_WORD if launchers and vague else _Worth.CAUSE


def _merge(found: Iterable[_Found], by_release: bool) -> list[_Found]:
    """Count once what several runs have in common. Another release may need other advice."""
    merged: list[_Found] = []
    for each in found:
        release = each.ranking.run.release if by_release else None
        same = (
            earlier
            for earlier, ranking in merged
            if earlier.same_failure(each.finding)
            and (not release or ranking.run.release in (None, release))
        )
        if earlier := next(same, None):
            earlier.repeats += each.finding.repeats
        elif len(merged) < MAX_FINDINGS:
            merged.append(each)
    return merged


def _passed_after(log: Log, failed: Run, rankings: Sequence[Ranking]) -> Ranking | None:
    """The last run to pass after this one began, and of the same model if any is."""
    start = log.messages[failed.span.start]

    def is_later(run: Run) -> bool:
        first = log.messages[run.span.start]
        whole = run.banner is None or is_opening(log.messages[run.banner].text)
        return whole and (first.row > start.row or first.speaker != start.speaker)

    def model(run: Run) -> str | None:
        flags = command_flags(_command(log, run))
        return flags.get("onnx") or flags.get("loadEngine")

    later = [ranking for ranking in reversed(rankings) if ranking.passed and is_later(ranking.run)]
    return max(later, key=lambda ranking: model(ranking.run) == model(failed), default=None)


def _command(log: Log, run: Run) -> tuple[str, ...]:
    return () if run.banner is None else tuple(banner_command(log.messages[run.banner].text))
