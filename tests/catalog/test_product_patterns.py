"""Whole chains of messages from the programs around TensorRT, written for these tests."""

import pytest

from trt_triage import triage
from trt_triage.catalog import default_catalog
from trt_triage.catalog.ways import remedy_values, remedy_ways
from trt_triage.report import Environment

NVINFER = "0:00:04.931821059 4765 0x1622c00 {} nvinfer gstnvinfer.cpp:643: [UID = 1]: {}"
NO_ENGINE = [
    "ERROR: Deserialize engine failed because file path: /m/net.engine open error",
    NVINFER.format("WARN", "deserialize engine from file :/m/net.engine failed"),
]
STALE_ENGINE = [
    "ERROR: [TRT]: 1: [stdArchiveReader.cpp::StdArchiveReader::40] Error Code 1: Serialization"
    " (Serialization assertion stdVersionRead == serializationVersion failed.Version tag does not"
    " match. Note: Current Version: 213, Serialized Engine Version: 232)",
    "ERROR: [TRT]: 4: [runtime.cpp::deserializeCudaEngine::50] Error Code 4: Internal Error"
    " (Engine deserialization failed.)",
    "ERROR: Deserialize engine failed from file: /m/net.engine",
]
REBUILT = [NVINFER.format("INFO", "serialize cuda engine to file: /m/new.engine successfully")]
NO_MODEL = ["ERROR: failed to build network since there is no model file matched."]
GAVE_UP = [
    NVINFER.format("ERROR", "build engine file failed"),
    NVINFER.format("WARN", "error: Failed to create NvDsInferContext instance"),
    "** ERROR: <main:716>: Failed to set pipeline to PAUSED",
]
SMALL_BATCH = [NVINFER.format("WARN", "Backend has maxBatchSize 1 whereas 4 has been requested")]
NO_PARSER = [NVINFER.format("ERROR", "Could not find output coverage layer for parsing objects")]


def patterns(lines):
    return [d.pattern for d in triage("\n".join(lines), confirm=False).diagnoses]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (NO_ENGINE + REBUILT, []),
        (STALE_ENGINE + REBUILT, []),
        (SMALL_BATCH + REBUILT, []),
        (NO_ENGINE + GAVE_UP, [None]),
        (NO_ENGINE + NO_MODEL + GAVE_UP, ["deepstream-no-model-to-build"]),
        (STALE_ENGINE + NO_MODEL + GAVE_UP, ["plan-version-mismatch"]),
        (SMALL_BATCH + NO_MODEL + GAVE_UP, ["deepstream-engine-batch-too-small"]),
        (STALE_ENGINE + REBUILT + NO_PARSER, ["deepstream-default-parser"]),
    ],
)
def test_deepstream_is_blamed_only_for_what_it_did_not_recover_from(lines, expected):
    assert patterns(lines) == expected


def test_tensorrts_own_error_comes_before_tritons_guess():
    triton = "E0101 10:00:00.000000 1 model.cc:1] Internal: unable to create TensorRT engine"
    assert patterns([triton]) == ["triton-plan-not-loaded"]
    assert patterns([*STALE_ENGINE[:2], triton]) == ["plan-version-mismatch"]


def test_polygraphys_verdict_is_not_taken_for_a_container_prefix():
    closing = "{} | Runtime: 8.1s | Command: polygraphy run model.onnx --trt"
    (diagnosis,) = triage(closing.format("[E] FAILED"), confirm=False).diagnoses
    assert "Polygraphy" in diagnosis.title
    assert patterns([closing.format("[I] PASSED")]) == []


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("frigate.detectors.plugins.tensorrt ERROR   : something new", "failed"),
        ("frigate.detectors.plugins.tensorrt INFO    : something new", "inconclusive"),
        ("TensorRT: export failure 3.2s: something new", "failed"),
        ("app: main.cpp:12: int main(): Assertion `something_new' failed.", "failed"),
    ],
)
def test_a_wrappers_own_mark_of_an_error_is_read(line, outcome):
    assert triage(line, confirm=False).outcome == outcome


def first_fix(*lines):
    fix = triage("\n".join(lines), confirm=False).diagnoses[0].fixes[0]
    return " ".join([fix.summary, *filter(None, fix.paste), fix.detail])


@pytest.mark.parametrize(
    ("mark", "words"),
    [
        ("[TRT] found engine cache file nets/a.onnx.1.GPU.engine", "nets/a.onnx.1.GPU.engine"),
        ("[TRT] detectNet -- failed to initialize.", "data/networks"),
        ("frigate.detectors.plugins.tensorrt INFO : start", "/config/model_cache/tensorrt"),
        ("Activating unet: [TRT] pets", "Force Rebuild"),
        ("got prompt", "TensorRT Conversion node"),
        ("[NitrosNode] Starting NitrosNode", "force_engine_update"),
        ("I0101 1:1:1.1 1 model_lifecycle.cc:1] loading: net:1", "Triton container"),
        ('File "/venv/torch2trt/torch2trt.py", line 9, in load', "torch2trt(model"),
        ("import tensorrt as trt", "polygraphy convert"),
    ],
)
def test_a_stale_engine_is_rebuilt_in_the_products_own_way(mark, words):
    assert words in first_fix(mark, STALE_ENGINE[0].removeprefix("ERROR: [TRT]: "))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("ERROR: Deserialize engine failed from file: /m/net.engine", "onnx-file="),
        ("ERROR TensorRT model exported with a different version than 10.3", "yolo export"),
        (
            "trtexec execution fails, log has been written to /tmp/t_1.log",
            "trt-triage /tmp/t_1.log",
        ),
    ],
)
def test_a_closing_line_alone_gets_the_likeliest_next_step(line, words):
    assert words in first_fix(line)


