"""Undo what terminals, forums and editors do to a log."""

import html
import json
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from trt_triage.log.line_filter import Line
from trt_triage.log.speakers import is_tagged

MIN_WRAP_WIDTH = 60
TERMINAL_WIDTHS = (80, 100, 120)

# A colour code, also as it looks once the escape character is lost or spelled out.
_ESCAPES = re.compile(
    r"\x1b\][^\x07\x1b]{0,512}(?:\x07|\x1b\\)|\x1b\[[0-?]{0,32}[ -/]{0,4}[@-~]"
    r"|(?:\\u001b|\\x1b|\\033|#033|\^\[|[\ufffd\u241b])?\[\d{1,2}(?:;\d{1,3}){0,8}m"
)
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\ufffd]"
)
_TYPOGRAPHY = str.maketrans(
    {"“": '"', "”": '"', "‘": "'", "’": "'", "→": "->", "…": "...", "—": "---", "–": "--", "×": "x"}
)
_MARKDOWN = re.compile(
    r"(?<!\*)\*\*(?![*\s])(.{1,2000}?)\*\*|\[([^\[\]]{1,200})\]\(https?://[^\s)]{1,500}\)"
    r"""|\\([\[\]"*])"""
)
_PROGRESS_BAR = re.compile(r"^.{0,80}?\d{1,3}%\|[^|]{0,200}\|[^\[]{0,40}\[[^\]]{0,120}\]")
_OWN_LINE = re.compile(rf"\[(?:\d\d?\] |\d\d/\d\d/|[EWFIV]\] )|&&&& |{_PROGRESS_BAR.pattern}")
_LABELLED = re.compile(r"[A-Za-z]{5,}: [A-Z]|Traceback \(")
# UTF-16 that was read as bytes, as a console shows ONNX Runtime's messages on Windows.
_SPACED_OUT = re.compile(r"(?<!\S)(?!\d)(?:[!-~] (?:  )*){24,}[!-~]?")
_FLAT_TRACEBACK = re.compile(r'call last\): {1,8}File "')
_TRACEBACK_PART = re.compile(r' (?=Traceback \(most|File "|[\w.]{0,80}(?:Error|Exception): )')
_JSON_TEXT = re.compile(r""""(?:log|message|msg)": ?("(?:[^"\\]|\\.)*")""")
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|nbsp|#\d{2,4}|#x[0-9a-f]{2,4});")


def printable(text: str) -> str:
    """Drop terminal escapes, and characters that are invisible or reorder text."""
    return _UNPRINTABLE.sub("", _ESCAPES.sub("", text))


def clean_lines(lines: Sequence[Line]) -> Iterator[tuple[Line, str]]:
    """Each line as TensorRT printed it, with runs of white space as one space."""
    texts = [printable(line.data.decode(errors="replace")) for line in lines]
    width = _wrap_width(texts)
    index = 0
    while index < len(lines):
        first = index
        while (
            len(texts[index]) == width
            and index + 1 < len(lines)
            and lines[index + 1].number <= lines[index].number + 1
            and _may_go_on(texts[index], texts[index + 1])
        ):
            index += 1
        index += 1
        for part in _inner_lines("".join(texts[first:index])):
            if text := _untypeset(part):
                yield lines[first], text


def _may_go_on(text: str, following: str) -> bool:
    """Whether the second line can be the rest of the first."""
    return not (_OWN_LINE.match(following) or (is_tagged(text) and is_tagged(following)))


def _inner_lines(text: str) -> list[str]:
    """The lines of a traceback that was pasted as one, or of a log collector's JSON record."""
    if not (field := text.startswith('{"') and _JSON_TEXT.search(text)):
        return _TRACEBACK_PART.split(text) if _FLAT_TRACEBACK.search(text) else [text]
    try:
        return printable(json.loads(field[1]).encode(errors="replace").decode()).splitlines()
    except ValueError:
        return [text]


def _wrap_width(texts: Sequence[str]) -> int | None:
    """The width of the terminal that cut these lines, mid-word, if one did."""
    width = max(map(len, texts), default=0)
    full = [a for a, b in pairwise(texts) if len(a) == width and _may_go_on(a, b)]
    # Repeats of one message, and rows of a table, are as long as each other but end alike.
    varied = len({text[-8:] for text in full if not text.endswith(("|", "+"))})
    goes_on = any(len(a) == width and not _LABELLED.match(b) for a, b in pairwise(texts))
    likely = varied >= (1 if width in TERMINAL_WIDTHS and goes_on else 2)
    return width if width >= MIN_WRAP_WIDTH and likely and _cut_mid_word(texts) else None


def _cut_mid_word(texts: Sequence[str]) -> bool:
    """Wrapping at spaces leaves many lines just short of the width; a terminal leaves few."""
    lengths = [len(text) for text in texts]
    width = max(lengths)
    return lengths.count(width) > sum(width - 4 <= length < width for length in lengths)


def _untypeset(text: str) -> str:
    if "%|" in text:
        text = _PROGRESS_BAR.sub("", text)
    text = _SPACED_OUT.sub(lambda spaced: spaced[0][::2], text)
    if not text.isascii():
        text = text.translate(_TYPOGRAPHY)
    text = _ENTITY.sub(lambda entity: printable(html.unescape(entity[0])), text)
    text = _MARKDOWN.sub(lambda markup: markup[markup.lastindex or 0], text)
    return " ".join(text.split())
