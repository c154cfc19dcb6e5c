"""Corpus logs. Each starts with `#:` lines of TOML: where it is from, and what is true of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tomli
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from trt_triage.errors import InputError
from trt_triage.match import Analysis

MARK = "#:"


class Expectation(BaseModel):
    model_config = ConfigDict(extra="forbid")

    origin: str = Field(pattern=r"^(generated|written|contributed)\b")
    patterns: list[str]
    """The diagnoses in order, with "unknown" for one that has no pattern. Empty: no failure."""
    notes: list[str] = []
    node: str | None = None
    op: str | None = None
    tensorrt: str | None = None

    def unmet(self, analysis: Analysis) -> Iterator[str]:
        first = analysis.findings[0] if analysis.findings else None
        found = {
            "patterns": [finding.id or "unknown" for finding in analysis.findings],
            "notes": [note for note in self.notes if analysis.saw(note)],
            "node": first and first.node,
            "op": first and first.op,
            "tensorrt": analysis.environment.tensorrt,
        }
        for name, expected in self.model_dump(exclude={"origin"}, exclude_none=True).items():
            if found[name] != expected:
                yield f"{name} should be {expected}, but is {found[name]}"


@dataclass(frozen=True)
class CorpusLog:
    path: Path
    expectation: Expectation
    text: str


def corpus_files(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.log"))


def read_corpus_log(path: Path) -> CorpusLog:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines(keepends=True)
    header = [line.removeprefix(MARK) for line in lines if line.startswith(MARK)]
    try:
        expectation = Expectation.model_validate(tomli.loads("".join(header)))
    except (tomli.TOMLDecodeError, ValidationError) as error:
        raise InputError(f"its `{MARK}` header is wrong: {' '.join(str(error).split())}") from error
    return CorpusLog(path, expectation, "".join(lines[len(header) :]))
