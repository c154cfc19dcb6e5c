"""Part a log into runs: by process, by trtexec's banners, and where a program starts anew."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Literal

from trt_triage.log.endings import announces_stop, may_follow_stop
from trt_triage.log.facts import announced_release, banner_command, command_flags
from trt_triage.log.messages import Message
from trt_triage.log.tracebacks import HEADER
from trt_triage.versions import in_range

Verdict = Literal["passed", "failed", "unfinished"]

_BANNER = re.compile(r"&&&& (RUNNING|PASSED|FAILED)")
_NO_INFERENCE = {"skipInference", "buildOnly"}
_NO_LOADING = {"safe", "buildDLAStandalone", "runtimePlatform", "getPlanVersionOnly"}


@dataclass
class Run:
    span: range
    """Which messages it holds."""
    verdict: Verdict | None = None
    """trtexec's. Any other program has none."""
    banner: int | None = None
    """The message that gives its command."""
    release: str | None = None
    """The major and minor version that it announced."""
    overruled: bool = False
    """It failed, though trtexec said PASSED of it."""
    death: int | None = None
    """Several processes share its lines, and from here on a success may be a survivor's."""


def read_runs(messages: Sequence[Message]) -> list[Run]:
    """In the order in which they began. Each speaker's messages must lie together."""
    _forget_harmless_endings(messages)
    runs: list[Run] = []
    for _, group in groupby(range(len(messages)), key=lambda at: messages[at].speaker):
        positions = list(group)
        framed = _between_banners(messages, range(positions[0], positions[-1] + 1))
        parts = [_judged(messages, part) for run in framed for part in _attempts(messages, run)]
        runs += _join_late_stderr(messages, parts)
    return sorted(runs, key=lambda run: messages[run.span.start].row)


def _forget_harmless_endings(messages: Sequence[Message]) -> None:
    """A helper that failed before the work succeeded, or a process that was stopped on purpose."""
    if not any(message.ending for message in messages):
        return
    succeeded = {m.speaker: m.row for m in messages if reports_success(m)}
    stopping = False
    for message in sorted(messages, key=lambda message: message.row):
        stopping = (stopping or announces_stop(message.text)) and not reports_success(message)
        if message.ending is None:
            continue
        subject = message.ending.subject
        recovered = subject == "unknown" and message.row < succeeded.get(message.speaker, -1)
        stopped = subject == "background" or (stopping and may_follow_stop(message.text))
        if recovered or (stopped and succeeded):
            message.ending = None


def _between_banners(messages: Sequence[Message], span: range) -> list[Run]:
    """Runs can overlap, so a verdict goes to the latest open one that has its command."""
    runs: list[Run] = []
    waiting: dict[tuple[str, ...], list[Run]] = {}
    current, closed_at = Run(span), dict[int, int]()
    for position in span:
        if not (banner := _BANNER.match(messages[position].text)):
            continue
        command = tuple(banner_command(messages[position].text))
        if banner[1] == "RUNNING":
            runs.append(_ended(current, position))
            current = Run(range(position, span.stop))
            if not _asks_for_help(command):
                current.verdict, current.banner = "unfinished", position
                waiting.setdefault(command, []).append(current)
            continue
        verdict: Verdict = "passed" if banner[1] == "PASSED" else "failed"
        # A paste may have wrapped or cut one of the two commands.
        if candidates := waiting.get(command) or next(filter(None, reversed(waiting.values())), []):
            opener = candidates.pop()
            closed_at[opener.span.start] = position
            opener.verdict = "failed" if "failed" in (verdict, opener.verdict) else verdict
        if current.verdict is None or verdict == "failed":
            own = current.banner is not None and current.verdict != "unfinished"
            current.verdict, current.banner = verdict, current.banner if own else position
        runs.append(_ended(current, position + 1))
        current = Run(range(position + 1, span.stop))
    runs = [run for run in (*runs, current) if run.span]
    _doubt_overlapped(messages, runs, closed_at)
    return runs


def _doubt_overlapped(
    messages: Sequence[Message], runs: Sequence[Run], closed_at: dict[int, int]
) -> None:
    """PASSED does not speak for the lines of another run that was open, and did not pass."""
    other: Run | None = None
    until, in_turn = -1, False
    for run in runs:
        own = messages[run.span.start : run.span.stop]
        if other and run.verdict == "passed" and run.span.start < until:
            run.verdict = None
            if not in_turn:
                run.death, run.banner = run.span.start, other.banner
        elif run.verdict == "failed" and closed_at.get(run.span.start, -1) > until:
            other, until, in_turn = run, closed_at[run.span.start], False
        elif run.verdict == "unfinished" and not any(message.ending for message in own):
            # It may write until the next verdict, or have died before the next run began.
            later = (at for at in range(run.span.stop, len(messages)) if _closes(messages[at]))
            other, until = run, until if until > run.span.stop else next(later, len(messages))
            in_turn = any("gpu" in sign.facts for message in own for sign in message.signs)


