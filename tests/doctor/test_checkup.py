import json
import shutil
import subprocess
from pathlib import Path

import pytest
from engine_helpers import environment, linux_only
from typer.testing import CliRunner

from trt_triage.cli.doctor import app
from trt_triage.doctor.clashes import find_clashes
from trt_triage.doctor.gpu import read_driver
from trt_triage.doctor.records import Checkup, Driver, EngineState, Gpu
from trt_triage.engines import discover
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


def clashes(folder, *installations):
    return [clash.id for clash in find_clashes(installations, Driver(cuda="12.2"), folder)]


@pytest.mark.parametrize(
    ("wheels", "expected"),
    [
        ("tensorrt-10.3.0 tensorrt_cu12_libs-10.3.0 tensorrt_cu12_bindings-10.3.0", []),
        ("tensorrt-8.6.1.post1 tensorrt_libs-8.6.1 nvidia_cudnn_cu12-8.9.7", []),
        ("tensorrt_cu12_libs-10.3.0 tensorrt_cu12_bindings-10.1.0", ["mixed-wheels"]),
        ("tensorrt_cu11_libs-10.3.0 tensorrt_cu12_libs-10.3.0", ["mixed-wheels"]),
        ("tensorrt_cu13_libs-10.13.3", ["driver-too-old"]),
        ("tensorrt-8.6.1 nvidia_cudnn_cu12-9.1.0", ["cudnn-major"]),
    ],
)
def test_wheels_that_clash(tmp_path, wheels, expected):
    for wheel in wheels.split():
        name, version = wheel.split("-")
        (tmp_path / f"{wheel}.dist-info").mkdir()
        (tmp_path / f"{wheel}.dist-info/METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    assert clashes(tmp_path, Installation("python", Path("python"), site=tmp_path)) == expected


def test_libraries_that_hide_each_other(tmp_path, monkeypatch):
    for folder, version in {"a": "8.2.1", "b": "8.6.1", "c": "10.3.0", "stubs": "7.0.0"}.items():
        library = tmp_path / folder / f"libnvinfer.so.{version}"
        library.parent.mkdir()
        library.touch()
        library.with_name(f"libnvinfer.so.{version.split('.')[0]}").symlink_to(library)
    monkeypatch.setenv("LD_LIBRARY_PATH", ":".join(map(str, sorted(tmp_path.iterdir()))))
    rival, stubs = find_clashes([], Driver(), tmp_path)
    assert rival.detail.startswith(f"libnvinfer.so.8 is loaded as 8.2.1 in {tmp_path / 'a'}")
    assert stubs.id == "stub-libraries"


def test_two_releases_and_a_shadowing_file(tmp_path):
    python = Installation("python", Path("python"), "8.6.1.6")
    assert clashes(tmp_path, python, Installation("trtexec", Path("trtexec"), "8.6.1")) == []
    (tmp_path / "tensorrt.py").touch()
    found = clashes(tmp_path, python, Installation("trtexec", Path("trtexec"), "8.5.3"))
    assert found == ["different-releases", "shadowed-module"]


def test_markdown_leaves_out_the_users_name(monkeypatch):
    engine = EngineState(kind="python", path="/home/alice/python", name="tensorrt", problem="no")
    checkup = Checkup(engines=[engine], driver=Driver(), clashes=[])
    monkeypatch.setattr("trt_triage.cli.doctor.examine", lambda *_: checkup)
    page = CliRunner().invoke(app, ["--format", "markdown"]).output
    assert "alice" not in page and ", python: cannot start" in page
