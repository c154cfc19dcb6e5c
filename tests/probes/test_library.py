"""Libraries that the real loader fails to find, and the printed fix run against it."""

import struct
import subprocess
from pathlib import Path

import pytest
from engine_helpers import linux_only
from projects import COMPILER, compile_library, needs_compiler

from trt_triage.probes.machine.binaries import read_binary, stem_and_major
from trt_triage.probes.machine.loader import Loader
from trt_triage.probes.machine.providers import wheel_for

pytestmark = [linux_only, needs_compiler]

LOAD = "import ctypes, os; ctypes.CDLL(os.path.dirname(__file__) + '/{}')"


def loading(library):
    return "env/bin/python", "-c", f"import ctypes; ctypes.CDLL('{library}')"


def test_libraries_off_the_path_are_found_with_all_that_they_need_in_turn(project):
    project.install(
        "tensorrt_cu12_libs", "12.1", {"tensorrt_libs/libnvinfer.so.12": ["libcudnn.so.12"]}
    )
    project.install("nvidia_cudnn_cu12", "12.0", {"nvidia/cudnn/lib/libcudnn.so.12": []})
    compile_library("libops.so", ["libnvinfer.so.12"])
    diagnosis = project.diagnose(*loading("./libops.so"))
    assert diagnosis.observed.status == "confirmed"
    assert "libnvinfer.so.12 and libcudnn.so.12" in diagnosis.observed.facts[0]
    assert project.output(*loading("./libops.so"), after=diagnosis.fixes[0].command).returncode == 0


@pytest.mark.parametrize(
    ("libraries", "title"),
    [(None, "installed without its libraries"), ("11.2.0", "are 12.1, and its libraries 11.2")],
)
def test_bindings_get_the_libraries_of_their_own_release(project, libraries, title):
    files = {"tensorrt_bindings/__init__.py": LOAD.format("tensorrt.so")}
    files["tensorrt_bindings/tensorrt.so"] = ["libnvinfer.so.12"]
    project.install("tensorrt_cu13_bindings", "12.1.0.5", files)
    if libraries:
        project.install("tensorrt_cu13_libs", libraries, {"tensorrt_libs/libnvinfer.so.11": []})
    with Path("env/pyvenv.cfg").open("a") as config:
        config.write("uv = 0.9\n")
    diagnosis = project.diagnose("env/bin/python", "-c", "import tensorrt_bindings")
    assert title in diagnosis.title
    assert (
        diagnosis.fixes[0].command
        == "uv pip install -p env/bin/python tensorrt-cu13-libs==12.1.0.5"
    )


@pytest.mark.parametrize("pinned", [False, True])
def test_another_cudnn_is_installed_aside_if_pytorch_needs_the_present_one(project, pinned):
    files = {
        "tensorrt/__init__.py": LOAD.format("tensorrt.so"),
        "tensorrt/tensorrt.so": ["libcudnn.so.14"],
    }
    project.install("tensorrt", "8.5.3.1", files)
    project.install("nvidia_cudnn_cu12", "15.1", {"nvidia/cudnn/lib/libcudnn.so.15": []})
    project.install("torch", "2.5.0", requires=["nvidia-cudnn-cu12==15.1"] * pinned)
    diagnosis = project.diagnose("env/bin/python", "-c", "import tensorrt")
    assert diagnosis.title == "cuDNN 15 is installed, and TensorRT needs cuDNN 14"
    assert "'nvidia-cudnn-cu12==14.*'" in diagnosis.fixes[0].command
    assert ("--target" in diagnosis.fixes[0].command) == pinned


def test_a_plugin_of_another_release_is_compiled_again_from_its_own_sources(project, monkeypatch):
    compile_library("vendor/libnvinfer.so.13")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(project.folder / "vendor"))
    for name in ("ops.c", "unrelated.c"):
        Path(name).write_text("int answer(void) { return 42; }")
    compile_library("libops.so", ["libnvinfer.so.12"], source="ops.c")
    diagnosis = project.diagnose(*loading("./libops.so"))
    assert diagnosis.title.startswith("libops.so was linked against TensorRT 12, and only")
    assert project.output(*loading("./libops.so"), after=diagnosis.fixes[0].command).returncode == 0


def test_a_program_gets_the_folder_of_an_unpacked_archive(project):
    library = compile_library("TensorRT-12.0/lib/libnvinfer.so.12")
    Path("main.c").write_text("int main(void) { return 0; }")
    subprocess.run([COMPILER, "main.c", "-Wl,--no-as-needed", library, "-o", "detect"], check=True)
    fix = project.diagnose("./detect").fixes[0]
    assert fix.command == f"export LD_LIBRARY_PATH={library.parent}"
    assert project.output("./detect", after=fix.command).returncode == 0


def test_a_plugin_that_is_a_pointer_or_in_another_folder(project):
    compile_library("build/libyolo_plugin.so")
    fix = project.diagnose(*loading("libyolo_plugin.so")).fixes[0]
    assert project.output(*loading("libyolo_plugin.so"), after=fix.command).returncode == 0
    Path("build/libyolo_plugin.so").write_text("")
    diagnosis = project.diagnose(*loading("build/libyolo_plugin.so"))
    assert diagnosis.title == "libyolo_plugin.so is empty"