def _closes(message: Message) -> bool:
    return message.text.startswith(("&&&& PASSED", "&&&& FAILED"))


def _ended(run: Run, stop: int) -> Run:
    run.span = range(run.span.start, stop)
    return run


def _asks_for_help(command: Sequence[str]) -> bool:
    """trtexec gives no verdict after its help, and scripts read its version from the first line."""
    return len(command) == 1 or not {"--help", "-h"}.isdisjoint(command)


def _attempts(messages: Sequence[Message], run: Run) -> Iterator[Run]:
    """With no closing banner, a run ends where it died, or where the next announces itself."""
    starts, releases = [run.span.start], dict[int, str]()
    ended, begun = None, False
    for position in run.span:
        message, start = messages[position], None
        release, begins = announced_release(message), message.means("started")
        if message.ending and message.ending.subject == "job":
            ended = position + 1
        elif ended and (release or reports_success(message)):
            start = ended
        elif release and (releases.get(starts[-1], release) != release or (begins and begun)):
            start = position
        if start and run.verdict in (None, "unfinished"):
            starts.append(start)
            ended, begun = None, False
        if release:
            releases.setdefault(starts[-1], release)
        begun |= begins
    for start, stop in pairwise([*starts, run.span.stop]):
        span, release = range(start, stop), releases.get(start)
        yield replace(run if start == run.span.start else Run(span), span=span, release=release)


def _judged(messages: Sequence[Message], run: Run) -> Run:
    """PASSED is not the last word where a rank died or the plan did not load."""
    own = messages[run.span.start : run.span.stop]
    if (death := _death_of_a_rank(own)) is not None:
        run.death = run.span.start + death
    if run.verdict == "passed" and run.banner is not None:
        flags = command_flags(banner_command(messages[run.banner].text))
        run.overruled = _plan_did_not_load(own, flags, run.release)
        gave_up = any(message.means("failed") for message in own)
        if run.overruled or gave_up or run.death is not None:
            run.verdict = "failed"
    return run


def _death_of_a_rank(own: Sequence[Message]) -> int | None:
    """PyTorch tags a rank's last traceback. A launcher says only that some rank has died."""
    for position, message in enumerate(own):
        if "[rank" in message.prefix and message.text.startswith(HEADER):
            return position
        if message.ending and message.ending.subject == "rank":
            telling = (m for m in own[:position][::-1] if _is_error(m) or reports_success(m))
            last = next(telling, None)
            return position if last and _is_error(last) else 0
    return None


def _plan_did_not_load(own: Sequence[Message], flags: dict[str, str], release: str | None) -> bool:
    """From 8.4, trtexec without inference loads the plan and passes whatever comes of that."""
    if _NO_INFERENCE.isdisjoint(flags) or not _NO_LOADING.isdisjoint(flags):
        return False
    if any(m.means("loaded") for m in own) or (release and in_range(release, ">=5,<8.4")):
        return False
    if "loadEngine" in flags:
        return any(_is_error(m) or m.means("skipped") for m in own)
    built = max((at for at, m in enumerate(own) if m.means("built")), default=len(own))
    return any(map(_is_error, own[built:]))


def _is_error(message: Message) -> bool:
    return message.severity == "error" and not message.ending


def _join_late_stderr(messages: Sequence[Message], runs: list[Run]) -> list[Run]:
    """Captured apart, stderr lands before or after the stdout of the run that it belongs to."""

    def is_part(loose: Run, of: Run) -> bool:
        return (
            (loose.verdict, of.verdict) == (None, "failed")
            and loose.release in (None, of.release)
            and not any(engine_completed(messages[position]) for position in loose.span)
        )

    joined: list[Run] = []
    only_one = sum(run.verdict is not None for run in runs) == 1
    for run in runs:
        if joined and is_part(run, of=joined[-1]):
            _ended(joined[-1], run.span.stop)
        elif joined and only_one and is_part(joined[-1], of=run):
            joined[-1] = replace(run, span=range(joined[-1].span.start, run.span.stop))
        else:
            joined.append(run)
    return joined


def without_empty_builds(messages: Sequence[Message]) -> list[Message]:
    """Some releases of trtexec say `Engine built in` even when the builder returned nothing."""
    return [
        message
        for before, message in zip([None, *messages], messages, strict=False)
        if not (before and before.means("built-nothing") and engine_completed(message))
    ]


def engine_completed(message: Message) -> bool:
    """TensorRT itself, or trtexec, says that it built or loaded an engine."""
    return message.means("built", "loaded")


def reports_success(message: Message) -> bool:
    """Anyone says so. Some programs do that even after a failure."""
    return message.means("built", "loaded", "succeeded") or message.text.startswith("&&&& PASSED")


def is_opening(text: str) -> bool:
    return text.startswith("&&&& RUNNING")
