"""What the builder patterns work out from the lines around an error."""

import pytest

from trt_triage import triage

REGION = "{ForeignNode[/attn/Transpose.../attn/MatMul]}"
CONV = "/stem/Conv + PWN(/stem/Mul)"
SKIPPED = "[W] [TRT] Skipping tactic 0 due to insufficient memory on requested size of 6442450944"
DEVICE = "[W] [TRT] Tactic Device request: 6144MB Available: 425MB. Device memory is insufficient"
COMPILER = "Internal Error: MyelinCheckException: fusion.cpp:20: CHECK(0) failed."
NO_SOLUTION = "reshape wildcard -1 has infinite number of solutions or no solution."
INT8 = "[I] [TRT] Starting Calibration."


def diagnoses(*lines):
    return triage("\n".join(lines), confirm=False).diagnoses


def no_implementation(node):
    return f"[E] Error[10]: Could not find any implementation for node {node}."


@pytest.mark.parametrize(
    ("before", "node", "pattern"),
    [
        ([], REGION, "no-implementation-fused-region"),
        ([], CONV, "no-implementation"),
        ([SKIPPED], REGION, "workspace-too-small"),
        ([DEVICE, SKIPPED], REGION, "build-out-of-gpu-memory"),
        ([DEVICE, COMPILER], REGION, "myelin-internal-error"),
        ([INT8, SKIPPED], CONV, "no-implementation-quantized"),
    ],
)
def test_no_implementation_has_one_cause(before, node, pattern):
    found = diagnoses(*before, no_implementation(node))
    assert [(d.pattern, d.node) for d in found] == [(pattern, node)]


def test_the_workspace_offered_exceeds_what_was_requested():
    fix = diagnoses(SKIPPED, no_implementation(REGION))[0].fixes[0]
    assert fix.flags == "--memPoolSize=workspace:8192"


def test_a_layer_kind_may_hold_a_space():
    layer = "(Unnamed Layer* 4) [Matrix Multiply]"
    error = "last dimension of input0 = 8 and last dimension of input1 = 4 but must match."
    assert diagnoses(f"[E] [TRT] 4: {layer}: {error}")[0].node == layer


def test_a_bad_end_of_the_profile_is_a_warning():
    report = triage(
        "[W] [TRT] Profile kMAX values are not self-consistent. IShuffleLayer /Reshape: "
        "reshaping failed for tensor: x reshape would change volume 18 to 12",
        confirm=False,
    )
    assert not report.diagnoses
    assert [note.pattern for note in report.notes] == ["profile-end-invalid"]


def trtexec(flags, release=100300):
    return f"&&&& RUNNING TensorRT.trtexec [TensorRT v{release}] # trtexec --onnx=a.onnx {flags}"


def assertion(file, check):
    return f"[E] [{file}.cpp::f::9] Error Code 2: Internal Error (Assertion {check} failed. )"


UNFUSED = no_implementation(REGION)
STARVED = no_implementation(f"{CONV} due to insufficient workspace")
MADE_UP = (
    "[W] Dynamic dimensions required for input: x, but no shapes were provided. "
    "Automatically overriding shape to: 1x3x1x1"
)
RULE = "[E] Error[9]: Skipping tactic 0x0000000000000000 due to exception [a.cpp:9] Scan must be 2D"
CONCAT = "[E] Error[4]: Concat_9: dimensions not compatible for concatenation"
PARSING = '[E] [TRT] ModelImporter.cpp:773: While parsing node number 9 [Concat -> "y"]:'


