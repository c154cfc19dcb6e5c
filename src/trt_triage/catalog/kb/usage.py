"""Finding trtexec flags and TensorRT API names in commands and code."""

import re
from collections.abc import Iterator

# The arguments after the word trtexec, or a line of nothing but arguments.
_ARGUMENTS = re.compile(r"(?:(?<![-\w])trtexec(?:\.exe)? |^[ \t]*(?=--))([^|&;#\n]*)", re.MULTILINE)
_MEMBER = re.compile(r"(\w*)(\.|::|->)(?=(\w+))")


def flags_in(text: str) -> list[str]:
    """The flags given to trtexec. Those of other commands are not ours to judge."""
    arguments = " ".join(_ARGUMENTS.findall(text.replace("\\\n", " ")))
    return re.findall(r"(?<!\S)--\w[-\w]*", arguments)


def members_in(code: str) -> Iterator[tuple[str, str]]:
    """Each `owner.member`, `owner::member` and `owner->member` outside comments."""
    for owner, _, member in _MEMBER.findall(re.sub(r"(?m)(?:^|\s)(?:#|//) .*", "", code)):
        yield owner, member


def split_name(name: str) -> tuple[str, str]:
    """The class, or "", and the member of a name however far it is qualified."""
    *_, owner, member = ["", *re.split(r"\.|::", name)]
    return owner if owner[:1].isupper() else "", member
