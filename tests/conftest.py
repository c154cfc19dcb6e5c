import os
import shutil
import subprocess
import sys
import venv
from itertools import count

import onnx
import pytest
from projects import Project

from trt_triage.advise.model.check import check_report
from trt_triage.advise.model.reduce import reduce_report
from trt_triage.catalog import default_catalog
from trt_triage.engines import EngineUnavailable, discover, embedded_engine, open_engine
from trt_triage.engines.command import BuildCommand
from trt_triage.engines.session import open_session
from trt_triage.fix.checking import check_and_offer
from trt_triage.reduce.reducer import reduce_model

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Some tests run ONNX Runtime themselves.
OTHER_RTX = "1.5.0.114"


@pytest.fixture(scope="session")
def rtx():
    """The embedded engine. These tests record what it, and not every TensorRT, refuses."""
    with open_engine(rtx=True) as engine:
        try:
            if not engine.info.rtx:
                pytest.skip("needs TensorRT-RTX")
        except EngineUnavailable as error:
            pytest.skip(str(error))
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


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's folder, made the current one, with an empty virtual environment."""
    for variable in ("LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(variable, raising=False)
    made = Project(tmp_path / "project")
    monkeypatch.chdir(made.folder)
    return made


@pytest.fixture
def save(tmp_path):
    numbers = count()

    def save(model, **options):
        path = tmp_path / f"model{next(numbers)}.onnx"
        onnx.save(model, path, **options)
        return path

    return save


@pytest.fixture
def check(rtx, save):
    def check(model, profile=None, version=None, flags=""):
        command = BuildCommand(tuple(flags.split()))
        with open_session(
            save(model), profile or {}, rtx, default_catalog, command=command
        ) as session:
            return check_report(check_and_offer(session, version))

    return check


@pytest.fixture
def reduce(rtx, save, tmp_path):
    def reduce(model, profile=None, keep_weights=False, catalog=None, **options):
        path = save(model, **options)
        with (
            open_session(path, profile or {}, rtx, lambda: catalog or default_catalog()) as session,
            embedded_engine() as fresh,
        ):
            return reduce_report(
                reduce_model(session, fresh, tmp_path / "small.onnx", keep_weights)
            )

    return reduce
