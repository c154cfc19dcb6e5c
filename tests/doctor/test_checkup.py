import json
import shutil
import subprocess
from pathlib import Path

import pytest
from engine_helpers import environment, linux_only
from projects import needs_compiler
from typer.testing import CliRunner

from trt_triage.catalog import default_catalog
from trt_triage.cli.doctor import app
from trt_triage.doctor.clashes import find_clashes
from trt_triage.doctor.gpu import read_driver
from trt_triage.doctor.records import Checkup, Driver, EngineState, Gpu
from trt_triage.engines import EngineChoice, discover
from trt_triage.engines.discover import Installation

pytestmark = [linux_only, pytest.mark.usefixtures("bare_machine")]

COMPILER = shutil.which("cc")
DRIVER = """
#include <string.h>
int cuDriverGetVersion(int* v) { *v = 12020; return 0; }
int cuInit(unsigned flags) { return INIT; }
int cuGetErrorString(int error, const char** text) { *text = "no device"; return 0; }
int cuDeviceGetCount(int* n) { *n = 1; return 0; }
int cuDeviceGet(int* device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char* name, int size, int device) { strcpy(name, "Stand-in"); return 0; }
int cuDeviceGetAttribute(int* v, int which, int device) { *v = which == 75 ? 8 : 7; return 0; }
int cuDeviceTotalMem_v2(size_t* bytes, int device) { *bytes = 8UL << 30; return 0; }
"""


def doctor(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_it_lists_the_engines_and_marks_the_one_that_would_be_used(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(environment(tmp_path / "env", "8.6.1").parent))
    broken, embedded = json.loads(doctor("--format", "json").stdout)["engines"]
    assert (broken["version"], broken["chosen"]) == ("8.6.1", False)
    assert "libnvinfer.so is missing" in broken["problem"]
    assert (embedded["kind"], embedded["device"], embedded["chosen"]) == ("embedded", "cpu", True)
    result = doctor()
    text = " ".join(result.stdout.split())
    assert result.exit_code == 0
    assert "cannot start: ImportError" in text
    assert "(CPU), embedded: would be used" in text


def test_a_named_python_is_chosen(other_rtx):
    first = json.loads(doctor("--format", "json", "--python", other_rtx).stdout)["engines"][0]
    assert (first["name"], first["version"][:3], first["chosen"]) == ("tensorrt-rtx", "1.5", True)


def test_it_fails_when_no_engine_starts(tmp_path, monkeypatch):
    monkeypatch.setattr(discover.sys, "executable", str(environment(tmp_path / "env", "8.6.1")))
    result = doctor()
    assert result.exit_code == 1
    assert "No engine" in result.stdout


def test_without_a_driver_it_says_so():
    assert read_driver("libabsent.so").problem.startswith("no NVIDIA driver")


@pytest.mark.skipif(not COMPILER, reason="needs a C compiler")
@pytest.mark.parametrize(
    ("init", "gpus", "problem"),
    [
        (0, [Gpu(name="Stand-in", compute_capability="8.7", memory_mib=8192)], None),
        (100, [], "CUDA error 100: no device"),
    ],
)
def test_it_reads_what_the_driver_says(tmp_path, init, gpus, problem):
    library = tmp_path / "libcuda.so"
    build = [COMPILER, "-shared", "-fPIC", f"-DINIT={init}", "-xc", "-", "-o", library]
    subprocess.run(build, input=DRIVER.encode(), check=True, env={"PATH": Path(COMPILER).parent})
    driver = read_driver(str(library))
    assert (driver.cuda, driver.gpus, driver.problem) == ("12.2", gpus, problem)


def clashes(python, *installations):
    found = [Installation("python", python), *installations]
    driver = Driver(version="535.54", cuda="12.2")
    return find_clashes(EngineChoice(python), found, driver, default_catalog().kb)


@pytest.mark.parametrize(
    ("wheels", "expected"),
    [
        ("tensorrt-10.3.0 tensorrt_cu12_libs-10.3.0 tensorrt_cu12_bindings-10.3.0", []),
        ("tensorrt-8.6.1.post1 tensorrt_libs-8.6.1 nvidia_cudnn_cu12-8.9.7", []),
        ("tensorrt_cu12_libs-10.3.0 tensorrt_cu12_bindings-10.1.0", ["mixed-wheels"]),
        ("tensorrt_lean_cu12_libs-11.3.0 tensorrt_lean_cu12_bindings-11.4.0", ["mixed-wheels"]),
        ("tensorrt_cu12_libs-10.3.0 tensorrt_lean_cu12_libs-11.4.0", []),
        ("tensorrt_cu11_libs-10.3.0 tensorrt_cu12_libs-10.3.0", ["mixed-wheels"]),
        ("tensorrt_cu13_libs-10.13.3", ["driver-too-old"]),
        ("trt_triage-0.1.0 tensorrt_rtx_cu13_libs-1.7.1", []),
    ],
)
def test_wheels_that_clash(project, wheels, expected):
    for wheel in wheels.split():
        project.install(*wheel.split("-"))
    assert [clash.id for clash in clashes(project.python)] == expected


@needs_compiler
def test_a_named_python_is_searched_for_what_its_bindings_lack(project):
    project.install("tensorrt", "8.5.3.1", {"tensorrt/tensorrt.so": ["libcudnn.so.8"]})
    project.install("nvidia_cudnn_cu11", "9.1.0", {"nvidia/cudnn/lib/libcudnn.so.9": []})
    (clash,) = clashes(project.python)
    assert clash.id == "cudnn-major"
    assert clash.command.startswith("env/bin/python -m pip install 'nvidia-cudnn-cu11==8.*'")


def test_libraries_that_hide_each_other(project, tmp_path, monkeypatch):
    folders = {"a": "libnvinfer.so.8.2.1", "b": "libnvinfer.so.8.6.1", "c": "libnvinfer.so.10.3.0"}
    folders["stubs"] = "libcuda.so.1.0.0"
    for folder, name in folders.items():
        library = tmp_path / folder / name
        library.parent.mkdir()
        library.touch()
        library.with_name(name.rsplit(".", 2)[0]).symlink_to(library)
    monkeypatch.setenv("LD_LIBRARY_PATH", ":".join(str(tmp_path / folder) for folder in folders))
    stubs, rival = clashes(project.python)
    assert rival.detail.startswith(f"libnvinfer.so.8 is loaded as 8.2.1 in {tmp_path / 'a'}")
    assert (stubs.id, "stubs" in stubs.command) == ("stub-libraries", False)


def test_two_releases_and_a_shadowing_file(project):
    python = Installation("python", Path("python"), "8.6.1.6")
    assert clashes(project.python, python, Installation("trtexec", Path("trtexec"), "8.6.1")) == []
    Path("tensorrt.py").touch()
    found = clashes(project.python, python, Installation("trtexec", Path("trtexec"), "8.5.3"))
    assert [clash.id for clash in found] == ["shadowed-module", "different-releases"]


def test_markdown_leaves_out_the_users_name(monkeypatch):
    engine = EngineState(kind="python", path="/home/alice/python", name="tensorrt", problem="no")
    checkup = Checkup(engines=[engine], driver=Driver(), clashes=[])
    monkeypatch.setattr("trt_triage.cli.doctor.examine", lambda *_: checkup)
    page = CliRunner().invoke(app, ["--format", "markdown"]).output
    assert "alice" not in page and ", python: cannot start" in page
