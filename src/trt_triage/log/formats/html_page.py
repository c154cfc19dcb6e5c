"""A log as HTML: a saved page, a mail, or a coloured terminal that was converted."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser

from trt_triage.errors import InputError
from trt_triage.log.formats.builder import ChunkBuilder
from trt_triage.log.lines import Chunk

MAX_MARKUP = 1 << 24

_BLOCKS = re.compile(
    r"br|hr|p|div|pre|li|[uod]l|d[dt]|tr|table|t(?:head|body)|h[1-6]|html|head|body|blockquote"
    r"|section|article|main|header|footer|nav|details|summary"
)
_INLINE = re.compile(
    r"span|font|code|samp|kbd|tt|a|b|i|u|s|em|strong|mark|small|time|wbr|img|meta|link|t[dh]|o:p"
)
_UNSHOWN = ("script", "style", "title", "svg")
# What nbconvert makes of a notebook's code and prose.
_INPUTS = re.compile(r"\b(?:jp-InputArea|input_area|text_cell_render|jp-OutputPrompt)\b")


def is_html(sample: str) -> bool:
    """An issue's text may hold a tag or two, and its log holds `<` that opens none."""
    start = r"(?i)\s*<(?:!doctype html|\?xml[^>]*>\s*<!doctype html|html|head|body|meta|pre|div"
    breaks = len(re.findall(r"(?i)<br\b[^<>]{0,80}>", sample))
    return bool(re.match(start + r"|p|span|table|code|font)\b", sample)) or (
        breaks > sample.count("\n") / 2
    )


def read_html(texts: Iterator[str]) -> Iterator[Chunk]:
    page = _Page()
    try:
        for text in texts:
            page.feed(text)
            if len(page.rawdata) > MAX_MARKUP:
                raise InputError(f"it holds an HTML tag of more than {MAX_MARKUP >> 20} MiB")
            yield page.builder.take()
        page.close()
    except AssertionError as error:  # The parser's word for a declaration that it does not know.
        raise InputError(f"its HTML cannot be read: {error}") from error
    yield page.builder.take()


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.builder = ChunkBuilder()
        self._hidden_by, self._depth = "", 0
        self._at_line_start = True

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        classes = next((value for name, value in attrs if name == "class"), None)
        if self._depth:
            self._depth += tag == self._hidden_by
        elif tag in _UNSHOWN or (classes and _INPUTS.search(classes)):
            self._hidden_by, self._depth = tag, 1
        elif tag in ("td", "th"):
            self._write(" " * (not self._at_line_start))
        elif _BLOCKS.fullmatch(tag):
            self._end_line()
        elif not _INLINE.fullmatch(tag) and "=" not in (source := self.get_starttag_text() or ""):
            self._write(source)  # Such as <module> or <stdout>, which nobody escaped.

    def handle_endtag(self, tag: str) -> None:
        if self._depth:
            self._depth -= tag == self._hidden_by
        elif _BLOCKS.fullmatch(tag):
            self._end_line()

    def handle_data(self, data: str) -> None:
        if not self._depth and not (self._at_line_start and data.isspace() and "\n" in data):
            self._write(data.replace("\xa0", " "))

    def _end_line(self) -> None:
        self._write("\n" * (not self._at_line_start))

    def _write(self, text: str) -> None:
        skipped = self._at_line_start and text.startswith(("\n", "\r\n"))
        if text := text.partition("\n")[2] if skipped else text:
            self.builder.add(text, self.getpos()[0] + skipped, verbatim=True)
            self._at_line_start = text.endswith("\n")
