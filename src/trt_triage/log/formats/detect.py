"""Tell a log's format from how it starts. A parser is imported only when it is likely needed."""

import re
from collections.abc import Iterator

from trt_triage.log.lines import Chunk

HEAD = 1 << 12
SAMPLE = 1 << 16


def unwrap(start: str, texts: Iterator[str]) -> Iterator[Chunk]:
    """`start` is the first of `texts`."""
    head, sample = start[:HEAD].lstrip(), start[:SAMPLE]
    if head.startswith("{") and re.search(r'"cells"\s*:\s*\[|"nbformat"\s*:\s*\d', sample):
        from trt_triage.log.formats.notebook import read_notebook

        return read_notebook(texts)
    if head.startswith("<") or "<br" in head.lower():
        from trt_triage.log.formats import html_page

        if html_page.is_html(sample):
            return html_page.read_html(texts)
    if '"' in head and re.search(r'\{\s*"|^\[\s*"', head):
        from trt_triage.log.formats import json_records

        if json_records.holds_records(start):
            return json_records.read_json(texts)
    if not head.startswith(("[", "&&&& ")) and re.search(r'[,;\t]|^"?@?\w+"?\r?\n', head):
        from trt_triage.log.formats import table

        if layout := table.find_layout(sample):
            return table.read_table(texts, layout)
    return (Chunk(text.encode()) for text in texts)
