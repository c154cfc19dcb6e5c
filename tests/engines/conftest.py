import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from trt_triage.engines import discover, embedded_engine

OTHER_RTX = "1.5.0.114"


@pytest.fixture(scope="module")
def rtx():
    with embedded_engine() as engine:
        yield engine


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    """Hide every TensorRT but the embedded one."""
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    monkeypatch.setattr(discover, "TRTEXEC_FOLDERS", ())


@pytest.fixture(scope="session")
def other_rtx(request):
    """The Python of a second environment, with an older TensorRT-RTX. Installed once."""
    folder = request.config.cache.mkdir(f"tensorrt-rtx-{OTHER_RTX}")
    python, done = folder / "bin" / "python", folder / "installed"
    if not (done.exists() and python.exists()):
        venv.create(folder, symlinks=True, clear=True)
        wheels = [f"tensorrt-rtx-cu13-{part}=={OTHER_RTX}" for part in ("libs", "bindings")]
        if shutil.which("uv"):
            install = ["uv", "pip", "install", "--python", python]
        else:
            install = [sys.executable, "-m", "pip", "--python", python, "install"]
        result = subprocess.run([*install, "--no-deps", *wheels], capture_output=True, text=True)
        if result.returncode:
            pytest.skip(f"cannot install TensorRT-RTX {OTHER_RTX}: {result.stderr[-200:]}")
        done.touch()
    return python


@pytest.fixture(scope="session")
def python36():
    found = [shutil.which("python3.6")]
    if shutil.which("pyenv"):
        root = subprocess.check_output(["pyenv", "root"], text=True).strip()
        found += Path(root).glob("versions/3.6*/bin/python")
    for python in filter(None, found):
        if subprocess.run([python, "-V"], capture_output=True).returncode == 0:
            return Path(python)
    pytest.skip("no Python 3.6 on PATH or in pyenv")


def _named_by(variable, what):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to {what}")
    return Path(os.environ[variable])


@pytest.fixture
def full_python():
    return _named_by("TRT_TRIAGE_TEST_PYTHON", "a Python that has a full TensorRT")


@pytest.fixture
def full_trtexec():
    return _named_by("TRT_TRIAGE_TEST_TRTEXEC", "a real trtexec")