@pytest.mark.parametrize(
    ("names", "words"),
    [("mask", "List every dynamic input"), ("/head/NonZero_output_0", "Remove all three")],
)
def test_onnx_runtimes_profiles_are_dropped_where_it_divided_the_graph(names, words):
    assert words in first_fix(f"input(s) has no associated shape profiles provided: {names}")


def test_tensorrt_llms_own_command_is_corrected():
    command = "trtllm-build --checkpoint_dir ckpt --output_dir out --max_batch_size 2"
    fix = first_fix(f"$ {command}", "[TensorRT-LLM][ERROR] Assertion failed: No free blocks left")
    assert "--checkpoint_dir ckpt --output_dir out" in fix


@pytest.mark.parametrize(
    "line",
    [
        "RuntimeError: cannot load MPI library",
        "*** An error occurred in MPI_Init_thread",
        "AttributeError: module 'pynvml' has no attribute '__version__'",
        "ValueError: Failed to import metagraph, check error log for more info.",
        "AttributeError: module 'comfy.utils' has no attribute 'resize'",
    ],
)
def test_another_librarys_error_is_not_blamed_on_a_product_that_is_absent(line):
    assert not any(patterns([line]))


@pytest.mark.parametrize(("major", "package"), [(8, "tensorrt==8.6.1"), (10, "tensorrt-cu12<11")])
def test_onnx_runtime_gets_the_tensorrt_that_its_provider_names(major, package):
    missing = f"libnvinfer.so.{major}: cannot open shared object file"
    fix = first_fix(f"libonnxruntime_providers_tensorrt.so with error: {missing}")
    assert f'pip install "{package}"\nexport LD_LIBRARY_PATH' in fix


@pytest.mark.parametrize(("remedy", "batch"), [("set-shapes", 16), ("lower-max-shape", 4)])
def test_tensorrt_llms_limits_move_the_way_that_the_remedy_asks(remedy, batch):
    catalog = default_catalog()
    values = dict.fromkeys(["kb", "version", "node", "op"]) | {"may_be": lambda _: True}
    values["env"] = Environment(products=["tensorrt-llm"])
    (chosen,) = remedy_ways(remedy, remedy_values(catalog.remedy(remedy), {}, values), catalog)
    assert f"--max_batch_size {batch} " in chosen.way.flags


@pytest.mark.parametrize(
    ("mark", "present", "absent"),
    [
        ("import tensorrt as trt", 'pip install "tensorrt>=8.5,<9"', "download"),
        (r'File "C:\app\run.py", line 3, in main', "zip", "pip install"),
        ("app: main.cpp:8: int main(): x\n#include <NvInfer.h>", "Compile your", "pip"),
        ("Parsing model", "trtexec --onnx", "pip"),
        ("Loading weights: ../net.wts", "TensorRT 8.6", "pip"),
    ],
)
def test_an_upgrade_suits_the_program_and_the_machine(mark, present, absent):
    fix = first_fix(mark, "Error Code 1: Internal Error (Unsupported SM: 0x809)")
    assert present in fix
    assert absent not in fix


@pytest.mark.parametrize(("producer", "shape"), [("tf2onnx", "640,3]"), ("pytorch", "[1,3,640")])
def test_an_example_shape_has_the_frameworks_order_of_axes(producer, shape):
    catalog = default_catalog()
    environment = Environment(producer=producer, pytorch=None if producer == "pytorch" else False)
    shared = dict.fromkeys(("kb", "version", "node", "op")) | {"may_be": lambda _: True}
    values = remedy_values(catalog.remedy("freeze-shapes"), {}, shared | {"env": environment})
    (chosen,) = remedy_ways("freeze-shapes", values, catalog)
    assert shape in chosen.way.paste(chosen.values).command


def test_a_fall_back_to_the_cuda_provider_needs_no_install():
    missing = "EP Error Please install TensorRT libraries as mentioned in the GPU requirements page"
    assert "ignore it" in first_fix(missing, "Falling back to ['CUDAExecutionProvider']")
    assert "ldd " in first_fix(missing)


def test_triton_shrinks_the_kv_cache_before_building_again():
    error = "[TensorRT-LLM][ERROR] CUDA runtime error in ::cudaMalloc(ptr, n): out of memory"
    assert "kv_cache_free_gpu_mem_fraction" in first_fix(f"UNAVAILABLE: Internal: {error}")
