"""The lines are written for these tests, in each program's wording."""

import pytest
from support import CORPUS, diagnose

UNKNOWN = "Error Code 1: Internal Error (the widget table has gone stale)"
STALE = (
    "1: Error Code 1: Serialization (Serialization assertion failed.Version tag does not match.)"
)
LLM_NOTICE = "CUDA 13 is not currently supported for TRT-LLM plugins. Please install pytorch"
TF_NOTICE = "W compiler/tf2tensorrt/utils/py_utils.cc:38] TF-TRT Warning: Could not find TensorRT"
INT64 = "Your ONNX model has been generated with INT64 weights"


def context(*lines):
    return diagnose("\n".join(lines)).environment


@pytest.mark.parametrize(
    ("lines", "products"),
    [
        ([LLM_NOTICE, f"ERROR: [Torch-TensorRT] - {UNKNOWN}"], ["torch-tensorrt"]),
        ([LLM_NOTICE, UNKNOWN], []),
        ([TF_NOTICE, f"[TRT] [E] {UNKNOWN}"], ["python-api"]),
        ([f"[W:onnxruntime:Default, a.h:1 log] {INT64}", "Segmentation fault"], ["onnxruntime"]),
        (
            ["I0101 1:1:1.1 1 model_lifecycle.cc:1] x", f"[TensorRT-LLM][ERROR] {UNKNOWN}"],
            ["tensorrt-llm", "triton"],
        ),
        (
            [f"[TensorRT-LLM][ERROR] {UNKNOWN}", "I0101 1:1:1.1 1 model_lifecycle.cc:1] x"],
            ["tensorrt-llm", "triton"],
        ),
        ([f"[E] [TRT] {UNKNOWN}"], []),
        (["Parsing model", UNKNOWN], ["onnx2trt"]),
        (["RuntimeError: While parsing node number 3:", UNKNOWN], ["onnx-tensorrt"]),
        ([f"[E] [TRT] {UNKNOWN}", "[E] Engine set up failed"], ["trtexec"]),
        (
            ["&&&& RUNNING TensorRT.sample_mnist # ./sample", f"[E] Error[1]: {UNKNOWN}"],
            ["cpp-api"],
        ),
        (["vapoursynth.Error: operator (): tile size larger than clip dimension"], ["vs-mlrt"]),
        (
            ["[TRT]    cache file invalid, profiling network model on device GPU"],
            ["jetson-inference"],
        ),
        (
            ["PyTorch: starting from a.pt with output shape (1, 9, 7)", "TensorRT: export failure"],
            ["yolov5"],
        ),
    ],
)
def test_the_products_of_a_run(lines, products):
    assert context(*lines).products == products


def test_a_folder_named_after_a_product_does_not_outrank_trtexec():
    banner = "&&&& RUNNING TensorRT.trtexec # trtexec --onnx=/src/ultralytics/a.onnx"
    assert context(banner, f"[E] /src/tensorrt_llm/a.onnx: {UNKNOWN}").front_end == "trtexec"


@pytest.mark.parametrize("name", sorted(CORPUS))
def test_trtexec_is_known_without_its_banners(name):
    log = CORPUS[name].text
    bare = [line for line in log.splitlines() if "&&&&" not in line]
    assert context(*bare).front_end == context(log).front_end


@pytest.mark.parametrize(
    ("lines", "phase"),
    [
        (["[I] Start parsing network model.", f"[E] [TRT] {UNKNOWN}"], "parse"),
        (
            ["[I] Start parsing network model.", "[I] Finished parsing network model.", "Killed"],
            "build",
        ),
        (
            ["[I] Engine deserialized in 1 sec.", "[I] Starting inference", "Segmentation fault"],
            "run",
        ),
        ([f"[E] [TRT] {UNKNOWN}", "[E] Failed to parse onnx file"], "parse"),
        (["[I] Loaded engine size: 1 MiB", f"[E] IExecutionContext::enqueueV3: {UNKNOWN}"], "run"),
        (["[I] Starting inference", f"[E] [TRT] {STALE}"], "load"),
        ([f"[E] [TRT] {UNKNOWN}"], None),
    ],
)
def test_the_phase_of_a_failure(lines, phase):
    report = diagnose("\n".join(lines))
    assert (report.diagnoses[0].phase, report.environment.phase) == (phase, phase)


@pytest.mark.parametrize(
    ("line", "model"),
    [
        ("Input filename:   /my models/a.onnx", "/my models/a.onnx"),
        (r"reading C:\Program Files\x\a.onnx now", r"C:\Program Files\x\a.onnx"),
        ("opened '/my models/a.onnx'", "/my models/a.onnx"),
        ("converting out/yolov8n.onnx, please wait", "out/yolov8n.onnx"),
        ("$ trtexec --fp16 \\\n  --onnx='a b.onnx' 2>&1 | tee log", "a b.onnx"),
        ("converting /my models/a.onnx", None),
        ("converting x/a.onnx to x/b.onnx", None),
        ("module 'torch.onnx' has no attribute 'x'", None),
        ("    torch.onnx.export(model, x, args.onnx)", None),
        ("$ trtexec --onnx=a.engine", None),
    ],
)
def test_the_model_is_named_only_where_that_is_sure(line, model):
    assert context(line, UNKNOWN).files.model == model


def test_of_several_engines_the_one_that_failed_is_named():
    good = "INFO: NvDsInferContext[UID 1]: Use deserialized engine model: /m/good.engine"
    bad = "ERROR: Deserialize engine failed from file: /m/bad.engine"
    assert context(good, f"ERROR: [TRT]: {STALE}", bad).files.engine == "/m/bad.engine"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Loading weights: ../yolov5s.wts", ("cpp", "sh", False)),
        (r'File "C:\app\run.py", line 3, in main', ("python", "cmd", None)),
        (r"PS C:\app> .\trtexec.exe --onnx=net.onnx", (None, "powershell", True)),
        ("[01/02/2024-10:00:00] [E] [TRT] 3: the widget is stale", ("cpp", "sh", None)),
        ("[01/02/2024-10:00:00] [E] Error[3]: the widget is stale", (None, "sh", None)),
        ("[2024-01-02 10:00:00.123] [error] the widget is stale", ("cpp", "sh", None)),
        ("In node 4 (importPad): UNSUPPORTED_NODE: stale", ("python", "sh", True)),
    ],
)
def test_language_shell_and_onnx(line, expected):
    found = context(line, UNKNOWN)
    assert (found.language, found.shell, found.onnx) == expected


def test_a_products_own_line_of_success_counts_but_not_over_tensorrts_error():
    done = "[TRT-LLM] [I] Total time of building all engines: 00:00:41"
    assert diagnose(done).outcome == "succeeded"
    assert diagnose(f"[TRT] [E] {UNKNOWN}\n{done}").outcome == "failed"


@pytest.mark.parametrize(
    ("line", "succeeded"),
    [
        ("Speed: 0.9ms preprocess, 4.2ms inference, 1.1ms postprocess per image", True),
        ("App run successful", True),
        ("[TRT]    device GPU, networks/pets.onnx initialized.", True),
        ("[I] [TRT] Engine setup completed", True),
        ("[INFO] Processing complete: 12/12 batched requests successful", True),
        ("[INFO] Processing complete: 2/12 batched requests successful", False),
        # These three are printed after a failure too.
        ("[I] [TRT] Engine build completed", False),
        ("Build engine successfully!", False),
        ("Prompt executed in 3.20 seconds", False),
    ],
)
def test_only_a_line_that_no_failure_prints_is_a_success(line, succeeded):
    assert (diagnose(line).outcome == "succeeded") == succeeded
