"""Which file a failure is about. Only the command's own files and the folder's are read."""

import difflib
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from trt_triage.probes.machine.folders import names_in
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.question import Fact


@dataclass(frozen=True)
class MissingFile(Fact):
    path: Path
    near: Path | None
    """The file that was probably meant."""


def given(machine: Machine, suffixes: Collection[str], logged: str | None) -> list[Path]:
    """The command's files of this kind, less its outputs. If the log names one, only that one."""
    command = machine.process.command
    saved = {Path(word).name.rpartition("=")[2] for word in command if word.startswith("--save")}
    name = PureWindowsPath(logged or "").name
    inputs = [path for path in machine.named if path.name not in saved]
    return [path for path in inputs if (path.name == name if name else path.suffix in suffixes)]


def found(machine: Machine, suffixes: Collection[str], logged: str | None) -> list[Path]:
    """The folder's file that the log names; or else those that the command or its script names."""
    files = [path for path in machine.nearby if path.suffix in suffixes]
    if logged:
        return [path for path in files if str(path) == os.path.normpath(machine.folder / logged)]
    return [path for path in files if machine.mentions(path.name)]


def missing(machine: Machine, path: Path, suffixes: Collection[str]) -> MissingFile:
    """`path` is one that the command names, so its folder may be listed."""
    beside = [path.parent / name for name in names_in(path.parent)]
    tilde = [Path(os.path.expanduser(machine.shown(path)))]  # noqa: PTH111 (it must not raise)
    return MissingFile(
        path, nearest(path, [*filter(Path.is_file, tilde), *beside, *machine.nearby], suffixes)
    )


def nearest(path: Path, files: Iterable[Path], suffixes: Collection[str]) -> Path | None:
    names: dict[str, Path] = {}
    for file in files:
        if file.suffix in suffixes or file.name == path.name:
            names.setdefault(file.name.lower(), file)
    # The suffix is left out of the comparison, or any two short names would be alike.
    stems = {Path(name).stem: file for name, file in reversed(names.items())}
    close = difflib.get_close_matches(path.stem.lower(), stems, n=1, cutoff=0.7)
    return names.get(path.name.lower()) or (stems[close[0]] if close else None)


def absent(machine: Machine, logged: str | None, suffixes: Collection[str]) -> MissingFile | None:
    """For a file that only the log names: what the folder's listing holds in its place."""
    if not logged:
        return None
    path = Path(os.path.normpath(machine.folder / logged))
    near = nearest(path, machine.nearby, suffixes)
    listed = path.parent in (machine.folder, *(file.parent for file in machine.nearby))
    known = listed or (near and near.name == path.name)
    return MissingFile(path, near) if known and path not in machine.nearby else None
