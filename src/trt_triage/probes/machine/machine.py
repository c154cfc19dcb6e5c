"""The machine as one process saw it. Everything is read once, and only when a probe asks."""

import os
import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from trt_triage.engines.discover import library_version, read_text, trtexec_version
from trt_triage.probes.machine import nvidia
from trt_triage.probes.machine.binaries import SHARED
from trt_triage.probes.machine.folders import files_under, index, matching, path_list, toolkits
from trt_triage.probes.machine.interpreter import Interpreter, Wheel, ask, from_layout
from trt_triage.probes.machine.loader import Loader
from trt_triage.probes.machine.process import Process, is_python
from trt_triage.versions import shorten

TENSORRT_WHEEL = re.compile(
    r"(?P<family>tensorrt(?:-lean|-dispatch|-rtx)?)(?:-cu(?P<cuda>\d+))?(?:-(?P<part>libs|bindings))?"
)
_LIBRARIES_OF_WHEELS = (
    *("tensorrt*", "nvidia/*/lib", "nvidia/*/bin", "nvidia/*/bin/x86_64"),
    *("torch/lib", "onnxruntime/capi"),
)
_SCRIPTS = (".py", ".sh", ".txt", ".yaml", ".yml", ".json", ".toml")
_SITE_IN_LOG = re.compile(r"""[^\s"'(]*[\\/](?:site|dist)-packages(?=[\\/])""")


@dataclass(frozen=True)
class Release:
    version: str
    where: Path | None
    """The interpreter, the trtexec or the library that has it."""


