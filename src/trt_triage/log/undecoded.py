"""Paths that were not UTF-8. Without its lost letters, such a path would name some other file."""

import re
from collections.abc import Sequence
from functools import cache

from trt_triage.log.lines import Line
from trt_triage.report import Note

PLACEHOLDER = "UNDECODED_PATH"

_LOST = "\ufffd"
_LETTER = r"""[^\s'"`=:,;()\[\]<>|/\\]"""
_NAME = rf"{_LETTER}{{1,255}}"
_FOLDER = rf"{_NAME}(?: {_NAME}){{0,2}}[/\\]+"
_EXTENSION = r"\.(?!(?:cpp|cc|cu|h|hpp|trtexec)\b)[a-z][a-z0-9]{1,10}"
_ROOT = (
    r"(?:[A-Za-z]:[/\\]+|[.~]{1,2}[/\\]|/(?=(?:home|Users|root|mnt|media|data|opt|tmp|usr|var)/))"
)


@cache
def _paths() -> re.Pattern[str]:
    """A node's name has slashes too, so a path has a known root, an extension or a flag."""
    rooted = rf"{_ROOT}(?:{_FOLDER})*(?:{_NAME}(?: {_NAME}){{0,2}}{_EXTENSION}\b|{_NAME})"
    named = rf"[/\\]*(?:{_NAME}[/\\]+)*{_NAME}{_EXTENSION}(?![\w/\ufffd])"
    flagged = rf"(?<==)[/\\]*(?:{_NAME}[/\\]+)+(?:{_NAME})?"
    return re.compile(rf"(?<![\w/\\.\ufffd-])(?:{rooted}|{named}|{flagged})")


def with_placeholders(text: str) -> str:
    return _paths().sub(_placeholder, text) if _LOST in text else text


def _placeholder(path: re.Match[str]) -> str:
    if _LOST not in path[0]:
        return path[0]
    ending = re.search(rf"(?:{_EXTENSION})?\.?$", path[0])
    return PLACEHOLDER + (ending[0] if ending else "")


def undecoded_notes(lines: Sequence[Line]) -> list[Note]:
    damaged = (line for line in lines if _LOST.encode() in line.data)
    texts = ((line, line.data.decode(errors="replace")) for line in damaged)
    evidence = [
        line.place.cite(fixed) for line, text in texts if (fixed := with_placeholders(text)) != text
    ]
    detail = (
        f"The log is not UTF-8 there, so the path is shown as {PLACEHOLDER}."
        " Put the real one in its place before you run a command."
    )
    note = Note(title="A path could not be decoded", detail=detail, harmless=False)
    return [note.model_copy(update={"evidence": evidence[:1]})] if evidence else []
