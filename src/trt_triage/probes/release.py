"""Whether the installed TensorRT has the API name or the flag that the log misses."""

from collections.abc import Iterator
from dataclasses import dataclass

from trt_triage.catalog.kb.tables import Name
from trt_triage.probes.machine.machine import Machine, Release
from trt_triage.probes.question import Fact, Question
from trt_triage.versions import is_rtx


@dataclass(frozen=True)
class NameInRelease(Fact):
    name: Name
    release: Release


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    kb, flag, member = question.kb, question.text("flag"), question.text("name")
    name = kb.flag(flag) if flag else kb.api(f"{question.text('owner') or ''}.{member}")
    if name and (release := machine.tensorrt) and not is_rtx(release.version):
        yield NameInRelease(name, release)
