"""What the worker makes of a job, on the real embedded engine."""

from pathlib import Path

import numpy as np
import onnx
import psutil
import pytest
from engine_helpers import DYNAMIC, conv, linux_only, model, reshape
from onnx import TensorProto, helper, numpy_helper

from trt_triage.engines import Job, Run, embedded_engine
from trt_triage.engines.outcome import discount_cuda_errors
from trt_triage.engines.python import LIGHTENED, normalize
from trt_triage.shapes import ShapeRange

BATCHES = ShapeRange((1, 3), (2, 3), (4, 3))


@pytest.mark.parametrize(
    ("failing", "control", "message"),
    [(conv(8), conv(4), "weights has count"), (reshape(5), reshape(6), "reshape changes volume")],
    ids=["conv", "reshape"],
)
def test_a_model_fails_and_its_control_builds(rtx, failing, control, message):
    failed, built = rtx.run(Job(failing)), rtx.run(Job(control))
    assert (failed.status, built.status) == ("failed", "ok")
    assert message in failed.log
    assert "[E]" not in built.log
    assert "[I] [TRT] Engine generation completed" in built.log


def test_the_parse_stage_stops_before_the_builder(rtx):
    assert rtx.run(Job(conv(8), stage="parse")).status == "ok"


def test_the_log_has_stderr_the_logger_and_the_parsers_errors_in_order(rtx):
    log = rtx.run(Job(model("g (string[3] x) => (string[3] y) { y = Identity(x) }"))).log
    marks = ["Unsupported ONNX data type: STRING", "\n[E] [TRT] ModelImporter", "\nIn node -1"]
    positions = [log.index(mark) for mark in marks]
    assert positions == sorted(positions)


def test_a_name_that_is_not_utf8_costs_no_message(rtx):
    broken = model("g (float[3] x) => (float[3] y) { y = Foo(x) }")
    run = rtx.run(Job(broken.replace(b"Foo", b"F\xff\xfe")))
    assert run.status == "failed"
    assert "While parsing node number 0" in run.log


def test_missing_shapes_become_1_with_trtexecs_warning(rtx):
    run = rtx.run(Job(DYNAMIC))
    assert run.status == "ok"
    assert "\n[W] Dynamic dimensions required for input: x, but no shapes" in run.log
    assert "Automatically overriding shape to: 1x3\n" in run.log


@pytest.mark.parametrize("name", ["x", "*", "x*"])
def test_a_given_profile_is_used(rtx, name):
    run = rtx.run(Job(DYNAMIC, {name: BATCHES}))
    assert run.status == "ok"
    assert "overriding" not in run.log


@pytest.mark.parametrize(
    ("profile", "override", "message"),
    [
        ({}, False, "no optimization profile has been defined"),
        ({"z": BATCHES}, False, "missing dimensions in profile 0"),
        ({"z": BATCHES}, True, 'Cannot find input tensor with name "z"'),
        ({"x": BATCHES._replace(min=(3, 3))}, True, "MIN<=OPT<=MAX"),
        ({"x": ShapeRange((1,), (1,), (1,))}, True, "has 2 dimensions but profile 0 has 1"),
    ],
)
def test_a_bad_profile_fails_with_its_reason(rtx, profile, override, message):
    run = rtx.run(Job(DYNAMIC, profile, override_shapes=override))
    assert run.status == "failed"
    assert message in run.log


def test_shapes_for_a_static_model_are_refused_as_trtexec_does(rtx):
    static, profile = reshape(6), {"x": ShapeRange((2, 3), (2, 3), (2, 3))}
    run = rtx.run(Job(static, profile))
    assert run.status == "failed"
    assert "[E] Static model does not take explicit shapes" in run.log
    assert rtx.run(Job(static, profile, override_shapes=False)).status == "ok"


def test_a_static_input_may_be_named_beside_a_dynamic_one(rtx):
    mixed = model("g (float[N,3] x, float[3] b) => (float[N,3] y) { y = Add(x, b) }")
    profile = {"x": BATCHES, "b": ShapeRange((3,), (3,), (3,))}
    assert rtx.run(Job(mixed, profile)).status == "ok"


def test_the_profile_of_a_shape_tensor_holds_its_values(rtx):
    shaped = model("g (float[4,3] x, int64[2] s) => (float[A,B] y) { y = Reshape(x, s) }")
    assert rtx.run(Job(shaped, {"s": ShapeRange((2, 6), (2, 6), (2, 6))})).status == "ok"
    assert "Reshaping [4,3] to [1,1]" in rtx.run(Job(shaped)).log


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (Job(b"", stage="load"), "empty memory buffer"),
        (Job(DYNAMIC, stage="load"), "magicTag"),
        (Job(DYNAMIC, stage="load-truncated"), "blobSize"),
    ],
)
def test_bad_plans_fail_to_load(rtx, job, message):
    run = rtx.run(job)
    assert run.status == "failed"
    assert message in run.log
    assert "catchCudaError" not in run.log


