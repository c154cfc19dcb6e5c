"""Write words so that a shell reads them back unchanged: sh, cmd or PowerShell."""

import re
import shlex
from collections.abc import Sequence
from typing import Literal

Shell = Literal["sh", "cmd", "powershell"]

_PLAIN_ON_WINDOWS = re.compile(r"(?:--|[\w.\\/])[\w.:=+\\/-]*|-\w+")
_OPTION = re.compile(r"(-{0,2}\w[\w-]*=)?(.*)", re.DOTALL)


def quote(word: str, shell: Shell) -> str:
    if shell == "sh":
        return shlex.quote(word)
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    # No quoting keeps these from both of Windows' shells, and a log seldom says which it is from.
    word = re.sub(r"""["`“”„\r\n]|\$(?=[({])""", "_", word)
    if shell == "powershell":
        return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"
    # cmd expands %NAME% inside quotes too. A backslash before a quote would escape it.
    return "^%".join('"' + re.sub(r"\\+$", r"\g<0>\g<0>", part) + '"' for part in word.split("%"))


def join(words: Sequence[str], shell: Shell) -> str:
    """As one line. Of `--name=value`, only the value is quoted where the shell allows that."""
    return " ".join(_argument(word, shell) for word in words)


def command_line(words: Sequence[str], shell: Shell) -> str:
    """The same, to start a line with. To PowerShell, a quoted first word is only a string."""
    line = f"{quote(words[0], shell)} {join(words[1:], shell)}".rstrip()
    return f"& {line}" if shell == "powershell" and line.startswith("'") else line


def split(line: str, shell: Shell) -> list[str]:
    """The words of a line as it was typed. Raises ValueError for a quote that is left open."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.escape = "\\" if shell == "sh" else ""
    lexer.quotes = '"' if shell == "cmd" else "'\""
    return list(lexer)


def _argument(word: str, shell: Shell) -> str:
    found = _OPTION.fullmatch(word)
    if not (found and found[1] and found[2]) or shell == "powershell":
        return quote(word, shell)
    return found[1] + quote(found[2], shell)
