"""The process that made a log. This module is on the path of every pipe, so it imports little."""

import os
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple


class Process(NamedTuple):
    command: tuple[str, ...]
    """Empty where it is not known."""
    folder: str
    environ: Mapping[str, str]
    python: str | None = None
    """Its interpreter, where the user named it."""
    oom_kills: int | None = None
    """How many processes the kernel killed for memory while it ran."""

    @property
    def name(self) -> str:
        return program_name(self.command[0]) if self.command else ""


Locate = Callable[[str], Process | None]
"""From the text of a log, the process on this machine that made it, if one did."""


def program_name(word: str) -> str:
    return re.split(r"[\\/]", word)[-1].removesuffix(".exe")


def is_python(word: str) -> bool:
    return bool(re.fullmatch(r"(?:python|pypy)[\d.]*[tw]?", program_name(word), re.IGNORECASE))


def like_this_one(*command: str, python: str | None = None) -> Process:
    """A process in this one's folder and environment."""
    return Process(command, os.path.realpath(os.curdir), dict(os.environ), python)
