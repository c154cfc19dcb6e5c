"""A message without the parts that TensorRT puts around any error."""

import re
from collections.abc import Sequence

_WRAPPER = re.compile(
    r"^(?:Error\[\d+\]: )?(?:(?:\[[^\]]*::[^\]]*\]|\w+::\w+:) )?"
    r"(?:Error Code \d+: ?(?:(?:Internal|API Usage) Error \((?P<inner>.+?)\)?$)?)?"
)
_CALL_STACK = re.compile(r" In \S{1,200}(?: \(\))? at (?:/|[A-Z]:\\)\S{1,200}:\d+")
_TRAIL = re.compile(r" (?:In \S+(?: \(\))? at (?:/|[A-Z]:\\)|Instruction: ).*")
_PARTICULARS = re.compile(r"\[[^]]*\]|\. (?:Condition|Dimensions are|Reshaping|Broadcast has) .*")
_PLAIN_WORD = re.compile(r"(?<![\w/.\\])[^\W\d_]+(?![\w/\\]|\.\w)")
_COMPARED_WORDS = 25
"""TensorRT cuts long messages short, so only their beginnings can be compared."""


def core_message(text: str) -> str:
    """A message less the code and source location around it. A kind that says something stays."""
    wrapper = _WRAPPER.match(text)
    assert wrapper is not None
    return _CALL_STACK.sub("", wrapper["inner"] or text[wrapper.end() :]) or text


def root_message(texts: Sequence[str]) -> str:
    """The first that is more than a heading, up to the trail of TensorRT's source files."""
    telling = [text for text in texts if not text.endswith(":")] or texts
    return _TRAIL.sub("", telling[0]) if telling else ""


def plain_words(message: str) -> str:
    """What stays the same in a message when the names and sizes in the model change."""
    return " ".join(_PLAIN_WORD.findall(_PARTICULARS.sub("", message))[:_COMPARED_WORDS])
