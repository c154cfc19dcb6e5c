"""Where the system's loader would find each library, by the rules of ld.so and of Windows."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from trt_triage.probes.machine.binaries import Binary, read_binary
from trt_triage.probes.machine.folders import matching, names_in, path_list

CACHE = Path("/etc/ld.so.cache")
_DEFAULT = ("lib64", "usr/lib64", "lib", "usr/lib", "usr/lib/*64-linux-gnu")
_NVIDIA = re.compile(r"(?:lib)?(?:nv|cu(?!rl|ps|da\.)|tensorrt|myelin)", re.IGNORECASE)
# Windows makes these up, and Python has loaded its own.
_GIVEN = re.compile(r"(?:api|ext)-ms-.*|python3\d*\.dll|vcruntime.*", re.IGNORECASE)


class Loader:
    def __init__(self, environ: Mapping[str, str], cwd: Path) -> None:
        self.library_path = path_list(environ, "LD_LIBRARY_PATH", cwd)
        system = path_list(environ, "SYSTEMROOT", cwd)
        self._dll_path = [*(p / "System32" for p in system), *path_list(environ, "PATH", cwd)]
        self.read = cache(read_binary)
        self._listing = cache(lambda folder: {n.lower(): n for n in names_in(folder)})
        self.cached = _cached_libraries()
        self.system = matching(Path("/"), *_DEFAULT)

    def find(self, name: str, first: Iterable[Path] = (), last: Iterable[Path] = ()) -> Path | None:
        """`first` and `last` are a binary's own folders, before and after LD_LIBRARY_PATH."""
        if name.lower().endswith(".dll"):
            return self._within([*first, *self._dll_path], name)
        own = self._within([*first, *self.library_path, *last], name)
        return own or self.cached.get(name) or self._within(self.system, name)

    def _within(self, folders: Iterable[Path], name: str) -> Path | None:
        for folder in folders:
            listed = self._listing(folder).get(name.lower())
            if listed and (folder / listed).is_file():
                return folder / listed
        return None

    def missing(
        self,
        root: Binary,
        preloaded: Sequence[Path] = (),
        elsewhere: Callable[[str], Path | None] = lambda _: None,
    ) -> dict[str, Binary]:
        """Each library that loading `root` would not find, and the binary that asks for it.

        `preloaded` are folders whose libraries the process has loaded. The needs of a library that
        is missing are followed too, if `elsewhere` knows of a copy.
        """
        lacking, seen = dict[str, Binary](), set[str]()
        queue = deque([(root, (root.path.parent,) * root.windows)])
        while queue:
            binary, inherited = queue.popleft()
            inherited = (*binary.rpath, *inherited)
            for name in binary.needed:
                if name in seen or "/" in name or _GIVEN.fullmatch(name):
                    continue
                seen.add(name)
                first = (*preloaded, *(() if binary.runpath else inherited))
                if not (path := self.find(name, first, binary.runpath)):
                    lacking[name], path = binary, elsewhere(name)
                if path and self._is_worth_reading(path) and (needed := self.read(path)):
                    queue.append((needed, inherited))
        return lacking

    def _is_worth_reading(self, path: Path) -> bool:
        """The system's own libraries are many, and its package manager keeps them whole."""
        of_system = path == self.cached.get(path.name) or path.parent.name == "System32"
        return bool(_NVIDIA.match(path.name)) or not (of_system or path.parent in self.system)


def _cached_libraries() -> dict[str, Path]:
    """What `ldconfig` has listed: the cache ends with their paths."""
    try:
        data = CACHE.read_bytes()
    except OSError:
        return {}
    found: dict[str, Path] = {}
    for entry in re.findall(rb"/[ -~]+\.so[ -~]*(?=\0)", data):
        path = os.fsdecode(entry)
        if not re.search(r"/(?:i386-linux-gnu|lib32|libx32)/", path):
            found.setdefault(path.rpartition("/")[2], Path(path))
    return found
