import os
import shutil
import subprocess
from pathlib import Path

import pytest

from trt_triage.engines import embedded_engine


@pytest.fixture(scope="module")
def rtx():
    with embedded_engine() as engine:
        yield engine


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
