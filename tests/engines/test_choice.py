"""Finding engines, ordering them, and falling back."""

import os
import sys
from pathlib import Path

import pytest
from engine_helpers import (
    DYNAMIC,
    environment,
    linux_only,
    package,
    reshape,
    script,
)

from trt_triage.engines import EngineChoice, EngineUnavailable, Job, open_engine
from trt_triage.engines import discover as discover_module
from trt_triage.engines.choose import rank
from trt_triage.engines.discover import Installation, find_installations
from trt_triage.engines.python import EMBEDDED_MODULE, PythonEngine
from trt_triage.errors import InputError
from trt_triage.shapes import ShapeRange

pytestmark = linux_only


def on_path(monkeypatch, *programs):
    monkeypatch.setenv("PATH", os.pathsep.join(str(program.parent) for program in programs))


def found():
    return [(engine.kind, engine.version) for engine in find_installations()[:-1]]


def test_another_environments_rtx_really_builds(other_rtx):
    with open_engine(EngineChoice(python=other_rtx)) as engine:
        assert engine.info.version.startswith("1.5.")
        assert engine.skipped == []
        failed = engine.run(Job(reshape(5)))
        assert failed.status == "failed"
        assert "reshape changes volume" in failed.log
        assert engine.run(Job(reshape(6))).status == "ok"


def test_an_rtx_on_path_is_used_only_for_a_log_near_it(other_rtx, bare_machine, monkeypatch):
    on_path(monkeypatch, other_rtx)
    with open_engine(near="1.5", rtx=True) as near, open_engine(near="8.6") as mainline:
        assert near.info.version.startswith("1.5.")
        assert not mainline.info.version.startswith("1.5.")


def test_the_worker_starts_under_python_36(python36):
    with pytest.raises(EngineUnavailable, match="No module named 'absent'"):
        _ = PythonEngine(python36, ["absent"]).info


# Only the calls that TensorRT 8.0 has: no memory pools, and shapes are set by binding.
OLD_API = """
from unittest.mock import MagicMock
Logger, OnnxParser, Runtime, Builder, init_libnvinfer_plugins = (MagicMock() for _ in range(5))
class NetworkDefinitionCreationFlag: EXPLICIT_BATCH = 0
class Config:
    def set_tactic_sources(self, sources): pass
class Context:
    def set_binding_shape(self, index, shape):
        print("[TensorRT] ERROR: binding", index, shape)
        return False
def build(network, config):
    print(builder.create_network.call_args, config.max_workspace_size)
    return b"plan"
builder = Builder.return_value
builder.create_network.return_value.num_inputs = 0
builder.create_builder_config, builder.build_serialized_network = Config, build
engine = Runtime.return_value.deserialize_cuda_engine.return_value
engine.create_execution_context, engine.get_binding_index = Context, lambda name: 0
"""


def test_a_job_goes_through_the_calls_of_8_0_under_python_36(python36, tmp_path, monkeypatch):
    package(tmp_path, "8.0.1.6", OLD_API)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with PythonEngine(python36) as engine:
        run = engine.run(Job(DYNAMIC, stage="run", run_shapes={"x": (9, 3)}))
    assert (run.status, run.log) == ("failed", "call(1) 1073741824\n[E] [TRT] binding 0 [9, 3]\n")


@pytest.mark.parametrize(("version", "status"), [("8.4.3.1", "failed"), ("8.5.1.7", "ok")])
def test_a_dynamic_output_excuses_needless_shapes_from_8_5(tmp_path, monkeypatch, version, status):
    network = """
network = builder.create_network.return_value
network.num_inputs = network.num_outputs = 1
x, y = network.get_input.return_value, network.get_output.return_value
x.name, x.shape, x.is_shape_tensor, y.shape = "x", (3,), False, (1, -1)"""
    package(tmp_path, version, OLD_API + network)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with PythonEngine(Path(sys.executable), ["tensorrt"]) as engine:
        assert engine.run(Job(DYNAMIC, {"x": ShapeRange((3,), (3,), (3,))})).status == status


