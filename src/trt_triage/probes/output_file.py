"""Why an engine cannot be written: no such folder, no permission, or no room."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.question import Fact, Question

FULL = 64 << 20


@dataclass(frozen=True)
class Unwritable(Fact):
    path: Path
    reason: Literal["no-folder", "is-folder", "permission"]


@dataclass(frozen=True)
class DiskSpace(Fact):
    folder: Path
    free: int


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    name = question.file_name("path")
    saved = any(word.startswith("--saveEngine=") for word in machine.process.command)
    name = name or (question.environment.files.engine if saved else None)
    outputs = [path for path in machine.named if name and path.name == Path(name).name]
    for path in outputs:
        if not path.parent.is_dir():
            yield Unwritable(path, "no-folder")
        elif path.is_dir():
            yield Unwritable(path, "is-folder")
        elif not os.access(path if path.exists() else path.parent, os.W_OK):
            yield Unwritable(path, "permission")
    temporary = Path(machine.process.environ.get("TMPDIR") or tempfile.gettempdir())
    folders = filter(Path.is_dir, [*(path.parent for path in outputs), machine.folder, temporary])
    space = [DiskSpace(folder, shutil.disk_usage(folder).free) for folder in folders]
    yield min(space, key=lambda disk: disk.free)
