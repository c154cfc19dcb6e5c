"""A log collector's records: which field is the text, who wrote it, and in what order."""

import json
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any, NamedTuple

from trt_triage.errors import InputError
from trt_triage.log.formats.builder import ChunkBuilder
from trt_triage.log.lines import Chunk

# Names are compared in lower case, without punctuation or the name of an enclosing field.
_TEXT = (
    *(
        "log",
        "textpayload",
        "message",
        "msg",
        "line",
        "raw",
        "logmessage",
        "logentry",
        "logs",
        "lines",
    ),
    *("body", "content", "text", "event", "resultdescription"),
)
_MORE_TEXT = ("error", "err", "exception", "excinfo", "traceback", "stacktrace", "stdout", "stderr")
_TIME = (
    *("tsns", "realtimetimestamp", "timestamp", "time", "ts", "date", "datetime", "asctime"),
    *("timegenerated", "timecreated"),
)
_WRITER = (
    *("pod", "podname", "container", "containername", "logstream", "logstreamname", "taskname"),
    *("service", "servicename", "composeservice", "app", "unit", "syslogidentifier", "pid", "rank"),
    *("host", "hostname", "instanceid", "filename"),
)
_LEVEL = ("level", "levelname")
_ERROR_LEVELS = ("error", "fatal", "critical")
_NESTING = 3


class Record(NamedTuple):
    text: str
    line: int
    stream: str = ""
    time: str = ""
    verbatim: bool = False
    rank: int = 0
    """Where a file lists each stream in turn, the time to merge them by."""


class Roles(NamedTuple):
    """The names that a record has for each purpose, the best first."""

    text: list[str]
    more_text: list[str]
    time: list[str]
    writer: list[str]
    level: list[str]


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    return re.sub("[^a-z0-9]", "", re.split("[./]", name)[-1].lower())


@lru_cache(maxsize=256)
def roles_of(names: tuple[str, ...]) -> Roles:
    def having(role: Sequence[str]) -> list[str]:
        found = (name for name in names if _plain(name) in role)
        return sorted(found, key=lambda name: (role.index(_plain(name)), name.count(".")))

    # A collector's own level, in a nested field, often says only that the line went to stderr.
    level = [name for name in names if name in _LEVEL]
    return Roles(*map(having, (_TEXT, _MORE_TEXT, _TIME, _WRITER)), level)  # type: ignore[call-arg]


def flat(fields: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested fields by their dotted names."""
    found = {prefix + name: value for name, value in fields.items()} if prefix else dict(fields)
    if dict in map(type, fields.values()) and prefix.count(".") < _NESTING:
        for name, value in fields.items():
            if type(value) is dict:
                found |= flat(value, f"{prefix}{name}.")
    return found


def read_record(fields: Mapping[str, Any], line: int = 0) -> tuple[Record, str] | None:
    """The record of these flat fields, and the name of the one that holds its text."""
    roles = roles_of(tuple(fields))
    texts = ((name, text) for name in roles.text if (text := _text(fields[name])) is not None)
    blank = None
    for name, text in texts:
        if text:
            break
        blank = name
    else:
        if blank is None:
            return None
        name, text = blank, ""
    stream, time = writer(fields, roles), str(fields[roles.time[0]]) if roles.time else ""
    if inner := text.startswith('{"') and record_in(text):  # One collector fed another.
        text, stream = inner.text, stream + inner.stream
    elif roles.level and str(fields[roles.level[0]]).lower() in _ERROR_LEVELS:
        text = text if text.startswith(("[", "&&&&", "Traceback")) else f"ERROR: {text}"
    for other in roles.more_text:
        if more := _text(fields[other]):
            text = text.removesuffix("\n") + "\n" + more
    return Record(text, line, stream, time), name


def record_in(text: str) -> Record | None:
    """The record that this JSON object is, if it is one."""
    with suppress(ValueError, RecursionError):
        found = read_record(flat(json.loads(text)))
        return found[0] if found else None
    return None


def writer(fields: Mapping[str, Any], roles: Roles) -> str:
    return " ".join([str(fields[name])[:100] for name in roles.writer])


def _text(value: object) -> str | None:
    if isinstance(value, list):  # journald gives text that has a control character as its bytes.
        with suppress(TypeError, ValueError):
            return bytes(value).decode(errors="replace")
    return value if isinstance(value, str) else None


def to_chunks(batches: Iterator[list[Record]]) -> Iterator[Chunk]:
    """Oldest first. Most consoles export the newest first, with each cause after its effect."""
    first = next(filter(None, batches), [])
    batches, backward = chain([first], batches), _is_newest_first(first)
    if backward or any(record.rank for record in first):
        batches = _sorted(batches, backward)
    builder = ChunkBuilder()
    for batch in batches:
        for text, line, stream, _, verbatim, _ in batch:
            builder.add(
                text if text.endswith("\n") else text + "\n", line, stream, verbatim=verbatim
            )
        yield builder.take()


def _is_newest_first(records: Sequence[Record]) -> bool:
    times = [re.sub(r"(\.?)(\d+)", _aligned, record.time) for record in records if record.time]
    return sum((a > b) - (a < b) for a, b in pairwise(time.rstrip("Z") for time in times)) > 0


def _aligned(number: re.Match[str]) -> str:
    return "." + number[2].ljust(9, "0") if number[1] else number[2].zfill(20)


def _sorted(batches: Iterator[list[Record]], backward: bool) -> Iterator[list[Record]]:
    """SQLite sorts in bounded memory, with a temporary file once its cache is full."""
    try:
        with closing(sqlite3.connect("")) as database:
            database.execute("create table records (text, line, stream, verbatim, rank)")
            rows = (
                (_bytes(r.text), r.line, _bytes(r.stream), r.verbatim, r.rank)
                for r in chain.from_iterable(batches)
            )
            database.executemany("insert into records values (?, ?, ?, ?, ?)", rows)
            found = database.execute(
                "select cast(text as text), line, cast(stream as text), '', verbatim, rank"
                f" from records order by rank, rowid {'desc' if backward else 'asc'}"
            )
            while batch := found.fetchmany(2000):
                yield list(map(Record._make, batch))
    except sqlite3.Error as error:
        raise InputError(f"its records could not be put in order of time: {error}") from error


def _bytes(text: str) -> bytes:
    """JSON can hold half of a surrogate pair, which SQLite refuses."""
    return text.encode(errors="replace")
