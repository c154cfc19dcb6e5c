"""The worker process: warm, replaceable, and gone without a trace."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from engine_helpers import DYNAMIC, environment, linux_only, running, wait_for

from trt_triage.engines import Job, embedded_engine
from trt_triage.engines.python import PythonEngine

pytestmark = linux_only

# Does what the model's bytes say, in C, holding the GIL.
MISBEHAVING = """
import ctypes, os, pathlib
from unittest.mock import MagicMock
Logger = Builder = init_libnvinfer_plugins = MagicMock()
class Runtime:
    def __init__(self, logger): pass
    def deserialize_cuda_engine(self, plan):
        print("last words")
        if plan == b"crash":
            ctypes.string_at(0)
        if plan == b"stdin":
            print(os.readlink("/proc/self/fd/0"))
        if plan == b"hang":
            pathlib.Path("hanging").touch()
            ctypes.PyDLL(None).sleep(600)
        return self
"""


@pytest.fixture
def misbehaving(tmp_path, monkeypatch):
    python = environment(tmp_path / "env", "1.0", MISBEHAVING)
    site = next(tmp_path.glob("env/lib/*/site-packages"))
    (site / "tensorrt").rename(site / "tensorrt_rtx")
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    return python


def children():
    return set(psutil.Process().children())


def test_one_worker_serves_many_jobs_and_ends_on_close():
    others = children()
    with embedded_engine() as engine:
        (worker,) = children() - others
        assert {engine.run(Job(DYNAMIC)).status for _ in range(5)} == {"ok"}
        assert children() - others == {worker}
    assert not running(worker)


def test_a_worker_that_died_between_jobs_is_replaced():
    others = children()
    with embedded_engine() as engine:
        assert engine.info.rtx
        (worker,) = children() - others
        worker.kill()
        wait_for(lambda: not worker.is_running())
        assert engine.run(Job(DYNAMIC)).status == "ok"


def test_the_worker_outlives_the_thread_that_opened_it():
    others = children()
    with ThreadPoolExecutor(1) as pool:
        engine = pool.submit(embedded_engine).result()
        assert engine.info.rtx
        workers = children() - others
    with engine:
        assert engine.run(Job(DYNAMIC)).status == "ok"
        assert children() - others == workers


def test_a_crash_keeps_its_log_dumps_no_core_and_costs_only_its_job(misbehaving):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (limits[1], limits[1]))
    try:
        with PythonEngine(misbehaving) as engine:
            run = engine.run(Job(b"crash", stage="load"))
            assert engine.run(Job(b"", stage="load")).status == "ok"
    finally:
        resource.setrlimit(resource.RLIMIT_CORE, limits)
    assert (run.status, run.detail, run.log) == ("crashed", "Segmentation fault", "last words\n")
    assert not any(Path.cwd().iterdir())


def test_no_read_of_standard_input_is_pending_during_a_job(misbehaving):
    """On Windows, importing numpy would wait for it."""
    with PythonEngine(misbehaving) as engine:
        assert engine.run(Job(b"stdin", stage="load")).log.endswith(f"{os.devnull}\n")


def test_a_hang_is_ended_and_costs_only_its_job(misbehaving):
    others = children()
    with PythonEngine(misbehaving) as engine:
        assert engine.run(Job(b"hang", stage="load", time_limit=0.3)).status == "timeout"
        assert children() == others
        assert engine.run(Job(b"", stage="load")).status == "ok"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_busy_worker_ends_with_its_parent(misbehaving, number):
    program = f"""
from pathlib import Path
from trt_triage.engines.python import Job, PythonEngine
PythonEngine(Path({str(misbehaving)!r})).run(Job(b"hang", stage="load", time_limit=600))"""
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL) as parent:
        wait_for(Path("hanging").exists)
        (worker,) = psutil.Process(parent.pid).children()
        parent.send_signal(number)
    assert wait_for(lambda: not running(worker))


def test_modules_in_the_cwd_are_not_imported(tmp_path, monkeypatch):
    for name in ("tensorrt", "tensorrt_rtx_bindings", "json"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.curdir)
    with PythonEngine(Path(sys.executable)) as engine:
        assert engine.run(Job(DYNAMIC, stage="parse")).status == "ok"


def test_the_parent_imports_nothing_heavy():
    program = """
import sys
from trt_triage.engines import open_engine
open_engine().info
print(*{"onnx", "numpy", "rich", "tensorrt", "tensorrt_rtx_bindings"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b""