@pytest.mark.parametrize("job", [Job(DYNAMIC, flags=("fp16",)), Job(DYNAMIC, stage="run")])
def test_what_rtx_cannot_do_is_no_failure_of_the_model(rtx, job):
    run = rtx.run(job)
    assert run.status == "unsupported"
    assert run.detail


def test_a_cuda_error_says_nothing_about_the_model():
    line = (  # RTX 1.7, loading a good plan with no GPU.
        "[E] [TRT] IRuntime::deserializeCudaEngine: Error Code 1: Cuda Runtime (In ScopedCudaStream"
        " at /_src/common/dispatch/cudaResources.cpp:25 (cudaError 35: CUDA driver version is"
        " insufficient for CUDA runtime version))\n"
    )
    assert discount_cuda_errors(Run("failed", line), rtx=True).status == "unsupported"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("[TensorRT] ERROR: m", "[E] [TRT] m"),
        ("[TensorRT] INTERNAL ERROR: m", "[E] [TRT] m"),
        ("[TensorRT] WARNING: m", "[W] [TRT] m"),
        ("[01/02/2024-10:10:22] [TRT] [I] m", "[I] [TRT] m"),
        ("[8] m", "[8] m"),
    ],
)
def test_every_releases_prefix_becomes_trtexecs(line, expected):
    assert normalize(line) == expected


def test_external_data_is_found_beside_a_file_and_never_in_the_cwd(tmp_path, monkeypatch):
    proto = onnx.load_from_string(model("g (float[3] x) => (float[3] y) { y = Add(x, w) }"))
    proto.graph.initializer.append(numpy_helper.from_array(np.ones(3, np.float32), "w"))
    path = tmp_path / "módel 1.onnx"
    onnx.save(proto, path, save_as_external_data=True, location="w.bin", size_threshold=0)
    monkeypatch.chdir(tmp_path)
    with embedded_engine() as engine:
        assert engine.run(Job(path)).status == "ok"
        assert "Failed to open file" in engine.run(Job(path.read_bytes())).log


WIDTH, DEPTH = 2048, 66


def huge(folder, op, first_input):
    """A chain with 1.1 GB of weights, in a sparse file."""
    size = 4 * WIDTH * WIDTH
    dims, groups = [WIDTH, WIDTH], {}
    if op == "Conv":
        dims, groups = [2 * WIDTH, WIDTH // 2, 1, 1], {"group": 4}
    with (folder / "w.bin").open("wb") as file:
        file.truncate(size * DEPTH)
    proto = onnx.load_from_string(model(first_input))
    for index in range(DEPTH):
        weight = TensorProto(name=f"w{index}", data_type=1, dims=dims)
        weight.data_location = TensorProto.EXTERNAL
        for key, value in {"location": "w.bin", "offset": index * size, "length": size}.items():
            weight.external_data.add(key=key, value=str(value))
        proto.graph.initializer.append(weight)
        node = helper.make_node(op, [f"t{index}", weight.name], [f"t{index + 1}"], **groups)
        proto.graph.node.append(node)
    proto.graph.output[0].name = f"t{DEPTH}"
    (folder / "huge.onnx").write_bytes(proto.SerializeToString())
    return folder / "huge.onnx"


def reshaped(rows):
    return f"""g (float[1,{2 * WIDTH},{rows},2] x) => (float[A,B,C,D] y)
        <int64[4] s = {{1, -1, 2, 2}}> {{ t0 = Reshape(x, s) }}"""


@linux_only
@pytest.mark.parametrize(
    ("op", "start"),
    [
        ("MatMul", f"g (float[1,{WIDTH}] x) => (float[A,B] y) {{ t0 = Relu(x) }}"),
        ("Conv", reshaped(rows=2)),
    ],
    ids=["MatMul", "Conv"],
)
def test_a_huge_model_builds_in_less_memory_than_its_size(tmp_path, op, start):
    others = set(psutil.Process().children())
    with embedded_engine() as engine:
        run = engine.run(Job(huge(tmp_path, op, start), time_limit=120))
        (worker,) = set(psutil.Process().children()) - others
        status = Path(f"/proc/{worker.pid}/status").read_text()
    assert run.status == "ok"
    assert LIGHTENED in run.log
    assert int(status.split("VmHWM:")[1].split()[0]) * 1024 < (tmp_path / "w.bin").stat().st_size


def test_a_huge_model_is_failed_only_with_its_real_weights(rtx, tmp_path):
    run = rtx.run(Job(huge(tmp_path, "Conv", reshaped(rows="N")), time_limit=120))
    assert run.status == "failed"
    assert "weights has count" in run.log
    assert LIGHTENED not in run.log