@dataclass
class Machine:
    process: Process
    log: str = ""
    """The text of the log. It is searched, and never taken as a path."""

    @property
    def folder(self) -> Path:
        return Path(self.process.folder)

    @cached_property
    def program(self) -> Path | None:
        return self.which(self.process.command[0]) if self.process.command else None

    def which(self, name: str) -> Path | None:
        if Path(name).name != name:
            return self.folder / name if (self.folder / name).is_file() else None
        found = shutil.which(name, path=self.process.environ.get("PATH"))
        return self.folder / found if found else None

    @cached_property
    def named(self) -> list[Path]:
        """What the command's words would be as paths, whether or not they exist."""
        values = (word.rpartition("=")[2] for word in self.process.command[1:])
        plain = (v for v in values if 0 < len(v) < 250 and not re.search(r"^-|[\n;()]", v))
        return [Path(os.path.normpath(self.folder / value)) for value in plain]

    @cached_property
    def nearby(self) -> list[Path]:
        """The files in and under the process's folder."""
        return files_under(self.folder)

    def mentions(self, name: str) -> bool:
        """Whether the command, or a script or configuration that it names, has this word."""
        return bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", self._said))

    @cached_property
    def _said(self) -> str:
        scripts = (path for path in self.named if path.suffix in _SCRIPTS and path.is_file())
        small = (path for path in scripts if path.stat().st_size < 1 << 20)
        return "\n".join([*self.process.command, *map(read_text, small)])

    @cached_property
    def interpreter(self) -> Interpreter | None:
        """The Python that failed. None if the log is from another than the one at hand."""
        python = self._python()
        found = ask(python, self.process.environ, self.folder) if python else None
        sites = _SITE_IN_LOG.findall(self.log)
        if not sites or (found and self._is_in_log(found)):
            return found
        return next(filter(self._is_in_log, self.environments), None)

    def using(self, interpreter: Interpreter) -> "Machine":
        """The same, as another Python sees it."""
        other = Machine(self.process, self.log)
        other.interpreter = interpreter
        return other

    def _is_in_log(self, interpreter: Interpreter) -> bool:
        sites = (str(folder) for folder in interpreter.path if folder.name.endswith("-packages"))
        return any(re.search(rf"(?<![\w./-]){re.escape(site)}", self.log) for site in sites)

    def _python(self) -> Path | None:
        if self.process.python:
            return Path(self.process.python)
        if not self.process.command:
            return self.which("python") or self.which("python3")
        if not self.program or is_python(self.program.name):
            return self.program
        try:
            with self.program.open("rb") as script:
                first = os.fsdecode(script.readline(300))
        except OSError:
            return None
        words = first[2:].split() if first.startswith("#!") else []
        return next((self.which(word) for word in words if is_python(word)), None)

    @cached_property
    def environments(self) -> list[Interpreter]:
        """The virtual environments in the process's folder. None of them is started."""
        homes = (config.parent for config in matching(self.folder, "*/pyvenv.cfg"))
        pythons = (p for home in homes for p in matching(home, "bin/python", "Scripts/python.exe"))
        return list(map(from_layout, pythons))

    @property
    def script_folder(self) -> Path:
        """Where its Python looks for a module first."""
        options = self.process.command[1:2]
        if options and options[0] in ("-c", "-m"):
            return self.folder
        if self.program and not is_python(self.program.name):
            return self.program.parent
        return next((path.parent for path in self.named if path.suffix == ".py"), self.folder)

    @property
    def wheels(self) -> dict[str, Wheel]:
        return self.interpreter.wheels if self.interpreter else {}

    @cached_property
    def tensorrt_wheels(self) -> list[tuple[Wheel, re.Match[str]]]:
        """Less the TensorRT-RTX that came with trt-triage, unless the program uses it."""
        embedded = "trt-triage" in self.wheels and "tensorrt_rtx" not in self.log + self._said
        named = ((wheel, TENSORRT_WHEEL.fullmatch(name)) for name, wheel in self.wheels.items())
        return [(w, parts) for w, parts in named if parts and not (embedded and "rtx" in w.name)]

    @cached_property
    def loader(self) -> Loader:
        return Loader(self.process.environ, self.folder)

    def in_sites(self, *patterns: str) -> list[Path]:
        sites = self.interpreter.path if self.interpreter else ()
        return [path for site in sites for path in matching(site, *patterns)]

    @cached_property
    def toolkits(self) -> list[Path]:
        """The roots that may hold bin/, lib/ and include/ of TensorRT or CUDA."""
        environ = self.process.environ
        programs = path_list(environ, "PATH", self.folder)
        return [
            *path_list(environ, "CONDA_PREFIX", self.folder),
            *matching(self.folder, "[Tt]ensor[Rr][Tt]*"),
            *(bin.parent for bin in programs if re.search(r"(?i)tensorrt|cuda", bin.parent.name)),
            *([self.program.resolve().parent.parent] if self.program else []),
            *toolkits(),
        ]

    @cached_property
    def libraries(self) -> dict[str, list[Path]]:
        """For each library's name, the folders here that hold one, the process's own first."""
        layouts = ("lib", "lib64", "bin", "targets/*/lib")
        others = (site for environment in self.environments for site in environment.path)
        found = index(
            [
                *self.in_sites(*_LIBRARIES_OF_WHEELS),
                *self.loader.library_path,
                *(path.parent for path in self.nearby if SHARED.fullmatch(path.name)),
                *(path for root in self.toolkits for path in matching(root, *layouts)),
                *self.loader.system,
                Path("/usr/local/lib"),
                *(path for site in others for path in matching(site, *_LIBRARIES_OF_WHEELS)),
            ]
        )
        return {name: folders for name, folders in found.items() if SHARED.fullmatch(name)}

    def version_of(self, library: Path) -> str | None:
        """By its file's name, or else by the wheel that installed it."""
        family = "nvidia" if "nvidia" in library.parts[-5:] else "tensorrt"
        wheel = self.interpreter.owner(library, family) if self.interpreter else None
        return wheel.version if wheel else library_version(library)

    @cached_property
    def tensorrt(self) -> Release | None:
        """The TensorRT that the process uses, where only one can be meant."""
        if self.program and self.process.name == "trtexec":
            version = trtexec_version(self.program.resolve())
            return Release(version, self.program) if version else None
        if self.interpreter:
            # ONNX Runtime loads whichever is on the path; and a log alone may not be Python's.
            is_pythons = self.process.command or not self.log or "Traceback" in self.log
            if "onnxruntime" in self.log or not is_pythons:
                return None
            found = {shorten(w.version, 3): w.version for w, _ in self.tensorrt_wheels}
            version = found.popitem()[1].partition(".post")[0] if len(found) == 1 else None
            return Release(version, self.interpreter.program) if version else None
        binary = self.loader.read(self.program) if self.program else None
        for name in binary.needed if binary else ():
            if binary and name.startswith("libnvinfer.so"):
                path = self.loader.find(name, binary.rpath, binary.runpath)
                version = library_version(path) if path else None
                return Release(version, path) if path and version else None
        return None

    @property
    def used_release(self) -> str | None:
        """The installed release, where the log can be from no other: its script imports it."""
        imports = any(map(self.mentions, ("tensorrt", "tensorrt_rtx"))) or "tensorrt" in self.log
        if not (imports and self.interpreter and self.tensorrt):
            return None
        found = re.match(r"\d{1,2}(\.\d{1,3}){1,2}", self.tensorrt.version)
        return found[0] if found else None

    @cached_property
    def devices(self) -> list[nvidia.Device]:
        return nvidia.read_devices(self.process.environ)

    def shown(self, path: Path) -> str:
        """As the user would type it in the process's folder."""
        inside = path.is_relative_to(self.folder) and self.folder.name
        text = str(path.relative_to(self.folder) if inside else path)
        return f"./{text}" if text.startswith("-") else text
