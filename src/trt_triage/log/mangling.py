"""Undo what terminals, forums and editors do to a log."""

import html
import re
from collections.abc import Iterator, Sequence

from trt_triage.log.endings import SIGNAL_WORDS
from trt_triage.log.formats.escaped import unescape
from trt_triage.log.lines import Line
from trt_triage.log.needles import Needles
from trt_triage.log.undecoded import with_placeholders
from trt_triage.log.wraps import unwrapped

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
_PROGRESS = r"\d ?%|[█━#]{3}|[=.]{3}|\d/\d|\d\d:\d\d"
_DEATH = (
    rf"(?:(?:/\S+/|\./|\b(?=(?:ba|z)?sh:))[\w.-]+: line \d+: +\d+ (?:{SIGNAL_WORDS})\b.*"
    rf"|(?<![A-Z])(?:{SIGNAL_WORDS})(?:: \d+)?(?: +\(core dumped\))?(?: {{2,}}\S.*)?)$"
)
_VERDICTS = {"P": "PASSED", "F": "FAILED"}
"""A log that is cut off in trtexec's verdict still gives it."""
_SIGNAL_WORD = re.compile(SIGNAL_WORDS)
# UTF-16 that was read as bytes, as a console shows ONNX Runtime's messages on Windows.
_SPACED_OUT = re.compile(r"(?<!\S)(?!\d)(?:[!-~] (?:  )*){24,}[!-~]?")
_FLAT_TRACEBACK = re.compile(r'call last\): {1,8}File "')
_TRACEBACK_PART = re.compile(r' (?=Traceback \(most|File "|[\w.]{0,80}(?:Error|Exception): )')
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|nbsp|#\d{2,4}|#x[0-9a-f]{2,4});")


def printable(text: str) -> str:
    """Drop terminal escapes, and characters that are invisible or reorder text."""
    return _UNPRINTABLE.sub("", _ESCAPES.sub("", text))


def clean_lines(lines: Sequence[Line], needles: Needles) -> Iterator[tuple[Line, str]]:
    """Each line as TensorRT printed it, with runs of white space as one space."""
    rows = [
        (line, printable(with_placeholders(line.data.decode(errors="replace")))) for line in lines
    ]
    if rows and (cut := re.search(r"&&&& (P|F)[A-Z]{0,4}$", rows[-1][1])):
        rows[-1] = rows[-1][0], rows[-1][1][: cut.start(1)] + _VERDICTS[cut[1]]
    for line, joined in unwrapped(rows, needles):
        for part in _inner_lines(joined):
            for piece in _apart_from_progress(part):
                if text := _untypeset(piece):
                    yield line, text


def _apart_from_progress(text: str) -> list[str]:
    """A progress bar ends no line, so a shell's word on a process's death is added to it."""
    if not (death := _SIGNAL_WORD.search(text) and re.search(_DEATH, text[-1000:].rstrip())):
        return [text]
    bar = text.rstrip()[: -len(death[0])]
    # After a space it may be the end of a sentence, unless a figure or its unit comes before.
    glued = re.search(
        r"""(?:[^\s'"`=:(\[/_]|(?:\d[%s]|\d/\d+|/s\]?|/it\]|\.\.|[|█━]) +)$""", bar[-200:]
    )
    return [bar, death[0]] if glued and re.search(_PROGRESS, bar) else [text]


def _inner_lines(text: str) -> list[str]:
    """The lines of a traceback that was pasted as one, or of a value that holds a log."""
    if _FLAT_TRACEBACK.search(text):
        return _TRACEBACK_PART.split(text)
    inner = unescape(text)
    return [text] if inner == text else [printable(part) for part in inner.split("\r")]


def _untypeset(text: str) -> str:
    if "%|" in text:
        text = _PROGRESS_BAR.sub("", text)
    text = _SPACED_OUT.sub(lambda spaced: spaced[0][::2], text)
    if not text.isascii():
        text = text.translate(_TYPOGRAPHY)
    text = _ENTITY.sub(lambda entity: printable(html.unescape(entity[0])), text)
    text = _MARKDOWN.sub(lambda markup: markup[markup.lastindex or 0], text)
    return " ".join(text.split())
