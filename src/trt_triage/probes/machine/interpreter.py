"""A Python environment: where it imports from, its packages, and what installs into it."""

import ast
import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from email.parser import HeaderParser
from functools import cached_property
from pathlib import Path

from packaging.utils import canonicalize_name

from trt_triage.engines.discover import read_text, site_folders
from trt_triage.probes.machine.folders import names_in

ANSWER_LIMIT = 5.0
# It imports only what is built in, so no file of the user's folder can run.
_QUESTION = "import sys; print(repr((sys.executable, sys.version_info[:2], sys.path[1:])))"
_METADATA = re.compile(r"([\w.]+)-(\d[^-]*)(?:-.*)?\.(?:dist|egg)-info")


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    metadata: Path

    @property
    def site(self) -> Path:
        return self.metadata.parent

    @property
    def requirements(self) -> list[str]:
        headers = HeaderParser().parsestr(read_text(self.metadata / "METADATA"))
        return headers.get_all("Requires-Dist", [])

    @property
    def python(self) -> str | None:
        """The one version of Python that it was built for, if there is only one."""
        tag = re.search(r"(?m)^Tag: cp(\d)(\d+)-(?!abi3)", read_text(self.metadata / "WHEEL"))
        return f"{tag[1]}.{tag[2]}" if tag else None

    @cached_property
    def files(self) -> dict[Path, str]:
        """The shared libraries that it installed, with their sizes where those are recorded."""
        record = read_text(self.metadata / "RECORD")
        rows = re.findall(r"(?m)^([^,\n]+\.(?:so[.\d]*|dll|pyd)),[^,]*,(\d*)$", record)
        return {self.site / name: size for name, size in rows}

    def owns(self, library: Path) -> bool:
        """Whether it lists the library, at the size that the file has now."""
        return library in self.files and self.files[library] in ("", str(library.stat().st_size))

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


@dataclass(frozen=True)
class Interpreter:
    program: Path
    version: str
    """Such as 3.10."""
    path: tuple[Path, ...]
    """sys.path, less the script's folder."""

    @cached_property
    def wheels(self) -> dict[str, Wheel]:
        found: dict[str, Wheel] = {}
        for site in self.path:
            for match in filter(None, map(_METADATA.fullmatch, names_in(site))):
                name = canonicalize_name(match[1])
                found.setdefault(name, Wheel(name, match[2], site / match[0]))
        return found

    @property
    def prefix(self) -> Path:
        folder = self.program.parent
        return folder.parent if folder.name in ("bin", "Scripts") else folder

    @property
    def site(self) -> Path:
        """Where a new package goes."""
        sites = [folder for folder in self.path if folder.name.endswith("-packages")]
        own = [folder for folder in sites if folder.is_relative_to(self.prefix)]
        return next((f for f in (*own, *sites) if os.access(f, os.W_OK)), (sites or [Path()])[0])

    @property
    def uses_uv(self) -> bool:
        return bool(re.search(r"(?m)^uv *=", read_text(self.prefix / "pyvenv.cfg")))

    def owner(self, file: Path, family: str) -> Wheel | None:
        """Of the wheels whose names start with `family`, the one that installed this file."""
        wheels = (wheel for name, wheel in self.wheels.items() if name.startswith(family))
        return next((wheel for wheel in wheels if wheel.owns(file)), None)

    def find(self, module: str, *first: Path) -> Path | None:
        """The file that `import module` would run; or, with none, a bare folder of that name."""
        bare = None
        for folder in (*first, *self.path):
            for name in names_in(folder):
                if name == module and (folder / name / "__init__.py").is_file():
                    return folder / name / "__init__.py"
                if name == module and (folder / name).is_dir():
                    bare = bare or folder / name
                elif re.fullmatch(rf"{re.escape(module)}\.(?:py|(?:[\w-]+\.)?(?:so|pyd))", name):
                    return folder / name
        return bare


def ask(python: Path, environ: Mapping[str, str], cwd: Path) -> Interpreter | None:
    """Start an interpreter that the user runs, for its search path. None if it does not answer."""
    quiet = {k: v for k, v in environ.items() if k not in ("PYTHONSAFEPATH", "PYTHONINSPECT")}
    try:
        answer = subprocess.run(
            [python, "-B", "-c", _QUESTION],
            env=quiet,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=ANSWER_LIMIT,
        )
        program, version, path = ast.literal_eval(os.fsdecode(answer.stdout.splitlines()[-1]))
        return Interpreter(Path(program), "{}.{}".format(*version), tuple(cwd / p for p in path))
    except (OSError, subprocess.TimeoutExpired, IndexError, SyntaxError, TypeError, ValueError):
        return None


def from_layout(python: Path) -> Interpreter:
    """The same from folder names alone, for an interpreter that must not be started."""
    sites = tuple(dict.fromkeys(folder.resolve() for folder in site_folders(python)))
    version = re.search(r"python(3\.\d+)", " ".join(map(str, (*sites, python.resolve()))))
    return Interpreter(python, version[1] if version else "3", sites)
