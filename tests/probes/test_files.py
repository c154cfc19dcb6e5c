"""Engines that the embedded TensorRT built, damaged in each way, and models and outputs."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
from engine_helpers import DYNAMIC, linux_only
from support import cli, patterns

from trt_triage.engines import Job
from trt_triage.probes.machine.contents import read_contents
from trt_triage.shapes import ShapeRange

pytestmark = linux_only

BUILD = """import sys, tensorrt_rtx_bindings as trt
builder = trt.Builder(trt.Logger(trt.Logger.INTERNAL_ERROR))
network, config = builder.create_network(0), builder.create_builder_config()
x = network.add_input("x", trt.float32, (2, 2))
network.mark_output(network.add_unary(x, trt.UnaryOperation.ABS).get_output(0))
config.num_compute_capabilities = 1
config.set_compute_capability(trt.ComputeCapability.SM86, 0)
open(sys.argv[1], "wb").write(builder.build_serialized_network(network, config))"""
LOAD = """import sys, tensorrt_rtx_bindings as trt
trt.Runtime(trt.Logger()).deserialize_cuda_engine(open("net.engine", "rb").read()).name"""
METADATA = b'{"description": "Ultralytics YOLO"}'
DAMAGE = {
    "is cut short": lambda plan: plan[:5000],
    "Ultralytics' JSON header": lambda plan: len(METADATA).to_bytes(4, "little") + METADATA + plan,
    "a Git LFS pointer": lambda _: (
        b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
    ),
    "is empty": lambda _: b"",
}
TRUNCATED = (
    "[E] [TRT] 1: Serialization (Serialization assertion plan.header.size == blobSize failed.)"
)


@pytest.fixture(scope="module")
def plan(rtx, tmp_path_factory):
    path = tmp_path_factory.mktemp("plan") / "net.engine"
    subprocess.run([sys.executable, "-c", BUILD, path], check=True)
    return path.read_bytes()


@pytest.mark.parametrize("title", DAMAGE)
def test_a_damaged_engine_is_told_and_the_fix_ends_that_error(project, plan, title):
    Path("build.py").write_text(BUILD)
    Path("load.py").write_text(LOAD)
    Path("net.engine").write_bytes(DAMAGE[title](plan))
    Path("unrelated.engine").write_bytes(plan[:100])
    diagnosis = project.diagnose(sys.executable, "load.py")
    assert (title in diagnosis.title, diagnosis.observed.status) == (True, "confirmed")
    after = project.output(sys.executable, "load.py", after=diagnosis.fixes[0].command).stdout
    assert read_contents(Path("net.engine")).is_whole
    assert diagnosis.evidence[0].text not in after


def test_a_whole_engine_rules_the_cause_out_and_the_next_one_leads(project, plan, rtx):
    Path("net.engine").write_bytes(plan)
    log = f"{TRUNCATED}\nImportError: tensorrt_rtx: libcudnn.so.14: cannot open shared object file"
    first, second = project.report(sys.executable, "app.py", "net.engine", log=log).diagnoses
    assert (first.pattern, second.observed.status) == ("cudnn-library-not-found", "ruled-out")


def test_a_path_that_only_the_log_names_is_not_read(project, plan, tmp_path):
    (tmp_path / "outside.engine").write_bytes(plan[:5000])
    banner = "&&&& RUNNING TensorRT.trtexec [TensorRT v100300]"
    log = f"{banner} # trtexec --loadEngine=../outside.engine\n{TRUNCATED}"
    assert project.diagnose(log=log).observed is None
    assert project.diagnose("trtexec", "--loadEngine=../outside.engine", log=log).observed


def test_check_reads_an_engine(project, plan, rtx):
    def check(*options):
        result = cli("check", "net.engine", "--format=json", *options)
        return result.returncode, json.loads(result.stdout)

    Path("net.engine").write_bytes(plan)
    status, report = check()
    assert status == 0 and f"built by TensorRT-RTX {rtx.info.version}" in report["headline"]
    status, report = check("--trt-version=10.3")
    assert (status, report["diagnoses"][0]["pattern"]) == (1, "plan-version-mismatch")
    Path("net.engine").write_bytes(b"ptrt" + plan[4:])
    status, report = check()
    assert (report["outcome"], report["diagnoses"]) == ("inconclusive", [])
    assert "layout that is not known" in report["headline"]


def test_no_start_of_a_file_is_an_error_or_passes_for_whole(plan, tmp_path):
    path, chance = tmp_path / "file", random.Random(15)
    for whole in (plan, DYNAMIC):
        path.write_bytes(whole)
        assert read_contents(path).is_whole
        for length in range(30):
            path.write_bytes(whole[:length])
            assert not read_contents(path).is_whole
            path.write_bytes(whole[:length] + chance.randbytes(40))
            assert read_contents(path)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("yolo8n.onnx", "yolov8n.onnx"), ("net.onnx", "out/net.onnx"), ("vit.onnx", None)],
)
def test_the_near_name_of_a_missing_model(project, typed, meant):
    Path("out").mkdir()
    for name in ("yolov8n.onnx", "out/net.onnx"):
        Path(name).write_bytes(DYNAMIC)
    log = f"Could not open file {typed}\n[E] [TRT] Failed to parse ONNX model from file: {typed}"
    diagnosis = project.diagnose("trtexec", f"--onnx={typed}", "--fp16", log=log)
    assert diagnosis.observed.status == "confirmed"
    assert (diagnosis.fixes[0].command == f"trtexec --onnx={meant} --fp16") == bool(meant)


def test_trtexec_is_given_a_bare_model_and_a_folder_that_is_not_there(project):
    Path("net.onnx").write_bytes(DYNAMIC)
    log = "[E] Model missing or format not recognized"
    fix = project.diagnose("trtexec", "--onnx", "net.onnx", log=log).fixes[0]
    assert fix.command == "trtexec --onnx=net.onnx"
    log = "[E] Cannot open engine file: out/net.plan\n[E] Saving engine to file failed."
    fix = project.diagnose("trtexec", "--saveEngine=out/net.plan", log=log).fixes[0]
    assert fix.command == "mkdir -p out"


def test_weights_that_were_left_in_another_folder(project):
    Path("export").mkdir()
    Path("net.onnx").write_bytes(DYNAMIC)
    Path("export/net.onnx.data").touch()
    log = "[E] [TRT] WeightsContext.cpp:203: Failed to open file: net.onnx.data"
    fix = project.diagnose("trtexec", "--onnx=net.onnx", log=log).fixes[0]
    assert fix.command == "mv export/net.onnx.data net.onnx.data"


def test_a_log_that_is_not_pythons_is_not_held_to_the_wheel_here(project, plan):
    project.install("tensorrt", "10.3.0")
    Path("net.engine").write_bytes(plan)
    log = f"[I] deserialize engine from file :net.engine failed\n{TRUNCATED}"
    assert project.diagnose(log=log, python=str(project.python)).observed.status == "unknown"


def test_a_plan_marked_as_another_releases_is_refused_as_one(rtx):
    profile = {"x": ShapeRange((1, 3), (1, 3), (1, 3))}
    run = rtx.run(Job(DYNAMIC, profile, stage="load-other-release"))
    assert patterns(run.log) == ["plan-version-mismatch"]
