"""The first fix for a parser's or trtexec's error fits the operator, the release and the user."""

import pytest
from support import diagnose

NOT_FOUND = (
    "In node 4 with name: n and operator: {} (checkFallbackPluginImporter): INVALID_NODE:"
    ' creator && "Plugin not found, are the plugin name, version, and namespace correct?"'
)
BANNER = "&&&& RUNNING TensorRT.trtexec [TensorRT v{}] # trtexec {}\n"
SCRIPT = "[01/02/2024-10:00:00] [TRT] [I] Loaded.\n"
TF2ONNX = "Producer name:    tf2onnx\n"
MMDEPLOY = "2023-01-09 10:00:00,000 - mmdeploy - INFO - Start pipeline\n"


def trtexec(release, flags="--onnx=net.onnx"):
    return BANNER.format(release, flags)


def first(log, **options):
    diagnosis = diagnose(log, **options).diagnoses[0]
    return diagnosis, diagnosis.fixes[0]


@pytest.mark.parametrize(
    ("context", "op", "pasted"),
    [
        (trtexec(8401), "GridSample", "tensorrt>=8.5"),
        (trtexec(8503), "LayerNormalization", "opset_version=16"),
        (trtexec(8503) + TF2ONNX, "LayerNormalization", "tensorrt>=8.6"),
        (trtexec(100300), "Col2Im", "trt-triage fix net.onnx"),
        (trtexec(100300), "SplitToSequence", "trt-triage fix net.onnx"),
        (trtexec(100300), "SequenceEmpty", "torch.onnx.export(model, "),
        (trtexec(100300), "ATen", "opset_version=17"),
        (trtexec(100300), "MatMulInteger", "--onnx=original.onnx"),
        (trtexec(100300), "FusedConv", "--onnx=original.onnx"),
        (trtexec(100300), "Inverse", "extract_model"),
        (trtexec(100300) + TF2ONNX, "DenseBincount", "tf2onnx.convert"),
        (trtexec(100300), "TRTBatchedNMS", "=./libmmdeploy_tensorrt_ops.so"),
        (MMDEPLOY, "TRTBatchedNMS", "-DMMDEPLOY_TARGET_BACKENDS=trt"),
        (SCRIPT, "EfficientNMS_TRT", "init_libnvinfer_plugins"),
        (trtexec(8201), "ROIAlign_TRT", "tensorrt>=8.5"),
        (trtexec(110000), "BatchedNMS_TRT", "tensorrt<11"),
        (trtexec(100300, "--onnx=n.onnx --plugins=a.so"), "Warp", "n.onnx --dynamicPlugins=a.so"),
        (trtexec(8601, "--onnx=n.onnx --plugins=a.so"), "Warp", "REGISTER_TENSORRT_PLUGIN"),
        (trtexec(100300), "Loop", "trt-triage check net.onnx"),
    ],
)
def test_an_unknown_operator_gets_the_fix_for_its_kind(context, op, pasted):
    diagnosis, fix = first(context + NOT_FOUND.format(op))
    assert diagnosis.pattern == "unsupported-operator"
    assert pasted in "\n".join(fix.paste)


@pytest.mark.parametrize(
    ("given", "error", "corrected"),
    [
        ("net.plan --trt", "Model missing or format not recognized", "--loadEngine=net.plan"),
        ("--onnx net.onnx", "Model missing or format not recognized", "--onnx=net.onnx"),
        (
            "--onnx=a.onnx --saveEngine a.plan",
            "Unknown option: a.plan",
            "--onnx=a.onnx --saveEngine=a.plan",
        ),
        (
            "--onnx=a.onnx --shapes=x:1, y:1",
            "Unknown option: y:1",
            "--onnx=a.onnx --shapes=x:1,y:1",
        ),
        ("--onnx=a.onnx --preview=+old", "Unknown preview feature: old", "--onnx=a.onnx"),
    ],
)
def test_a_mistyped_command_comes_back_corrected(given, error, corrected):
    _, fix = first(f"{trtexec(8601, given)}[E] {error}")
    assert fix.command == f"trtexec {corrected}"


@pytest.mark.parametrize(
    "context", ["", trtexec(110100, "--onnx=a.onnx --inputIOFormats=fp16:chw")]
)
def test_a_refused_format_is_not_offered_again(context):
    _, fix = first(f"{context}[E] Invalid TensorFormat fp16:chw")
    assert "--inputIOFormats=chw" in fix.command
    assert "fp16:chw" not in fix.command
