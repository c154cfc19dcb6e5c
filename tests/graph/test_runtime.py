"""ONNX Runtime is optional, keeps to its own process, and stays within the memory limit."""

import json
import os
import subprocess
import sys

import model_cases as cases
import numpy as np
import pytest
from model_cases import parse

from trt_triage.graph.runtime.reference import Reference, ReferenceFailure
from trt_triage.graph.source import read_source

UINT8 = "g (uint8[2,3] x) => (float[3,2] y) { t = Transpose(x)  y = Cast<to = 1>(t) }"


def command(*arguments, **environment):
    inherited = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=inherited | environment,
        capture_output=True,
        text=True,
    )


def with_package(folder, text):
    """An environment in which `import onnxruntime` runs this text."""
    (folder / "onnxruntime.py").write_text(text)
    return {"PYTHONPATH": os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])}


def test_a_crash_costs_one_run(save):
    model = parse("g (int32[1] a, int32[1] b) => (int32[1] y) { y = Div(a, b) }")
    reference = Reference(read_source(save(model)))
    with pytest.raises(ReferenceFailure):
        reference.run({"a": np.int32([-(2**31)]), "b": np.int32([0])})
    assert reference.run({"a": np.int32([6]), "b": np.int32([2])})["y"] == 3


def test_an_ir_version_newer_than_the_runtime_is_run(save):
    model = parse(UINT8)
    model.ir_version = 99
    assert Reference(read_source(save(model))).run_at({})["y"].shape == (3, 2)


def test_telemetry_is_off_in_the_worker_and_nowhere_else(tmp_path):
    seen = tmp_path / "seen"
    spy = f"import os; open({str(seen)!r}, 'w').write(os.environ['ORT_DISABLE_TELEMETRY'])"
    program = (
        "import os, sys; from trt_triage.graph.runtime.reference import runtime_problem;"
        "runtime_problem();"
        "print('ORT_DISABLE_TELEMETRY' in os.environ, 'onnxruntime' in sys.modules)"
    )
    assert command("-c", program, **with_package(tmp_path, spy)).stdout == "False False\n"
    assert seen.read_text() == "1"


def test_fix_leaves_nothing_of_onnx_runtimes_in_the_cache(rtx, save, tmp_path):
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home"))
    done = command(
        "-m", "trt_triage", "fix", save(parse(UINT8)), "-o", tmp_path / "o.onnx", **homes
    )
    assert done.returncode == 0
    assert {path.name for path in (tmp_path / "home").glob("*")} <= {"trt-triage"}


def test_without_it_fix_says_what_to_install_and_check_still_answers(rtx, save, tmp_path):
    missing = with_package(tmp_path, "raise ImportError('No module named onnxruntime')")
    path, flags = save(cases.crop()), "--shapes=x:1x3x8x8"
    fixed = command("-m", "trt_triage", "fix", path, flags, "-o", tmp_path / "o.onnx", **missing)
    assert fixed.returncode == 2 and 'pip install ".[models]"' in fixed.stderr
    checked = command("-m", "trt_triage", "check", path, flags, "--format=json", **missing)
    report = json.loads(checked.stdout)
    assert "at least 21" in report["diagnoses"][0]["title"]
    assert any(".[models]" in note["detail"] for note in report["notes"])


def test_past_the_memory_limit_a_command_stops_and_leaves_nothing(rtx, save, tmp_path):
    # The size follows from the data, so only the run itself shows it.
    model = parse("""g (uint8[2,3] x) => (float[1,1] y) <int64[2] base = {20000, 20000}> {
        t = Transpose(x)  f = Cast<to = 1>(t)  top = ReduceMax(f)  n = Cast<to = 7>(top)
        wide = Add(n, base)  size = Squeeze(wide)  all = Expand(top, size)  s = Sin(all)
        y = ReduceSum(s) }""")
    path = save(model)
    run = command("-m", "trt_triage", "fix", path, "-o", tmp_path / "o.onnx", "--memory-limit=0.9")
    assert run.returncode == 2 and "more than 0.9 GB" in run.stderr
    assert list(tmp_path.iterdir()) == [path]
