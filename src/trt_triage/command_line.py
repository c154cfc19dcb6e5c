"""A command as words, whose flags can be read, set and dropped."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import PureWindowsPath

from trt_triage import shells

_FLAG = re.compile(r"(--?[A-Za-z][\w.-]*)(=|$)|([a-z][\w.]*)(=)")
_OPERATOR = re.compile(r" (?:\d?>|&>|\||&|;|#)|;")


class CommandLine:
    """A flag is `--name=value`, `name=value`, or `--name` with the plain words that follow it."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = list(words)
        self._parts: list[tuple[str | None, list[str]]] = []
        takes_values = False
        for word in self.words:
            flag = _FLAG.match(word)
            if takes_values and not (flag and flag[1]):
                self._parts[-1][1].append(word)
            else:
                self._parts.append((flag and (flag[1] or flag[3]), [word]))
                takes_values = bool(flag and flag[1] and not flag[2])

    @property
    def flags(self) -> list[str]:
        return [name for name, _ in self._parts if name]

    def has(self, flag: str) -> bool:
        return flag in self.flags

    def value(self, flag: str) -> str | None:
        words = next((words for name, words in self._parts if name == flag), [""])
        return words[0].partition("=")[2] or next(iter(words[1:]), None)

    def runs(self, program: str, like: "CommandLine") -> bool:
        """Whether it is a command of this program, and not a sentence that begins with its name."""
        name, *action = program.split()
        start = 1 if self.words and re.fullmatch(r"python[\d.]*", self.words[0]) else 0
        first, *rest = self.words[start:] or [""]
        if PureWindowsPath(first).name.removesuffix(".exe") != name:
            return False
        # A log is untrusted, so a program's folder must not be able to pass for another program.
        if " " in first and not re.match(r"/|[A-Za-z]:[\\/]", first):
            return False
        only_flags = all(map(_FLAG.match, like.words[1 + len(action) :]))
        well_formed = not only_flags or all(map(_FLAG.match, rest[len(action) :]))
        return rest[: len(action)] == action and bool(self.flags) and well_formed

    def without(self, flags: Iterable[str]) -> "CommandLine":
        gone = set(flags)
        return CommandLine(w for name, words in self._parts if name not in gone for w in words)

    def setting(self, words: Sequence[str], repeatable: Collection[str] = ()) -> "CommandLine":
        """Each of these flags in the place of its namesake, or else at the end."""
        parts = list(self._parts)
        for name, new in CommandLine(words)._parts:
            own = [n for n, (old, _) in enumerate(parts) if name and old == name]
            if name in repeatable:
                own = [n for n in own if parts[n][1] == new]
            place = own[0] if own else len(parts)
            parts = [part for n, part in enumerate(parts) if n not in own]
            parts.insert(place, (name, new))
        return CommandLine(word for _, words in parts for word in words)


def typed_words(text: str, shell: shells.Shell) -> list[str]:
    """Up to any pipe or redirection. Raises ValueError for what only the shell could read."""
    text = _OPERATOR.split(text, maxsplit=1)[0]
    if re.search(r"[$`<]|%\w+%|\.\.\.| \\$", text):
        raise ValueError("it has a variable, or was cut short")
    return shells.split(text, shell)
