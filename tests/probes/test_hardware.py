"""The driver and GPUs. A stand-in for nvidia-smi shows only that its answer is used."""

import os
from importlib import import_module
from pathlib import Path
from typing import get_args

import pytest
from engine_helpers import linux_only

from trt_triage.advise.observed.terms import explain
from trt_triage.catalog.pattern import Probe
from trt_triage.probes.machine import nvidia
from trt_triage.probes.question import Fact

pytestmark = linux_only

APP = "env/bin/python", "app.py"
ERROR_35 = (
    "[TRT] [W] CUDA initialization failure with error: 35. Please check your CUDA installation"
)


@pytest.fixture
def gpus(project, monkeypatch):
    Path("driver").mkdir()
    Path("driver/libcuda.so.535.54.03").touch()
    Path("driver/libcuda.so.1").symlink_to("libcuda.so.535.54.03")
    rows = "0, Tesla T4, 7.5, 15360, 900, 535.54.03\n1, Tesla T4, 7.5, 15360, 15000, 535.54.03"
    Path("driver/nvidia-smi").write_text(f"#!/bin/sh\necho '{rows}'")
    Path("driver/nvidia-smi").chmod(0o755)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(project.folder / "driver"))
    monkeypatch.setenv("PATH", f"{project.folder / 'driver'}:{os.environ['PATH']}")
    monkeypatch.setattr(nvidia, "kernel_driver", lambda: "535.54.03")
    monkeypatch.setattr(nvidia.read_devices, "__defaults__", (30.0,))


def test_every_probe_exists_and_every_fact_has_words():
    for name in get_args(Probe):
        assert callable(import_module(f"trt_triage.probes.{name.replace('-', '_')}").look)
    import_module("trt_triage.advise.observed.words")
    assert set(Fact.__subclasses__()) <= set(explain.registry)


def test_an_old_driver_gets_the_same_tensorrt_for_its_cuda(project, gpus):
    project.install("tensorrt_cu13_libs", "10.14.1")
    diagnosis = project.diagnose(*APP, log=ERROR_35)
    assert diagnosis.title == "Driver 535.54.03 is too old for a CUDA 13 build"
    assert diagnosis.fixes[0].command.endswith("pip install tensorrt-cu12-libs==10.14.1")


def test_a_driver_that_is_new_enough_says_nothing(project, gpus):
    project.install("tensorrt_cu12_libs", "10.14.1")
    assert project.diagnose(*APP, log=ERROR_35).observed is None


@pytest.mark.parametrize(
    ("setting", "hidden"), [("", True), ("-1", True), ("2", True), ("1,5", False)]
)
def test_a_setting_that_hides_every_gpu(project, gpus, monkeypatch, setting, hidden):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", setting)
    diagnosis = project.diagnose(*APP, log=ERROR_35.replace("35", "100"))
    assert (
        diagnosis.fixes[0].command == "unset CUDA_VISIBLE_DEVICES" and bool(diagnosis.observed)
    ) == hidden


def test_an_engine_for_a_gpu_that_is_not_here(project, gpus):
    log = "[E] [TRT] The engine plan file is generated on an incompatible device, "
    log += "expecting compute 7.5 got compute 8.6, please rebuild."
    observed = project.diagnose(*APP, log=log).observed
    assert observed.status == "confirmed" and "Tesla T4 (7.5)" in observed.facts[0]


@pytest.mark.parametrize(
    ("kills", "status"), [(1, "confirmed"), (0, "ruled-out"), (None, "unknown")]
)
def test_only_the_kernels_count_settles_why_a_process_was_killed(project, kills, status):
    log = "[I] [TRT] Local timing cache in use.\nKilled"
    assert project.diagnose(*APP, log=log, oom_kills=kills).observed.status == status


def test_a_full_gpu_is_left_for_a_free_one(project, gpus):
    log = "[E] [TRT] 1: Error Code 1: Cuda Runtime (out of memory)"
    log += "\n[W] [TRT] Requested amount of GPU memory (2147483648 bytes) could not be allocated."
    diagnosis = project.diagnose(*APP, log=log)
    assert "900 MiB free of 15.0 GiB" in diagnosis.observed.facts[0]
    assert diagnosis.fixes[0].command.endswith("CUDA_VISIBLE_DEVICES=1")
