"""Where patterns/ and kb/ are, and how their files are read."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from trt_triage.catalog.pattern import FORMAT, Pattern
from trt_triage.errors import InputError

_HERE = Path(__file__).parent
_PACKAGED = _HERE / "data"
ROOT = _PACKAGED if _PACKAGED.is_dir() else _HERE.parents[2]
"""A wheel holds the data beside the code; a checkout holds it at its top."""
PATTERNS = ROOT / "patterns"
KB = ROOT / "kb"
PRODUCTS, REMEDIES = KB / "products", KB / "remedies"
CORPUS = ROOT / "corpus"
IN_CHECKOUT = ROOT != _PACKAGED
SHIPPED_CATALOGUE = _PACKAGED / "catalogue.db"

PATTERN_ID = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")

Location = tuple[str | int, ...]
"""A place in a TOML file, such as ("fix", 0, "versions")."""
_Schema = TypeVar("_Schema", bound=BaseModel)


class PatternError(InputError):
    def __init__(self, path: Path, problems: Sequence[tuple[Location, str]]) -> None:
        where, message = problems[0]
        super().__init__(f"{path}: {'.'.join(map(str, where))}: {message}".replace(": : ", ": "))
        self.problems = problems


def toml_files(folder: Path) -> list[Path]:
    return sorted(Path(entry.path) for entry in _toml_entries(os.fspath(folder)))


def fingerprint(folders: Sequence[Path]) -> str:
    """Changes whenever a data file, or the code that compiles them, does."""
    files = [entry for folder in folders for entry in _toml_entries(os.fspath(folder))]
    for code in (_HERE, _HERE.parent / "log"):  # The reader's own needles are compiled in too.
        files += [entry for entry in os.scandir(code) if entry.name.endswith(".py")]
    stamps = sorted((f.path, f.stat().st_size, f.stat().st_mtime_ns) for f in files)
    return hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]


def _toml_entries(folder: str) -> Iterator[os.DirEntry[str]]:
    for entry in os.scandir(folder):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _toml_entries(entry.path)
        elif entry.name.endswith(".toml"):
            yield entry


def read_toml(path: Path) -> dict[str, Any]:
    import tomli

    try:
        return tomli.loads(path.read_text(encoding="utf-8-sig"))
    except (tomli.TOMLDecodeError, UnicodeDecodeError, OSError) as error:
        raise PatternError(path, [((), str(error))]) from error


def read_pattern(path: Path) -> Pattern:
    return read_file(path, Pattern)


def read_file(path: Path, schema: type[_Schema]) -> _Schema:
    """Raises PatternError, with every problem that the schema finds."""
    data = read_toml(path)
    if isinstance(data.get("format"), int) and data["format"] > FORMAT:
        problem = f"this trt-triage reads formats up to {FORMAT}: upgrade it"
        raise PatternError(path, [(("format",), problem)])
    if not PATTERN_ID.fullmatch(path.stem):
        raise PatternError(path, [((), "name the file in lower case, with hyphens between words")])
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        problems = [(e["loc"], e["msg"].removeprefix("Value error, ")) for e in error.errors()]
        raise PatternError(path, problems) from error
