"""Records as JSON, one to a line or inside a document: Docker, journald, Loki and the clouds."""

import re
from collections.abc import Iterator
from typing import Any

from trt_triage.log.formats.detect import SAMPLE
from trt_triage.log.formats.json_stream import Item, read_items
from trt_triage.log.formats.records import Record, flat, read_record, roles_of, to_chunks, writer
from trt_triage.log.lines import Chunk

_TO_VALUE = re.compile(r"[\s:,]*")
_OWN_FIELD = re.compile(
    r'"(?:logs?|lines|textPayload|MESSAGE|@message)"\s*[:,]|\{\s*"message"\s*:|^\[\s*"'
)


def holds_records(start: str) -> bool:
    """Other JSON, such as `docker inspect` prints, is read as plain text."""
    sample = start[:SAMPLE]
    records = [record for batch in _records(iter([sample])) for record in batch]
    own_field = _OWN_FIELD.search(sample) and '"apiVersion"' not in sample
    return any(record.time or (own_field and not record.verbatim) for record in records)


def read_json(texts: Iterator[str]) -> Iterator[Chunk]:
    return to_chunks(_records(texts))


def _records(texts: Iterator[str]) -> Iterator[list[Record]]:
    labels = ""
    for items in read_items(texts, _is_leaf):
        batch = []
        for item in items:
            if item.path[-1:] == ("stream",) and isinstance(item.value, dict):  # Loki
                labels = writer(item.value, roles_of(tuple(item.value)))
            elif record := _record(item, labels):
                batch.append(record)
        yield batch


def _is_leaf(value: Any) -> bool:
    """Whether it can be one record, and not a collection of them."""
    if isinstance(value, list):
        return _is_insights_row(value) or _is_loki_entry(value) or not _is_collection(value)
    if {dict, list}.isdisjoint(map(type, value.values())):
        return True
    fields = flat(value)
    roles = roles_of(tuple(fields))
    dated = roles.time and any(isinstance(fields[name], str) for name in roles.text)
    return bool(dated) or not any(map(_is_collection, fields.values()))


def _is_collection(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list | str)


def _is_loki_entry(value: list[Any]) -> bool:
    """Its time in nanoseconds, and its line."""
    return len(value) > 1 and bool(re.fullmatch("[0-8][0-9]{18}", str(value[0])[:20]))


def _is_insights_row(value: list[Any]) -> bool:
    """CloudWatch Logs Insights gives a record as a list of its fields."""
    return bool(value) and all(
        isinstance(field, dict) and isinstance(field.get("field"), str) for field in value
    )


def _record(item: Item, labels: str) -> Record | None:
    value = item.value
    if isinstance(value, list) and _is_insights_row(value):
        value = {field["field"]: field.get("value") for field in value}
    elif isinstance(value, list) and _is_loki_entry(value):
        time, text = str(value[0]), str(value[1])
        found = read_record({"line": text}, _line_after(item, time))
        return found and found[0]._replace(stream=labels, time=time, rank=int(time))
    elif isinstance(value, str):  # In a list of lines, or in a record that is not whole.
        value = {next((key for key in item.path[::-1] if isinstance(key, str)), "line"): value}
    if isinstance(value, dict) and (found := read_record(flat(value), item.line)):
        record, name = found
        many_lines = "\n" in item.source
        return record._replace(line=_line_after(item, name)) if many_lines else record
    unread = item.value is None or not item.path
    return Record(item.source, item.line, verbatim=True) if unread else None


def _line_after(item: Item, name: str) -> int:
    """The line of the value that follows this name."""
    quoted = f'"{name.rpartition(".")[2]}"'
    gap = _TO_VALUE.match(item.source, item.source.find(quoted) + len(quoted))
    return item.line + item.source.count("\n", 0, gap.end() if gap else 0)
