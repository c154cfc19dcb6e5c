"""A problem that the review found, and the line of the file that it is on."""

import re
from pathlib import Path
from typing import NamedTuple

from trt_triage.catalog.sources import Location


class Problem(NamedTuple):
    path: Path
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


def locate(path: Path, where: Location, message: str) -> Problem:
    """TOML parsers keep no positions, so follow the tables and keys down the text."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    stated = re.search(r"at line (\d+)", message)
    line = int(stated[1]) - 1 if stated and not where else 0
    for step, following in zip(where, [*where[1:], None], strict=False):
        if isinstance(step, int):
            continue
        name = re.escape(step)
        heading = rf"\s*\[\[{'(?:case[.])?' * (where[0] == 'case')}{name}\]\]"
        tables = [n for n in range(line, len(lines)) if re.match(heading, lines[n])]
        if isinstance(following, int) and following < len(tables):
            line = tables[following]
            continue
        end = next(
            (n for n in range(line + 1, len(lines)) if lines[n].startswith("[[")), len(lines)
        )
        line = next((n for n in range(line, end) if re.match(rf"\s*{name}\s*=", lines[n])), line)
    label = ".".join(step for step in where if isinstance(step, str))
    return Problem(path, line + 1, f"{label}: {message}" if label else message)