@pytest.mark.parametrize(
    ("lines", "remedy"),
    [
        ([trtexec(""), UNFUSED], "upgrade"),
        ([trtexec("", 101400), UNFUSED], "freeze-shapes"),
        ([trtexec("--memPoolSize=workspace:9000"), UNFUSED], "remove-workspace-limit"),
        ([trtexec("", 8201), UNFUSED], "set-workspace"),
        ([MADE_UP, UNFUSED], "give-real-sizes"),
        (["Host memory allocation failed", UNFUSED], "free-host-memory"),
        ([RULE, UNFUSED], "meet-stated-rule"),
        ([COMPILER, no_implementation("{ForeignNode[/a/If_OutputLayer]}")], "freeze-shapes"),
        ([trtexec("--memPoolSize=workspace:64"), STARVED], "set-workspace"),
        ([trtexec("--memPoolSize=workspace:4096"), STARVED], "remove-workspace-limit"),
        ([trtexec("--memPoolSize=workspace:4096MiB"), STARVED], "remove-workspace-limit"),
        ([trtexec(""), STARVED], "lower-max-shape"),
        (["[TRT-LLM] [I] Build", no_implementation(CONV)], "lower-token-limits"),
        (
            ["TensorRT: building INT8 engine as a.engine", no_implementation(CONV)],
            "change-precision",
        ),
        ([assertion("graphShapeAnalyzer", "!undo")], "freeze-shapes"),
        ([assertion("qdqGraphOptimizer", "n == 1")], "quantize-model"),
        ([assertion("blockChooser", "memSize >= 0")], "lower-max-shape"),
        ([assertion("checkSanity", "n == 1")], "upgrade"),
        ([trtexec("--shapes=x:1x3x300x300"), CONCAT], "round-to-stride"),
        ([trtexec("--shapes=ids:1x300"), CONCAT], "find-working-shapes"),
        ([CONCAT, PARSING], "freeze-shapes"),
        (["Loading weights: a.wts", CONCAT], "match-checkpoint"),
    ],
)
def test_the_clues_choose_the_first_fix(lines, remedy):
    assert diagnoses(*lines)[0].fixes[0].remedy == remedy


@pytest.mark.parametrize(
    ("program", "noted"),
    [("[TRT] [I] Loaded", True), ("[W:onnxruntime:Default, a.h:1 log] x", False)],
)
def test_only_who_owns_the_buffers_is_warned_of_int64(program, noted):
    log = f"{program}\n[W] [TRT] ModelImporter.cpp:420: Make sure input ids has Int64 binding."
    assert ("int64-binding" in [note.pattern for note in triage(log).notes]) == noted


@pytest.mark.parametrize(("opset", "offered"), [(13, True), (17, False)])
def test_a_norm_in_fp16_gets_opset_17_only_if_it_is_older(opset, offered):
    log = f"[I] [TRT] Opset version: {opset}\n[W] [TRT] Detected layernorm nodes in FP16."
    [note] = triage(log).notes
    assert ("export-at-opset" in [fix.remedy for fix in note.fixes]) == offered


def test_an_overflow_warning_leads_to_the_check_of_the_users_model():
    warning = "[W] [TRT] Detected finite FP32 values which would overflow in FP16"
    log = "\n".join([trtexec("--fp16 --shapes=x:1x8"), warning])
    [note] = [note for note in triage(log).notes if note.pattern == "weights-overflow-fp16"]
    assert note.fixes[0].command == "trt-triage check a.onnx --fp16 --shapes=x:1x8"


@pytest.mark.parametrize(
    ("error", "said", "not_said"),
    [
        ("reshape changes volume. Reshaping [900000] to [1,300].", "innocent", "often the batch"),
        ("reshape changes volume. Reshaping [1200] to [1,300].", "often the batch", "innocent"),
        (f"{NO_SOLUTION} Reshaping [2,64] to [0,-1,0,1].", "no such axis", "empty"),
        (f"{NO_SOLUTION} Reshaping [0,64] to [0,-1].", "empty", "no such axis"),
    ],
)
def test_a_reshapes_sizes_choose_its_cause(error, said, not_said):
    (diagnosis,) = diagnoses(f"[E] Error[4]: IShuffleLayer view: {error}")
    assert (said in diagnosis.cause, not_said in diagnosis.cause) == (True, False)


def test_a_calibration_that_had_no_cublas_is_not_blamed_on_its_data():
    (diagnosis,) = diagnoses(
        "[E] [TRT] Calibration failure occurred with no scaling factors detected.",
        "[E] [TRT] cuBLAS Error in initializeCommonContext: 3 (Could not initialize cublas,"
        " please check cuda installation.)",
    )
    assert diagnosis.pattern == "cudnn-or-cublas-init-failed"
