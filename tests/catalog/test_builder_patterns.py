"""What the builder patterns work out from the lines around an error."""

import pytest

from trt_triage import triage

REGION = "{ForeignNode[/attn/Transpose.../attn/MatMul]}"
CONV = "/stem/Conv + PWN(/stem/Mul)"
SKIPPED = "[W] [TRT] Skipping tactic 0 due to insufficient memory on requested size of 6442450944"
DEVICE = "[W] [TRT] Tactic Device request: 6144MB Available: 425MB. Device memory is insufficient"
COMPILER = "Internal Error: MyelinCheckException: fusion.cpp:20: CHECK(0) failed."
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


@pytest.mark.parametrize(
    ("sm", "command"),
    [("0x601", 'pip install "tensorrt==8.6.*"'), ("0xc00", 'pip install "tensorrt>=10.8,<11"')],
)
def test_an_unsupported_gpu_gets_a_release_that_has_it(sm, command):
    assert diagnoses(f"[E] [TRT] 1: Unsupported SM: {sm}")[0].fixes[0].command == command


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