def test_a_full_tensorrt_without_a_gpu_says_why_and_falls_back(
    full_python, bare_machine, monkeypatch
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with open_engine(EngineChoice(python=full_python)) as engine:
        assert engine.run(Job(reshape(5))).status == "failed"
        assert engine.info.rtx
        (reason,) = engine.skipped
    assert str(full_python) in reason
    assert "CUDA initialization failure" in reason


def test_engines_that_cannot_start_are_skipped_in_order(tmp_path, bare_machine, monkeypatch):
    old = environment(tmp_path / "old", "7.1.3.0", "class Builder: pass")
    on_path(monkeypatch, old, environment(tmp_path / "near", "8.6.1"))
    named = script(tmp_path / "named", "import os; os.abort()")
    with open_engine(EngineChoice(python=named), near="8.6") as engine:
        assert engine.info.rtx
        reasons = [reason.partition(" cannot start: ")[2] for reason in engine.skipped]
    assert reasons == [
        "it ended without an answer (Aborted)",
        "ImportError: libnvinfer.so is missing",
        "RuntimeError: TensorRT 7.1.3.0 is older than 8.0",
    ]


def test_a_file_that_is_no_program_is_skipped(tmp_path, bare_machine):
    (tmp_path / "text").write_text("text")
    with open_engine(EngineChoice(tmp_path / "text", tmp_path / "text")) as engine:
        assert engine.info.rtx
        assert ["Permission denied" in reason for reason in engine.skipped] == [True, True]


def test_with_no_engine_at_all_the_error_gives_every_reason(tmp_path, bare_machine, monkeypatch):
    empty = environment(tmp_path / "env", "8.6.1")
    monkeypatch.setattr(discover_module.sys, "executable", str(empty))
    engine = open_engine()
    for _ in range(2):
        with pytest.raises(EngineUnavailable, match="embedded TensorRT-RTX cannot start"):
            engine.run(Job(DYNAMIC))


@pytest.mark.parametrize("option", ["python", "trtexec"])
def test_a_path_that_is_no_file_is_bad_input(tmp_path, option):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(InputError, match=f"--{option}"):
            open_engine(EngineChoice(**{option: path}))


def test_discovery_reads_files_and_starts_nothing(tmp_path, bare_machine, monkeypatch):
    trap = f"open({str(tmp_path / 'started')!r}, 'w')"
    archive = script(tmp_path / "TensorRT-8.6/bin/trtexec", trap)
    (tmp_path / "TensorRT-8.6/lib").mkdir()
    (tmp_path / "TensorRT-8.6/lib/libnvinfer.so.8.6.1").touch()
    headers = script(tmp_path / "TensorRT-11/bin/trtexec", trap)
    (tmp_path / "TensorRT-11/include").mkdir()
    (tmp_path / "TensorRT-11/include/NvInferVersion.h").write_text(
        "#define TRT_MAJOR_ENTERPRISE 11\n#define TRT_MINOR_ENTERPRISE 1\n"
        "#define TRT_PATCH_ENTERPRISE 0\n#define NV_TENSORRT_MAJOR TRT_MAJOR_ENTERPRISE\n"
    )
    on_path(monkeypatch, archive, headers, environment(tmp_path / "env", "10.3.0", trap))
    assert found() == [("python", "10.3.0"), ("trtexec", "8.6.1"), ("trtexec", "11.1.0")]
    assert not (tmp_path / "started").exists()


def test_jetpacks_layout_is_found(tmp_path, bare_machine, monkeypatch):
    real = script(tmp_path / "usr/bin/python3.6", "")
    real.with_name("python3").symlink_to(real)
    package(tmp_path / "usr/lib/python3.6/dist-packages", "8.2.1.8")
    trtexec = script(tmp_path / "usr/src/tensorrt/bin/trtexec", "")
    monkeypatch.setattr(discover_module, "TRTEXEC_FOLDERS", (trtexec.parent,))
    on_path(monkeypatch, real)
    assert [engine.path for engine in find_installations()[:-1]] == [
        real.with_name("python3"),
        trtexec,
    ]


def test_a_trtexec_in_the_cwd_is_not_found(tmp_path, bare_machine, monkeypatch):
    script(tmp_path / "trtexec", "")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f".{os.pathsep}")
    assert found() == []


@pytest.mark.parametrize(
    ("near", "order"),
    [
        ("8.5.3", "8.5.3 trtexec 8.6.1 8.2.1 10.3.0 rtx"),
        ("8.6", "8.6.1 8.5.3 trtexec 8.2.1 10.3.0 rtx"),
        ("10.16", "10.3.0 rtx 8.6.1 8.5.3 trtexec 8.2.1"),
        (None, "10.3.0 8.6.1 8.5.3 trtexec 8.2.1 rtx"),
    ],
)
def test_the_nearest_release_comes_first(near, order):
    engines = [
        Installation("trtexec", Path("trtexec"), "8.5.3"),
        Installation("embedded", Path("rtx"), "1.7.1", (EMBEDDED_MODULE,)),
        *(Installation("python", Path(v), v) for v in ("8.2.1", "10.3.0", "8.6.1", "8.5.3")),
    ]
    assert " ".join(engine.path.name for engine in rank(engines, near)) == order
