"""The library in the project that holds a plugin's name."""

import mmap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trt_triage.probes.machine.binaries import SHARED, is_tensorrt
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.question import Fact, Question

MAX_BYTES = 256 << 20


@dataclass(frozen=True)
class PluginLibrary(Fact):
    plugin: str
    library: Path


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    """Only a library that the command does not name already."""
    plugin, left = question.text("plugin", "op"), MAX_BYTES
    said = " ".join(machine.process.command) + machine.process.environ.get("LD_PRELOAD", "")
    for path in machine.nearby if plugin else ():
        if not SHARED.fullmatch(path.name) or is_tensorrt(path.name) or path.name in said:
            continue
        if not path.is_file() or not 0 < (size := path.stat().st_size) <= left:
            continue
        left -= size
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            holds = data.find(f"\0{plugin}\0".encode()) >= 0
        binary = machine.loader.read(path) if holds else None
        if plugin and binary and any(map(is_tensorrt, binary.needed)):
            yield PluginLibrary(plugin, path)
            return
