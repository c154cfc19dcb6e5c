"""Records as a table: a console's or a spreadsheet's CSV, or Grafana's text with tabs."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from trt_triage.errors import InputError
from trt_triage.log.formats.records import Record, read_record, roles_of, to_chunks
from trt_triage.log.lines import Chunk

MAX_FIELD = 1 << 27
TITLE_ROWS = 4

_NAME = re.compile(r'[^\[\]{}=:"]{0,80}')
_TIME = re.compile(r"\d{10,19}|\d{4}-\d\d-\d\d[T ][\d:.,]+(?:Z|[+-][\d:]+| UTC)?")
_GRAFANA_ROW = re.compile(r"(?m)^\d{13}\t(\d{4}-\S+Z\t)?")


class Layout(NamedTuple):
    delimiter: str
    names: tuple[str, ...]
    skipped: int
    """How many rows come before the first record."""
    quoted: bool = True


def find_layout(sample: str) -> Layout | None:
    """A header that names the text's column, or else rows of one width with a field in quotes."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD))
    if (row := _GRAFANA_ROW.search(sample)) and sample.count("\n", 0, row.start()) < 4 * TITLE_ROWS:
        names = ("time", "date", "line") if row[1] else ("time", "line")
        return Layout("\t", names, sample.count("\n", 0, row.start()), quoted=False)
    for delimiter in ",;\t":
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows += islice(csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter), 200)
        if layout := _by_header(rows, delimiter) or _by_content(rows, delimiter, sample):
            return layout
    return _by_header([[field] for field in sample.replace('"', "").split(None, 1)], ",", True)


def _by_header(rows: list[list[str]], delimiter: str, alone: bool = False) -> Layout | None:
    for index, row in enumerate(rows[: 1 if alone else TITLE_ROWS]):
        names, following = (
            tuple(name.strip() for name in row),
            next(filter(None, rows[index + 1 :]), row),
        )
        if alone and names[0].lstrip("@") not in ("message", "Message", "textPayload", "Line"):
            return None
        fits = len(following) == len(names) and (alone or len(names) > 1)
        roles = roles_of(names)
        # A sentence has a space after its comma.
        named = roles.text and (roles.time or names == tuple(row))
        if fits and named and all(map(_NAME.fullmatch, names)):
            return Layout(delimiter, names, index + 1)
    return None


def _by_content(rows: list[list[str]], delimiter: str, sample: str) -> Layout | None:
    rows = list(filter(None, rows[:-1] if rows[3:] else rows))  # The sample may cut the last.
    if len(rows) < 2 or len(rows[0]) < 2 or len(set(map(len, rows))) > 1:
        return None
    if not re.search(f'(?m)(?:^|{delimiter})"[^"\n]* .*"(?:{delimiter}|\r?$)', sample):
        return None
    columns = list(zip(*rows[1:], strict=True))
    names = [
        f"{at}.time" if all(map(_TIME.fullmatch, column)) else str(at)
        for at, column in enumerate(columns)
    ]
    words = [sum(field.count(" ") for field in column) for column in columns]
    names[words.index(max(words))] = "message"
    return Layout(delimiter, tuple(names), 0)


def read_table(texts: Iterator[str], layout: Layout) -> Iterator[Chunk]:
    return to_chunks(_records(_Lines(texts), layout))


class _Lines:
    """The text's lines for `csv`, counted as `grep -n` counts."""

    def __init__(self, texts: Iterator[str]) -> None:
        self.number = 1
        self.ready: deque[str] = deque()
        self._texts, self._rest = texts, list[str]()

    def __iter__(self) -> Iterator[str]:
        for text in self._texts:
            whole, newline, rest = text.replace("\0", "").rpartition("\n")
            if newline:
                self.ready += io.StringIO("".join([*self._rest, whole, newline]), newline="")
                self._rest.clear()
            self._rest.append(rest)
            while self.ready:
                self.number += self.ready[0].endswith("\n")
                yield self.ready.popleft()
        yield from io.StringIO("".join(self._rest), newline="")


def _records(lines: _Lines, layout: Layout) -> Iterator[list[Record]]:
    rows = csv.reader(
        lines,
        delimiter=layout.delimiter,
        quoting=csv.QUOTE_MINIMAL if layout.quoted else csv.QUOTE_NONE,
    )
    batch: list[Record] = []
    start, since = 1, 0
    try:
        for index, row in enumerate(rows):
            if row and index >= layout.skipped:
                batch.append(_record(row, layout, start, batch[-1] if batch else None))
            start, since = lines.number, since + 1
            # Rows that span lines can hide every moment at which no line is ready.
            if not lines.ready or since > 5000:
                yield batch
                batch, since = [], 0
    except csv.Error as error:
        raise InputError(f"line {start} of the table cannot be read: {error}") from error
    yield batch


def _record(row: list[str], layout: Layout, line: int, before: Record | None) -> Record:
    names = layout.names
    if len(row) > len(names) and names[-1] in roles_of(names).text:  # Text with no quotes.
        row[len(names) - 1 :] = [layout.delimiter.join(row[len(names) - 1 :])]
    if not (
        found := len(row) == len(names) and read_record(dict(zip(names, row, strict=True)), line)
    ):
        return Record(layout.delimiter.join(row), line, before.stream if before else "")
    record, name = found
    column = names.index(name)
    breaks = sum(field.count("\n") for field in row[:column])
    return record._replace(line=line + breaks, verbatim="\n" in row[column])
