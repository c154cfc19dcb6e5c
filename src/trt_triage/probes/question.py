"""What a probe is asked, and the one way to run probes by name."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import PureWindowsPath

from trt_triage.catalog.kb import KnowledgeBase
from trt_triage.probes.machine.machine import Machine
from trt_triage.report import Environment


@dataclass(frozen=True)
class Question:
    kb: KnowledgeBase
    values: Mapping[str, object] = field(default_factory=dict)
    """The pattern's captures and `[let]`. docs/probes.md says which each probe reads."""
    environment: Environment = field(default_factory=Environment)

    def text(self, *names: str) -> str | None:
        """The first of these values that the log gave."""
        return next((str(self.values[name]) for name in names if self.values.get(name)), None)

    def file_name(self, *names: str) -> str | None:
        return PureWindowsPath(self.text(*names) or "").name or None


class Fact:
    """Something that a probe found. advise/observed/ has the words for each kind."""


def look(probes: Iterable[str], machine: Machine, question: Question) -> list[Fact]:
    facts: list[Fact] = []
    for name in probes:
        probe = import_module(f"trt_triage.probes.{name.replace('-', '_')}")
        with suppress(OSError):  # What cannot be read says nothing.
            facts += probe.look(machine, question)
    return facts
