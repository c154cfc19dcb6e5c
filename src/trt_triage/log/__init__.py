"""Read a log: bytes to messages, runs, parser reports and facts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from trt_triage.log import facts, messages, runs, tracebacks
from trt_triage.log.messages import Message, read_messages
from trt_triage.log.needles import Needles
from trt_triage.log.parser_reports import ParserReport, read_parser_reports
from trt_triage.log.runs import Run, read_runs
from trt_triage.log.sieve import BANNER, Line, Sieve
from trt_triage.log.source import read_chunks
from trt_triage.report import Environment

__all__ = [
    "Log",
    "Message",
    "Needles",
    "ParserReport",
    "Run",
    "needles_for",
    "read_chunks",
    "read_log",
]


@dataclass
class Log:
    lines: list[Line]
    messages: list[Message]
    runs: list[Run]
    reports: list[ParserReport]
    overflowed: bool
    """It had more distinct errors than are kept."""

    def environment(self, run: Run | None = None) -> Environment:
        """The facts of the whole log or, where it holds several of trtexec's runs, of `run`."""
        found = self.messages
        if run and run.verdict and sum(other.verdict is not None for other in self.runs) > 1:
            found = found[run.span.start : run.span.stop]
        raw = b"\n".join(line.data for line in self.lines).decode(errors="replace")
        return facts.read_environment(found, raw)


def needles_for(
    literals: Iterable[str], once: Iterable[str] = (), compiled: Mapping[str, bytes] | None = None
) -> Needles:
    """The caller's needles, and those that the reader needs for itself."""
    own = (BANNER, tracebacks.HEADER, *messages.NEEDLES, *facts.NEEDLES, *runs.NEEDLES)
    return Needles((*own, *literals), once, compiled or {})


def read_log(chunks: Iterable[bytes], needles: Needles) -> Log:
    sieve = Sieve(needles)
    sieve.feed(chunks)
    found = runs.without_empty_builds(read_messages(sieve.lines))
    tracebacks.mark_exceptions(found)
    return Log(sieve.lines, found, read_runs(found), read_parser_reports(found), sieve.overflowed)
