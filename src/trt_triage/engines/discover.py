"""Finding TensorRT installations from file names and headers alone: starting one takes seconds."""

import os
import re
import site
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from trt_triage.engines.base import Engine
from trt_triage.engines.python import EMBEDDED_MODULE, MODULES, PythonEngine
from trt_triage.engines.trtexec import TrtexecEngine

TRTEXEC_FOLDERS = (
    Path("/usr/src/tensorrt/bin"),  # JetPack and the Debian packages
    Path("/opt/tensorrt/bin"),  # NVIDIA's containers
)
_EXE = ".exe" if sys.platform == "win32" else ""
_PACKAGE_VERSION = re.compile(r"""^__version__ = ["'](\d+(?:\.\d+)+)""", re.MULTILINE)
_HEADER_VERSION = re.compile(
    r"^#define (?:NV_TENSORRT|TRT)_(?:MAJOR|MINOR|PATCH)(?:_ENTERPRISE)? +(\d+)", re.MULTILINE
)
_LIBRARY_VERSION = re.compile(r"\.so\.(\d+\.\d+\.\d+)$")


@dataclass(frozen=True)
class Installation:
    kind: Literal["python", "trtexec", "embedded"]
    path: Path
    """The program to start."""
    version: str | None = None
    """As its files suggest. The engine itself has the last word."""
    modules: tuple[str, ...] = MODULES
    site: Path | None = None
    """The folder that holds the Python package."""

    @property
    def rtx(self) -> bool:
        return "rtx" in self.modules[0]

    def open(self) -> Engine:
        if self.kind == "trtexec":
            return TrtexecEngine(self.path)
        return PythonEngine(self.path, self.modules)

    def __str__(self) -> str:
        if self.kind == "embedded":
            return "the embedded TensorRT-RTX"
        product = "TensorRT-RTX" if self.rtx else "TensorRT"
        return f"{product} {self.version} ({self.path})" if self.version else str(self.path)


def find_installations() -> list[Installation]:
    """Every TensorRT in this Python, on PATH or in a usual place. The embedded one comes last."""
    own = Path(sys.executable)
    found: dict[object, Installation] = {}
    own_sites = [Path(entry) for entry in sys.path if _is_safe(entry)]
    embedded = Installation("embedded", own, modules=(EMBEDDED_MODULE,))
    for package in _packages(own, own_sites):
        if package.rtx:
            embedded = Installation("embedded", own, package.version, package.modules, package.site)
        else:
            found[package.site, package.rtx] = package
    folders = search_path("PATH")
    for python in _pythons(folders):
        for package in _packages(python, site_folders(python)):
            found.setdefault((package.site, package.rtx), package)
    found.pop((embedded.site, True), None)
    for trtexec in _programs([*folders, *TRTEXEC_FOLDERS], "trtexec"):
        real = trtexec.resolve()
        found.setdefault(real, Installation("trtexec", trtexec, trtexec_version(real)))
    return [*found.values(), embedded]


def search_path(variable: str) -> list[Path]:
    """The folders that a variable such as PATH lists, without those that follow the cwd."""
    entries = os.environ.get(variable, "").split(os.pathsep)
    return list(dict.fromkeys(Path(os.path.realpath(e)) for e in entries if Path(e).is_absolute()))


def _is_safe(entry: str) -> bool:
    """The worker never imports from the user's folder, so a package there does not count."""
    return Path(entry).is_absolute() and os.path.realpath(entry) != os.path.realpath(os.curdir)


def _programs(folders: Iterable[Path], name: str) -> Iterator[Path]:
    return (p for folder in folders if os.access(p := folder / (name + _EXE), os.X_OK))


def _pythons(folders: list[Path]) -> Iterator[Path]:
    for folder in folders:
        # pyenv's shims are slow scripts that stand for the interpreters under versions/.
        shims = folder.name == "shims"
        homes = sorted(folder.parent.glob("versions/*/bin")) if shims else [folder]
        yield from _programs(homes, "python3")
        yield from _programs(homes, "python")


def site_folders(python: Path) -> list[Path]:
    """Where this interpreter would look for packages, in order, going by the usual layouts."""
    prefix = python.parent.parent if python.parent.name in ("bin", "Scripts") else python.parent
    real = python.resolve()
    name = real.name if re.fullmatch(r"python3\.\d+", real.name) else "python3.*"
    layouts = [
        f"lib*/{name}/site-packages",
        f"local/lib*/{name}/*-packages",
        "lib/python3/dist-packages",
        f"lib/{name}/dist-packages",
        "Lib/site-packages",
    ]
    shared = [
        *Path(site.getuserbase()).glob(layouts[0]),
        *(path for layout in layouts for path in real.parent.parent.glob(layout)),
    ]
    config = read_text(prefix / "pyvenv.cfg")
    private = [path for layout in layouts for path in prefix.glob(layout)]
    if not config:
        sites = shared + private
    else:
        sites = private + (shared if "include-system-site-packages = true" in config else [])
    return [*(p for p in search_path("PYTHONPATH") if _is_safe(str(p))), *sites]


def _packages(python: Path, sites: list[Path]) -> Iterator[Installation]:
    """The first TensorRT and the first TensorRT-RTX in these folders."""
    for modules in (MODULES[:2], MODULES[2:]):
        for folder in sites:
            sources = "".join(read_text(folder / module / "__init__.py") for module in modules)
            if version := _PACKAGE_VERSION.search(sources):
                yield Installation("python", python, version[1], modules, folder.resolve())
                break


def trtexec_version(trtexec: Path) -> str | None:
    """An unpacked archive has its libraries and headers beside bin/. A package has them in /usr."""
    roots = [trtexec.parent.parent]
    if trtexec.parent in TRTEXEC_FOLDERS:
        roots.append(Path("/usr"))
    for root in roots:
        for layout in ("lib*", "lib/*-linux-gnu"):
            for library in sorted(root.glob(f"{layout}/libnvinfer.so.*")):
                if version := library_version(library):
                    return version
        if numbers := _HEADER_VERSION.findall(read_text(root / "include" / "NvInferVersion.h")):
            return ".".join(numbers[:3])
    return None


def library_version(library: Path) -> str | None:
    """8.6.1 for libnvinfer.so.8.6.1, or for a link to it."""
    version = _LIBRARY_VERSION.search(os.path.realpath(library))
    return version[1] if version else None


def read_text(path: Path) -> str:
    """Empty for a file that is absent or unreadable."""
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
