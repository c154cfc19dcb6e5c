"""Listing folders. A name from a log is only ever compared with what a listing gave."""

import os
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

MAX_ENTRIES = 4000
_NOT_THE_PROJECT = {"node_modules", "__pycache__", "site-packages", "proc", "sys", "dev"}


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208 (a Path for each is slow)
    except (OSError, ValueError):
        return []


def matching(folder: Path, *patterns: str) -> list[Path]:
    """What these globs give, in order. A folder that cannot be read holds nothing."""
    found: list[Path] = []
    for pattern in patterns:
        with suppress(OSError):
            found += sorted(folder.glob(pattern))
    return found


def path_list(environ: Mapping[str, str], variable: str, cwd: Path) -> list[Path]:
    """The folders that a variable such as PATH lists."""
    value = environ.get(variable, "")
    return [cwd / entry for entry in value.split(os.pathsep)] if value else []


def files_under(folder: Path, depth: int = 3) -> list[Path]:
    """The nearest files first, without hidden folders, links to folders and environments."""
    found: list[Path] = []
    queue, left = deque([(folder, depth)]), MAX_ENTRIES
    while queue and left > 0:
        current, levels = queue.popleft()
        with suppress(OSError), os.scandir(current) as scan:
            entries = sorted(islice(scan, MAX_ENTRIES // 4), key=lambda entry: entry.name)
            left -= len(entries)
            if current != folder and any(e.name in ("pyvenv.cfg", "conda-meta") for e in entries):
                continue
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    found.append(Path(entry.path))
                elif levels > 1 and entry.name[0] != "." and entry.name not in _NOT_THE_PROJECT:
                    queue.append((Path(entry.path), levels - 1))
    return found


def index(folders: Iterable[Path]) -> dict[str, list[Path]]:
    """For each name, the folders that hold it."""
    found: dict[str, list[Path]] = {}
    for folder in dict.fromkeys(folders):
        for name in names_in(folder):
            found.setdefault(name, []).append(folder)
    return found


def toolkits() -> list[Path]:
    """Where TensorRT's and CUDA's archives and installers are usually put."""
    names = ["[Tt]ensor[Rr][Tt]*", "cuda*", "cudnn*"]
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (it must not raise)
    parents = [Path("/usr/local"), Path("/opt"), Path("/usr/src"), home, home / "Downloads"]
    if programs := os.environ.get("PROGRAMFILES"):
        parents += [Path(Path(programs).anchor), Path(programs)]
        names += ["NVIDIA GPU Computing Toolkit/*/v*", "NVIDIA*/TensorRT*"]
    return [path for parent in parents for path in matching(parent, *names)]
