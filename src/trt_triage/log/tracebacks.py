"""Find the line that says why a Python program failed, whatever its exception is called."""

import re
from collections.abc import Sequence
from itertools import pairwise

from trt_triage.log.messages import Message

HEADER = "Traceback (most recent call last)"
FRAME_LINES = 3
"""A frame is its File line, its source, and the marks under the source."""

_VALUE_MARKS = ("│", "└")  # Loguru draws the values of variables under each frame.
_FRAME = re.compile(r'File "(?P<file>[^"]+)", line \d+')
_PACKAGE = re.compile(r"-packages[/\\]+(\w+)")
_CHAINING = ("During handling of the above exception", "The above exception was the direct cause")
_EXCEPTION = re.compile(r"(?:[a-z_]\w*\.)*(?!\w*Warning\b)[A-Z][a-z]\w*(?:: |:?$)")
_HEADING = re.compile(
    r"(?:Error occurred when executing .{1,80}:|!!! Exception during processing ?!!!)$"
    r"|.{0,200}An error has been caught in function "  # Loguru
)


def is_frame(text: str) -> bool:
    """As the root error, it means that the traceback has not reached its exception."""
    return HEADER in text or bool(_FRAME.match(text))


def raised_in(before: Sequence[Message]) -> dict[str, str]:
    """The file of the last frame among these messages, and its package if it is installed."""
    frames = [found for message in before if (found := _FRAME.match(message.text))]
    if not frames:
        return {}
    package = _PACKAGE.search(frames[-1]["file"])
    return {"file": frames[-1]["file"], **({"package": package[1]} if package else {})}


def announces_traceback(pair: Sequence[Message]) -> bool:
    """The first is a logger's own line, and not an exception; the second opens a traceback."""
    return HEADER in pair[-1].text and not _EXCEPTION.match(pair[0].text)


def is_chained(between: Sequence[Message]) -> bool:
    """The exception after these messages was raised in handling the one before them."""
    return any(message.text.startswith(_CHAINING) for message in between)


def mark_exceptions(messages: Sequence[Message]) -> None:
    """Make each exception an error; or the last frame, if the log is cut off before it."""
    _move_errors_off_headings(messages)
    frame: int | None = None
    values = 0
    for position, message in enumerate(messages):
        if frame is not None and message.text.startswith(_VALUE_MARKS):
            values += 1
        elif HEADER in message.text or (frame is not None and _FRAME.match(message.text)):
            frame, values = position, 0
        elif frame is not None and position - frame - values > FRAME_LINES:
            frame = None
        elif frame is not None and (message.severity or _EXCEPTION.match(message.text)):
            message.severity, frame = message.severity or "error", None
    if frame is not None:
        messages[frame].severity = messages[frame].severity or "error"


def _move_errors_off_headings(messages: Sequence[Message]) -> None:
    """A line that only announces an exception is not the root error."""
    for message, following in pairwise(messages):
        if _HEADING.match(message.text):
            message.severity, following.severity = "info", "error"
        elif message.text.startswith(HEADER) and _FRAME.match(following.text):
            message.severity = None
