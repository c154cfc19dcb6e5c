"""Turn one error message into a needle and a regex that fit the same error in other logs."""

import re
from collections import Counter
from typing import NamedTuple

from trt_triage.errors import InputError

MAX_NEEDLE = 60
MIN_NEEDLE = 8
MAX_LITERAL = 200

# What follows the message proper: TensorRT's own call stack, or advice that changes by release.
_TRAILER = re.compile(r"\.? In \S+ at \S+:\d+.*|\.? Instruction: .*")
_PARTICULAR = re.compile(
    r"(?P<line>(?<=[a-z]:)\d+\b|(?<=::)\d+\b)"
    r"|(?P<shape>\[[-\w,]*\d[-\w,]*\]|\(-?\d+(?:, ?-?\d+)+\))"
    r"|(?P<layer>\(Unnamed Layer\* \d+\) \[\w+\]|(?<![^\s(])[\w./]*(?:/\w|_\d)[\w./]*(?=: ))"
    r"|(?P<name>(?<![^\s('\"])(?:[A-Z]:\\|\.{0,2}/)[^\s'\",)]+|(?<=')[^'\s]+(?='))"
    r"|(?P<value>(?<=[a-z]: )[A-Za-z_]\w*$)"
    r"|(?P<version>(?<![\w.])\d+(?:\.\d+)+\b)"
    r"|(?P<number>(?<![\w.])-?\d+\b)"
)
_CAPTURES = {
    "shape": r"[\[(][^\])]*[\])]",
    "name": r"\S+",
    "value": r"\w+",
    "version": r"[\d.]+",
    "number": r"-?\d+",
}


class Generalized(NamedTuple):
    needle: str
    regex: str
    captures: dict[str, str]
    """Each capture's name, and its value in this message."""


def generalize(message: str, node: str | None) -> Generalized:
    message = _TRAILER.sub("", message)[: MAX_LITERAL * 2].rstrip(". ")
    particular = _PARTICULAR
    if node:
        own = rf"(?P<node>(?<![^\s(]){re.escape(node)}(?![\w/]))"
        particular = re.compile(f"{own}|{_PARTICULAR.pattern}")
    literals, parts, captures = [], [], dict[str, str]()
    counts, position = Counter[str](), 0
    for found in particular.finditer(message):
        literals.append(message[position : found.start()])
        kind = "layer" if found.lastgroup == "node" else str(found.lastgroup)
        counts[kind] += 1
        name = kind if counts[kind] == 1 else f"{kind}{counts[kind]}"
        if kind == "line":
            expression = r"\d+"
        elif kind == "layer":
            expression = "<layer>" if name == "layer" else ".{1,200}?"
            captures.setdefault("layer", found[0])
        else:
            expression, captures[name] = f"(?P<{name}>{_CAPTURES[kind]})", found[0]
        parts += [_escape(literals[-1]), expression]
        position = found.end()
    literals.append(message[position:])
    needle = max(literals, key=len).strip(" .,:()'\"")
    if len(needle) < MIN_NEEDLE:
        raise InputError("the root error has too few fixed words to make a pattern of")
    needle = needle if len(needle) <= MAX_NEEDLE else needle[:MAX_NEEDLE].rsplit(" ", 1)[0]
    return Generalized(needle, "".join([*parts, _escape(literals[-1])]), captures)


def _escape(literal: str) -> str:
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", literal)
