"""The format of kb/products/<id>.toml: how to know a program, and how things are done in it."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from trt_triage.catalog import wordings
from trt_triage.catalog.remedy import Way
from trt_triage.catalog.table import Source, Table
from trt_triage.log.signs import Wording
from trt_triage.report import Language, Phase

FileKind = Literal["model", "engine", "config", "log", "plugin", "weights", "cache"]
Event = Literal[
    "started",
    "built",
    "built-nothing",
    "loaded",
    "rebuilding",
    "skipped",
    "failed",
    "succeeded",
    "cleanup",
]


class Matched(Table):
    """A line that plain text and placeholders cannot describe."""

    needle: str = Field(min_length=3)
    regex: str | None = None
    frequent: bool = False


Line = str | Matched


class Command(Table):
    program: str = Field(description="Its name, and the word that chooses its action if any.")
    default: str = Field(description="What to edit when the log does not show the command.")
    without: list[str] = Field(default=[], description="Flags that make it another command.")
    files: dict[str, FileKind] = Field(default={}, description="The flags that name files.")


class Product(Table):
    name: str
    sources: list[Source] = Field(min_length=1)
    language: Language | None = None
    api: bool = Field(default=False, description="It is TensorRT's own API in that language.")
    lacks: list[Literal["onnx", "pytorch"]] = []
    ahead_of: list[str] = Field(default=[], description="Products whose advice follows its own.")
    like: list[str] = Field(default=[], description="Products whose ways serve where it has none.")
    cannot: list[str] = Field(default=[], description="Remedies that have no way here.")
    marks: list[Line] = []
    hints: list[Line] = Field(default=[], description="Marks that count only if no other does.")
    language_marks: list[Line] = []
    facts: list[Line] = []
    extensions: dict[str, FileKind] = {}
    examples: list[str] = Field(default=[], description="Logs that must be read as its own.")
    phases: dict[Phase, list[Line]] = {}
    events: dict[Event, list[Line]] = {}
    commands: dict[str, Command] = {}
    remedy: dict[str, list[Way]] = {}

    def wordings(self, id: str) -> Iterator[Wording]:
        # That a mark is there is all that matters, so it may be as common as it likes.
        marks = {"mark": self.marks, "hint": self.hints, "language": self.language_marks}
        lists = [*marks.items(), ("fact", self.facts), *self.phases.items(), *self.events.items()]
        for meaning, lines in lists:
            for line in lines:
                if isinstance(line, str):
                    yield wordings.from_line(id, meaning, line, meaning in marks)
                else:
                    frequent = line.frequent or meaning in marks
                    yield Wording(id, meaning, line.needle, line.regex, frequent)
        for extension, kind in self.extensions.items():
            yield wordings.from_extension(id, kind, extension)
        for program in dict.fromkeys(command.program for command in self.commands.values()):
            yield wordings.from_program(id, program)
