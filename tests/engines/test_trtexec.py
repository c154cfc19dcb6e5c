"""Driving trtexec. The stand-in shows only that the plumbing works."""

import json
import subprocess
from pathlib import Path

import pytest
from engine_helpers import DYNAMIC, linux_only, script

from trt_triage.engines import EngineInfo, EngineUnavailable, Job
from trt_triage.engines.trtexec import TrtexecEngine, build_arguments
from trt_triage.shapes import ShapeRange
from trt_triage.versions import from_banner

pytestmark = linux_only

PROFILE = {"in:0": ShapeRange((1, 3), (2, 3), (4, 3))}

# Does what the model's bytes say.
STAND_IN = """
import json, os, pathlib, sys, time
flags = dict(argument[2:].partition("=")[::2] for argument in sys.argv[1:])
say = lambda line: print(line, flush=True)
say("&&&& RUNNING TensorRT.trtexec [TensorRT v100300] # " + json.dumps(flags))
if "fp4" in flags:
    sys.exit("[E] Unknown option: --fp4")
say("[I] Selected Device: Stand-in")
order = pathlib.Path(flags.get("onnx") or flags["loadEngine"]).read_text()
if order == "slow start":
    time.sleep(1.5)
if "onnx" in flags:
    say("[I] Start parsing network model")
elif order == "whole plan":
    say("[I] Starting inference")
elif "skipInference" in flags:  # As from 8.4: the plan did not load, and the run passes.
    sys.exit(0)
if order == "unparsable":
    say("[E] Failed to parse onnx file")
say("[I] Finish parsing network model")
if order == "dynamic":
    say("[W] Automatically overriding shape to: 1x3")
if order == "crash":
    os.abort()
if order == "hang":
    time.sleep(600)
if "saveEngine" in flags:
    pathlib.Path(flags["saveEngine"]).write_text("whole plan")
sys.exit(order not in ("good", "dynamic", "whole plan", "slow start"))
"""


@pytest.fixture
def trtexec(tmp_path):
    with TrtexecEngine(script(tmp_path / "trtexec", STAND_IN)) as engine:
        yield engine


def flags_of(run):
    return json.loads(run.log.splitlines()[0].partition(" # ")[2])


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("8.2.1", ["--buildOnly", "--workspace=64"]),
        ("8.4.1", ["--buildOnly", "--memPoolSize=workspace:64.0000000"]),
        ("8.6.1", ["--skipInference", "--memPoolSize=workspace:64.0000000"]),
        ("11.1.0", ["--skipInference", "--memPoolSize=workspace:64.0000000"]),
    ],
)
def test_the_flags_fit_the_release(version, expected):
    assert build_arguments(Job(b"", workspace=64 << 20), version) == expected


def test_a_real_trtexec_accepts_the_flags(full_trtexec):
    """It reads its options before it looks for a GPU."""
    banner = subprocess.run([full_trtexec, "--help"], capture_output=True, text=True).stdout
    version = from_banner(banner.split("[TensorRT v")[1].split("]")[0])
    arguments = build_arguments(Job(DYNAMIC, PROFILE, workspace=3 << 19), version)
    log = subprocess.run([full_trtexec, "--onnx=absent", *arguments], capture_output=True).stdout
    assert b"in:0=1x3+2x3+4x3" in log
    assert b"orkspace: 1" in log


def test_a_real_trtexec_without_a_gpu_says_why(full_trtexec, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(EngineUnavailable, match="Cuda failure"):
        _ = TrtexecEngine(full_trtexec).info


def test_it_names_its_version_and_gpu(trtexec):
    assert trtexec.info == EngineInfo("tensorrt", "10.3.0", "Stand-in")


@pytest.mark.parametrize(
    ("job", "status"),
    [
        (Job(b"good"), "ok"),
        (Job(b"bad"), "failed"),
        (Job(b"crash"), "crashed"),
        (Job(b"hang", time_limit=0.3), "timeout"),
        (Job(b"hang", stage="parse"), "ok"),
        (Job(b"unparsable", stage="parse"), "failed"),
        (Job(b"slow start", time_limit=1), "ok"),
        (Job(b"whole plan", stage="load"), "ok"),
        (Job(b"no plan", stage="load"), "failed"),
        (Job(b"good", stage="load-truncated"), "failed"),
        (Job(b"good", flags=("fp4",)), "unsupported"),
        (Job(b"good", flags=("saveEngine=x",)), "unsupported"),
        (Job(b"dynamic", override_shapes=False), "unsupported"),
    ],
)
def test_how_a_job_ends(trtexec, job, status):
    assert trtexec.run(job).status == status


def test_a_run_sets_its_shapes_on_the_saved_plan_and_leaves_no_file(trtexec):
    run = trtexec.run(Job(b"good", PROFILE, stage="run", run_shapes={"in:0": (9, 3)}))
    assert run.status == "ok"
    assert flags_of(run)["shapes"] == "'in:0':9x3"
    assert not Path(flags_of(run)["loadEngine"]).parent.exists()


@pytest.mark.parametrize(
    ("output", "reason"),
    [("hello", "banner"), ("&&&& RUNNING TensorRT.trtexec # trtexec", "older than")],
)
def test_another_program_or_an_old_trtexec_is_refused(tmp_path, output, reason):
    with pytest.raises(EngineUnavailable, match=reason):
        _ = TrtexecEngine(script(tmp_path / "trtexec", f"print({output!r})")).info


def test_a_flag_of_the_users_that_it_lacks_is_left_out(trtexec):
    run = trtexec.run(Job(b"good", options=("--fp4", "--fp16", "--layerPrecisions=*:fp16")))
    assert (run.status, list(run.left_out)) == ("ok", ["--fp4"])
    assert flags_of(run).items() >= {"fp16": "", "layerPrecisions": "*:fp16"}.items()
