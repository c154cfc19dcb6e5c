"""The first fix for a parser's or trtexec's error fits the operator, the release and the user."""

import onnx
import pytest
from support import diagnose

from trt_triage import triage
from trt_triage.catalog import default_catalog
from trt_triage.confirm.models import model_bytes
from trt_triage.engines import Job, embedded_engine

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
    ("context", "op", "said"),
    [
        (trtexec(8401), "GridSample", "Move to TensorRT 8.5"),
        (trtexec(8503), "LayerNormalization", "opset_version=16"),
        (trtexec(8503) + TF2ONNX, "LayerNormalization", "Move to TensorRT 8.6"),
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
        (trtexec(8201), "ROIAlign_TRT", "Move to TensorRT 8.5"),
        (trtexec(110000), "BatchedNMS_TRT", "tensorrt<11"),
        (trtexec(100300, "--onnx=n.onnx --plugins=a.so"), "Warp", "n.onnx --dynamicPlugins=a.so"),
        (trtexec(8601, "--onnx=n.onnx --plugins=a.so"), "Warp", "REGISTER_TENSORRT_PLUGIN"),
        (trtexec(100300), "Loop", "trt-triage check net.onnx"),
    ],
)
def test_an_unknown_operator_gets_the_fix_for_its_kind(context, op, said):
    diagnosis, fix = first(context + NOT_FOUND.format(op))
    assert diagnosis.pattern == "unsupported-operator"
    assert said in "\n".join([fix.summary, *fix.paste])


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


@pytest.mark.parametrize(
    "id", ["mixed-int32-int64", "mixed-operand-types", "condition-not-bool", "indices-not-integer"]
)
def test_the_cast_script_repairs_the_reproducer(id, tmp_path, monkeypatch):
    [diagnosis] = triage(default_catalog().pattern(id).examples[0]).diagnoses
    assert diagnosis.confirmation.status == "reproduced"
    [script] = [fix.code for fix in diagnosis.fixes if fix.remedy == "cast-inputs"]
    model = onnx.load_from_string(model_bytes(diagnosis.confirmation.reproducer))
    model.graph.node[-1].name = diagnosis.node
    monkeypatch.chdir(tmp_path)
    onnx.save(model, "model.onnx")
    exec(script, {})
    with embedded_engine() as engine:
        assert engine.run(Job((tmp_path / "fixed.onnx").read_bytes())).status == "ok"
