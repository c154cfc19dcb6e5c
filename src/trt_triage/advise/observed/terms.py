"""An explanation, and the terms of the machine that it is for: its paths, shell and installer."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import singledispatch
from itertools import count
from pathlib import Path
from typing import Literal

from trt_triage import shells
from trt_triage.catalog.pattern import FixTemplate
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.question import Fact
from trt_triage.report import Fix, Observed


@dataclass
class Explanation:
    facts: list[str]
    title: str = ""
    """In place of the pattern's, as `cause` is."""
    cause: str = ""
    fix: Fix | None = None
    remedy: FixTemplate | None = None
    """A fix that depends on the product."""
    files: dict[str, str] = field(default_factory=dict)
    """For the fixes to name, by their kinds in `Files`."""
    status: Literal["confirmed", "ruled-out", "unknown"] = "confirmed"

    @property
    def observed(self) -> Observed:
        return Observed(status=self.status, facts=self.facts)


@dataclass
class Terms:
    machine: Machine
    shell: shells.Shell = "cmd" if os.name == "nt" else "sh"

    def path(self, path: Path) -> str:
        return self.machine.shown(path)

    def line(self, *words: str | Path) -> str:
        shown = [self.path(word) if isinstance(word, Path) else word for word in words]
        return shells.command_line(shown, self.shell)

    def pip(self, action: Literal["install", "uninstall"], *arguments: str | Path) -> str:
        """With the installer that made this environment, and for its very interpreter."""
        interpreter = self.machine.interpreter
        python: str | Path = interpreter.program if interpreter else "python"
        start = self.line(python, "-m", "pip", action, *["-y"] * (action != "install"))
        if interpreter and interpreter.uses_uv:
            start = self.line("uv", "pip", action, "-p", python)
        words = (self.path(word) if isinstance(word, Path) else word for word in arguments)
        return " ".join([start, *(shells.quote(word, self.shell) for word in words)])

    def with_own_installer(self, command: str) -> str:
        """A bare `pip` may belong to another environment, and one that uv made has none."""

        def own(found: re.Match[str]) -> str:
            known = self.machine.interpreter
            return self.pip("uninstall" if found[1] else "install") if known else found[0]

        return re.sub(r"(?m)^(?:python3? -m )?pip3? (?:(uninstall -y)|install)", own, command)

    def prepend(self, variable: str, folders: Sequence[Path]) -> str:
        if self.shell == "sh":
            kept = f':"${variable}"' * bool(self.machine.process.environ.get(variable))
            return f"export {variable}={shells.quote(':'.join(map(str, folders)), 'sh')}{kept}"
        joined = re.sub(r'["%$`]', "_", ";".join(map(str, folders)))
        if self.shell == "cmd":
            return f'set "{variable}={joined};%{variable}%"'
        return f'$env:{variable} = "{joined};$env:{variable}"'

    @property
    def library_variable(self) -> str:
        return "LD_LIBRARY_PATH" if self.shell == "sh" else "PATH"

    def move(self, old: Path, new: Path) -> str:
        return self.line("mv" if self.shell == "sh" else "move", old, new)

    def replacing(self, old: Path, new: Path) -> str | None:
        """The user's own command, with another file in it. None if it does not name that one."""
        words, folder = list(self.machine.process.command), self.machine.folder
        for at, word in enumerate(words):
            flag, equals, value = word.rpartition("=")
            if at and os.path.normpath(folder / value) == str(old):
                return self.line(*words[:at], flag + equals + self.path(new), *words[at + 1 :])
        return None


def cure(summary: str, *commands: str | None, detail: str = "") -> Fix:
    command = "\n".join(filter(None, commands))
    return Fix(
        summary=summary, command=command, detail=detail, sources=["run: a look at this machine"]
    )


def unused(path: Path) -> Path:
    """A name like this one that no file has, so that a printed command overwrites nothing."""
    numbered = (path.with_name(f"{path.stem}{number}{path.suffix}") for number in count(2))
    return next(n for n in numbered if not os.path.lexists(n)) if os.path.lexists(path) else path


@singledispatch
def explain(fact: Fact, terms: Terms) -> Explanation:
    raise NotImplementedError(type(fact))
