"""Put the steps together: kept lines, messages, runs and parser reports."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

from trt_triage import versions
from trt_triage.log import endings, facts, messages, runs, tracebacks
from trt_triage.log.formats.escaped import cut_long_line, unescape_block
from trt_triage.log.line_filter import BANNER, LineFilter, line_start
from trt_triage.log.lines import CHUNK, Chunk, Line, Places
from trt_triage.log.messages import Message, read_messages
from trt_triage.log.needles import Needles
from trt_triage.log.parser_reports import ParserReport, read_parser_reports
from trt_triage.log.runs import Run, read_runs
from trt_triage.log.signs import Vocabulary
from trt_triage.log.undecoded import undecoded_notes
from trt_triage.report import Environment, Evidence, Note

UNREAD = "Some of the file was not read"


@dataclass
class Log:
    lines: list[Line]
    messages: list[Message]
    runs: list[Run]
    reports: list[ParserReport]
    overflowed: bool
    """It had more distinct errors than are kept."""
    notes: list[Note]
    """What could not be read."""
    cut_row: int | None
    """The last line, if it has no line break and so may be only a part of one."""

    def cite(self, message: Message, text: str) -> Evidence:
        return self.lines[message.row].place.cite(text)

    def environment(self, run: Run) -> Environment:
        """The facts of a run. Others lend it only their machine."""
        if len(self.runs) <= 1:
            return _read_environment(self.messages, self.lines)
        own = self._of([run], run.banner)
        machine = self._around_trtexec if run.verdict else self._whole
        own.linux |= machine.linux and not own.windows
        if machine.windows and not own.windows:
            own.windows, own.linux, own.shell = True, False, machine.shell
        if not own.gpu:
            own.gpu, own.compute_capability = machine.gpu, machine.compute_capability
            own.jetson |= machine.jetson
        agreed = len({other.release for other in self.runs} - {None}) <= 1
        version = machine.tensorrt if agreed and not own.tensorrt else None
        if version and (machine.rtx or versions.in_range(version, own.inferred or "")):
            own.tensorrt, own.inferred, own.rtx = version, None, machine.rtx
        return own

    @cached_property
    def named_in_prefixes(self) -> list[str]:
        """The products whose loggers wrote anywhere but in a run of trtexec's."""
        around = (self.messages[at] for run in self.runs if not run.verdict for at in run.span)
        signs = (sign for message in around for sign in message.signs if len(self.runs) > 1)
        return list({s.product: 0 for s in signs if s.meaning == "mark" and s.in_prefix})

    @cached_property
    def _whole(self) -> Environment:
        return self._of(self.runs)

    @cached_property
    def _around_trtexec(self) -> Environment:
        return self._of([run for run in self.runs if not run.verdict])

    def _of(self, runs: Iterable[Run], banner: int | None = None) -> Environment:
        found = [self.messages[position] for run in runs for position in run.span]
        if banner is not None:  # Its lines may hold the banner of a run that overlaps it.
            found.insert(0, self.messages[banner])
        return _read_environment(found, [self.lines[row] for row in {m.row for m in found}])


def _read_environment(found: list[Message], lines: list[Line]) -> Environment:
    raw = b"\n".join(line.data for line in lines).decode(errors="replace")
    return facts.read_environment(found, raw)


def needles_for(
    literals: Iterable[str], once: Iterable[str] = (), compiled: Mapping[str, bytes] | None = None
) -> Needles:
    """The caller's needles, and those that the reader needs for itself."""
    own = (BANNER, tracebacks.HEADER, *messages.NEEDLES, *facts.NEEDLES)
    return Needles((*own, *endings.NEEDLES, *literals), once, compiled or {})


def read_log(chunks: Iterable[Chunk], needles: Needles, vocabulary: Vocabulary) -> Log:
    return Reader(needles, vocabulary).read(chunks)


class Reader:
    """Reads one log. While it waits for a chunk, `log` gives what has been read so far."""

    def __init__(self, needles: Needles, vocabulary: Vocabulary) -> None:
        self._needles, self._vocabulary, self._places = needles, vocabulary, Places()
        valued = {*endings.NEEDLES, *facts.VALUED, *vocabulary.stating("release")}
        self._filter = LineFilter(needles, valued, vocabulary.stating("layer"), self._places)
        self._unfinished = b""
        self._part: tuple[str | None, int | None] = (None, None)
        self._warnings: list[str] = []

    def read(self, chunks: Iterable[Chunk]) -> Log:
        with closing(self._filter):
            for chunk in chunks:
                self._warnings += filter(None, [chunk.warning])
                if chunk.data:
                    self._add(chunk)
            return self.log()

    def log(self) -> Log:
        lines = self._filter.lines(unescape_block(self._unfinished))
        found = read_messages(lines, self._needles)
        self._vocabulary.mark(found)
        found = runs.without_empty_builds(found)
        tracebacks.mark_exceptions(found)
        parts = lines, found, read_runs(found), read_parser_reports(found), self._filter.overflowed
        notes = [Note(title=UNREAD, detail=why, harmless=False) for why in self._warnings]
        cut = bool(lines) and lines[-1].data.endswith(self._unfinished[-100:] or b"\n")
        return Log(*parts, notes + undecoded_notes(lines), len(lines) - 1 if cut else None)

    def _add(self, chunk: Chunk) -> None:
        if self._part != (chunk.member, chunk.cell) and self._unfinished:
            self._filter.add(unescape_block(self._unfinished + b"\n"))
            self._places.end_line()
            self._unfinished = b""
        self._part = chunk.member, chunk.cell
        self._places.add(chunk)
        if cut := chunk.data.rfind(b"\n") + 1:
            lines = b"".join((self._unfinished, memoryview(chunk.data)[:cut]))
            self._filter.add(unescape_block(lines))
            self._unfinished = b""
        self._unfinished += chunk.data[cut:]
        if len(line := self._unfinished) > CHUNK:
            cut = line_start(line, len(line))
            start, self._unfinished = cut_long_line(line) or (line[:cut], line[cut:])
            self._filter.add(unescape_block(start) + b"\r")
