"""A user's folder for the probes to look at: a real environment, with libraries compiled here."""

import os
import shutil
import subprocess
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from trt_triage.catalog import default_catalog
from trt_triage.pipeline import Triager
from trt_triage.probes.machine.process import like_this_one

COMPILER = shutil.which("cc")
needs_compiler = pytest.mark.skipif(not COMPILER, reason="needs a C compiler")


def compile_library(path, needs=(), *options, source=None):
    """A library that needs these others by name. They exist only while it is linked."""
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch:
        others = [compile_library(Path(scratch, name)) for name in needs]
        command = [COMPILER, "-shared", "-fPIC", f"-Wl,--no-as-needed,-soname,{path.name}"]
        sources = [source] if source else ["-xc", os.devnull, "-xnone"]
        environ = {"PATH": Path(COMPILER).parent}
        subprocess.run([*command, *options, *sources, *others, "-o", path], check=True, env=environ)
    return path


class Project:
    def __init__(self, folder):
        self.folder = folder
        venv.create(folder / "env", symlinks=True)
        self.python = folder / "env/bin/python"
        self.site = next(folder.glob("env/lib/*/site-packages"))

    def install(self, name, version, files=None, requires=()):
        """As a wheel would. A file is its text, or the list of what that library needs."""
        record = []
        for file, contents in (files or {}).items():
            path = self.site / file
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(contents, str):
                path.write_text(contents)
            else:
                compile_library(path, contents)
            record.append(f"{file},,{path.stat().st_size}\n")
        metadata = self.site / f"{name}-{version}.dist-info"
        metadata.mkdir()
        (metadata / "RECORD").write_text("".join(record))
        (metadata / "METADATA").write_text("".join(f"Requires-Dist: {r}\n" for r in requires))

    def output(self, *command, after=""):
        """Of a command, in a shell that has run `after`."""
        shell = ["sh", "-ec", f'{after}\nexec "$@"', "sh", *map(str, command)]
        return subprocess.run(shell, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def report(self, *command, log=None, **known):
        """On the command's real output, unless a log is given."""
        log = log or self.output(*command).stdout
        process = like_this_one(*map(str, command))._replace(**known)
        with Triager(default_catalog(), confirming=False, locate=lambda _: process) as triager:
            return triager.diagnose(log).report

    def diagnose(self, *command, **options):
        return self.report(*command, **options).diagnoses[0]