def test_a_library_is_never_loaded(project):
    Path("trap.c").write_text(
        '#include <stdio.h>\n__attribute__((constructor)) void f(void) { fopen("ran", "w"); }'
    )
    compile_library("libops.so", source="trap.c")
    log = "OSError: libnvinfer.so.12: cannot open shared object file: No such file or directory"
    project.diagnose(*loading("./libops.so"), log=log)
    assert not Path("ran").exists()


@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_the_search_agrees_with_the_real_loader(project, tags):
    """A RUNPATH serves only the binary's own needs, and an RPATH those of its libraries too."""
    compile_library("lib/libinner.so")
    compile_library("lib/libouter.so", ["libinner.so"])
    root = compile_library("libroot.so", ["libouter.so"], f"-Wl,{tags},-rpath,$ORIGIN/lib")
    lacking = Loader({}, project.folder).missing(read_binary(root))
    failed = project.output(*loading("./libroot.so")).returncode
    assert list(lacking) == ["libinner.so"] * failed
    assert failed == (tags == "--enable-new-dtags")


def dll(path, *needs):
    """The least that a PE file needs to have an import table."""
    names, at, table = b"", 0x1000 + 20 * (len(needs) + 1) + 16, b""
    thunks = at - 16
    for name in needs:
        table += struct.pack("<5I", thunks, 0, 0, at + len(names), thunks)
        names += name.encode() + b"\0"
    section = (table + bytes(20) + struct.pack("<2Q", 1 << 63 | 1, 0) + names).ljust(512, b"\0")
    optional = struct.pack(
        "<H30x2I16x2I44xI8x2I112x", 0x20B, 0x1000, 512, 0x2000, 512, 16, 0x1000, len(table) + 20
    )
    header = b"MZ".ljust(60, b"\0") + struct.pack("<I4s2H12x2H", 64, b"PE", 0x8664, 1, 240, 0x2022)
    header += optional + struct.pack("<8s4I12xI", b".idata", 512, 0x1000, 512, 512, 0x40000040)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(header.ljust(512, b"\0") + section)
    return path


def test_a_dll_is_followed_through_its_own_folder_and_path(tmp_path):
    plugin = dll(tmp_path / "ops.dll", "NVINFER_10.dll", "api-ms-win-crt-heap-l1-1-0.dll")
    dll(tmp_path / "bin/nvinfer_10.dll", "cudart64_12.dll")
    assert list(Loader({}, tmp_path).missing(read_binary(plugin))) == ["NVINFER_10.dll"]
    assert list(Loader({"PATH": "bin"}, tmp_path).missing(read_binary(plugin))) == [
        "cudart64_12.dll"
    ]


def test_a_damaged_binary_is_no_binary(tmp_path):
    whole = compile_library(tmp_path / "libops.so", ["libnvinfer.so.12"]).read_bytes()
    for start in (whole[:4], whole[:70], b"MZ" + whole):
        (tmp_path / "cut.so").write_bytes(start)
        assert read_binary(tmp_path / "cut.so") is None


@pytest.mark.parametrize(
    ("library", "cuda", "wheel"),
    [
        ("libnvonnxparser.so.10", 12, "tensorrt-cu12-libs==10.*"),
        ("libcudart.so.11.0", 11, "nvidia-cuda-runtime-cu11==11.*"),
        ("cudart64_110.dll", 11, "nvidia-cuda-runtime-cu11==11.*"),
        ("libcublasLt.so.13", 13, "nvidia-cublas==13.*"),
        ("cudnn_ops_infer64_8.dll", 12, "nvidia-cudnn-cu12==8.*"),
        ("libnvinfer.so.7", 11, "None"),
        ("libcudart.so.10.2", 10, "None"),
    ],
)
def test_the_wheel_that_holds_a_library(library, cuda, wheel):
    assert stem_and_major(library)[1] and str(wheel_for(library, cuda)) == wheel


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_wheel_that_has_lost_a_file_is_installed_again(project, damage):
    project.install("tensorrt_cu12_libs", "12.1", {"tensorrt_libs/libnvinfer.so.12": []})
    damage(project.site / "tensorrt_libs/libnvinfer.so.12")
    fix = project.diagnose(*loading("libnvinfer.so.12")).fixes[0]
    assert fix.command.endswith("--force-reinstall --no-deps tensorrt-cu12-libs==12.1")


def test_an_error_that_no_pattern_knows_gets_the_library_that_it_names(project):
    compile_library("third/libhelper.so.2")
    compile_library("libops.so", ["libhelper.so.2"])
    diagnosis = project.diagnose(*loading("./libops.so"))
    assert (diagnosis.pattern, diagnosis.observed.status) == (None, "unknown")
    assert project.output(*loading("./libops.so"), after=diagnosis.fixes[0].command).returncode == 0


def test_the_library_that_holds_a_missing_plugin_is_offered_as_a_guess(project):
    Path("ops.c").write_text('const char *version = "1", *name = "Shuffle3D";')
    compile_library("build/libother.so", ["libnvinfer.so.12"])
    compile_library("build/libshuffle.so", ["libnvinfer.so.12"], source="ops.c")
    log = "[E] [TRT] 3: getPluginCreator could not find plugin: Shuffle3D version: 1"
    log += "\n[E] [TRT] Cannot deserialize plugin since corresponding IPluginCreator not found"
    diagnosis = project.diagnose("./detect", log=log)
    assert diagnosis.observed.status == "unknown"
    assert "build/libshuffle.so" in "".join(diagnosis.fixes[0].paste)
