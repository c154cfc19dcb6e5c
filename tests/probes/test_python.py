"""What a real interpreter imports, and the wheels beside it."""

import venv
from pathlib import Path

import pytest
from engine_helpers import linux_only
from support import CONV

pytestmark = linux_only

PACKAGE = {"tensorrt/__init__.py": "class Logger: pass"}
APP = "env/bin/python", "src/app.py"


@pytest.fixture(autouse=True)
def app(project):
    Path("src").mkdir()
    Path("src/app.py").write_text("import tensorrt\ntensorrt.Logger()")


@pytest.mark.parametrize("own", ["src/tensorrt.py", "src/tensorrt/__init__.py"])
def test_a_file_beside_the_script_hides_the_package(project, own):
    project.install("tensorrt", "10.3.0", PACKAGE)
    Path(own).parent.mkdir(exist_ok=True)
    Path(own).touch()
    Path("src/my_tensorrt.py").write_text("precious")
    diagnosis = project.diagnose(*APP)
    assert diagnosis.observed.status == "confirmed"
    assert project.output(*APP, after=diagnosis.fixes[0].command).returncode == 0
    assert Path("src/my_tensorrt.py").read_text() == "precious"


def test_a_folder_with_no_code_is_imported_only_because_the_package_is_missing(project):
    Path("src/tensorrt").mkdir()
    diagnosis = project.diagnose(*APP)
    assert diagnosis.title.startswith("tensorrt is not installed")
    assert diagnosis.fixes[0].command.startswith("env/bin/python -m pip install")


def test_another_environment_has_the_package(project):
    venv.create("other", symlinks=True)
    (next(Path("other").glob("lib/*/site-packages")) / "tensorrt.py").write_text("Logger = int")
    fix = project.diagnose(*APP).fixes[0]
    assert fix.command == "other/bin/python src/app.py"
    assert project.output("true", after=fix.command).returncode == 0


def test_the_missing_wheel_is_of_the_release_of_the_others(project):
    project.install("tensorrt_cu11", "10.4.0", {"tensorrt/__init__.py": "import tensorrt_bindings"})
    assert project.diagnose(*APP).fixes[0].command.endswith(" tensorrt-cu11-bindings==10.4.0")


def test_the_installed_release_chooses_the_advice(project):
    project.install("tensorrt", "11.1.0.5", PACKAGE)
    log = "AttributeError: 'tensorrt.tensorrt.Builder' object has no attribute 'build_engine'"
    report = project.report(*APP, log=log)
    assert report.environment.tensorrt == "11.1.0"
    assert report.diagnoses[0].observed.status == "confirmed"


def test_a_log_from_another_python_is_not_held_to_this_one(project):
    log = """Traceback (most recent call last):
  File "/srv/app/lib/python3.9/site-packages/detector/model.py", line 1, in <module>
ModuleNotFoundError: No module named 'tensorrt'"""
    assert project.diagnose(*APP, log=log).observed is None


def test_mismatched_wheels_are_a_guess_at_a_crash_and_only_a_warning_beside_a_known_error(project):
    project.install("tensorrt_cu12_bindings", "10.9.0")
    project.install("tensorrt_cu12_libs", "10.1.0")
    crash = project.diagnose(*APP, log="Segmentation fault (core dumped)")
    assert crash.observed.status == "unknown"
    assert crash.fixes[0].command.endswith("tensorrt-cu12-libs==10.9.0")
    report = project.report(*APP, log=CONV)
    assert report.diagnoses[0].observed is None
    assert report.notes[0].observed.status == "confirmed"


def test_a_patterns_own_pip_command_is_for_this_environment(project):
    project.install("tensorrt", "8.5.3.1", PACKAGE)
    log = "AttributeError: type object 'tensorrt.tensorrt.DataType' has no attribute 'BF16'"
    assert (
        project.diagnose(*APP, log=log).fixes[0].command.startswith("env/bin/python -m pip install")
    )


def test_the_cpu_build_of_onnx_runtime_has_overwritten_the_gpus(project):
    core = "onnxruntime/capi/onnxruntime_pybind11_state.so"
    project.install("onnxruntime_gpu", "1.20.1", {core: "the larger build"})
    project.install("onnxruntime", "1.22.0", {core: "cpu"})
    log = "Specified provider 'TensorrtExecutionProvider' is not in available provider names."
    diagnosis = project.diagnose(*APP, log=log)
    assert diagnosis.title == "onnxruntime has overwritten onnxruntime-gpu"
    assert diagnosis.fixes[0].command.endswith("pip install onnxruntime-gpu==1.20.1")


@pytest.mark.parametrize(("torch", "seen"), [("2.6.0", True), ("2.5.1+cu124", False)])
def test_a_package_that_was_compiled_for_another_pytorch(project, torch, seen):
    project.install("torch_tensorrt", "2.5.0", requires=["torch<2.6.0,>=2.5.0"])
    project.install("torch", torch)
    log = (
        "ImportError: torch_tensorrt/lib/libtorchtrt.so: undefined symbol: _ZN2at4_ops5zeros4callEv"
    )
    assert bool(project.diagnose(*APP, log=log).observed) == seen
