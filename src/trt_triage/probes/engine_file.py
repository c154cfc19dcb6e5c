"""An engine's file: whether it is there and whole, what it really is, and who built it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trt_triage.engines.discover import read_text
from trt_triage.probes.machine import inputs
from trt_triage.probes.machine.contents import ENGINE_SUFFIXES, Contents, read_contents
from trt_triage.probes.machine.machine import Machine, Release
from trt_triage.probes.question import Fact, Question
from trt_triage.versions import is_rtx, shorten

MAX_SCRIPTS = 40


@dataclass(frozen=True)
class EngineFile(Fact):
    contents: Contents
    runtime: Release | None
    """The TensorRT that would load it."""
    model: Path | None = None
    """The ONNX file of the same name beside it."""
    prefix_is_read: bool = False
    """The program is the wrapper that wrote it."""
    builder: tuple[Path, ...] = ()
    """The script beside it that builds it, and that script's argument if it takes one."""

    @property
    def other_release(self) -> bool:
        """Whether the releases differ, in as many places as both are known."""
        built, loading = self.contents.release, self.runtime and self.runtime.version
        if not (built and loading):
            return False
        parts = min(3, loading.count(".") + 1)
        return is_rtx(loading) != self.contents.rtx or (
            shorten(built, parts) != shorten(loading, parts)
        )

    @property
    def is_faulty(self) -> bool:
        contents = self.contents
        if contents.kind not in ("engine", "old-engine"):
            return contents.kind != "unknown"
        cut = contents.size < (contents.expected or 0)
        return cut or self.other_release or bool(contents.prefix and not self.prefix_is_read)


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    logged = question.text("path") or question.environment.files.engine
    if paths := inputs.given(machine, ENGINE_SUFFIXES, logged):
        if len(paths) == 1 and not paths[0].exists():
            yield inputs.missing(machine, paths[0], ENGINE_SUFFIXES)
    elif not (paths := inputs.found(machine, ENGINE_SUFFIXES, logged)) and question.text("path"):
        yield from filter(None, [inputs.absent(machine, logged, ENGINE_SUFFIXES)])
    paths = paths or _starting_with(machine, question.text("tag", "length"))
    files = list(filter(None, (examine(machine, path, question) for path in paths[:20])))
    # Of several, any may be the one that was loaded.
    yield from files if len(files) == 1 else ()


def _starting_with(machine: Machine, tag: str | None) -> list[Path]:
    """TensorRT prints a file's first four bytes, which tell it whatever its name is."""
    found = []
    for path in filter(Path.is_file, machine.named) if tag else ():
        with path.open("rb") as file:
            found += [path] * (str(int.from_bytes(file.read(4), "little")) == tag)
    return found


def examine(machine: Machine, path: Path, question: Question) -> EngineFile | None:
    if not (contents := read_contents(path)):
        return None
    stated, model = question.environment.tensorrt, path.with_suffix(".onnx")
    runtime = machine.tensorrt
    if stated and not (runtime and f"{runtime.version}.".startswith(f"{stated}.")):
        runtime = Release(stated, None)
    wrapper = "ultralytics" in question.environment.products
    return EngineFile(
        contents, runtime, model if model.is_file() else None, wrapper, _builder(machine, path)
    )


def _builder(machine: Machine, engine: Path) -> tuple[Path, ...]:
    """One that builds an engine, and writes it to this name or to its first argument."""
    for script in [file for file in machine.nearby if file.suffix == ".py"][:MAX_SCRIPTS]:
        source = read_text(script) if script.is_file() and script.stat().st_size < 1 << 18 else ""
        if "build_serialized_network" in source and script not in machine.named:
            if re.search(rf"""["'/]{re.escape(engine.name)}["']""", source):
                return (script,)
            if re.search(r"""open\(sys\.argv\[1\], *["']wb""", source):
                return script, engine
    return ()
