"""The first fix for a parser's or trtexec's error fits the operator, the release and the user."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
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
        (trtexec(100300), "BitwiseAnd", "a.bool() & b.bool()"),
        (trtexec(100300), "ConcatFromSequence", "torch.onnx.export(model, "),
        (trtexec(100300), "GridSample3D", "cmake --build"),
        (trtexec(8601), "GridSample3D", "=./libgrid_sample_3d_plugin.so"),
        (trtexec(8401), "PPScatterPlugin", "one CUDA-PointPillars revision"),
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


NO_OUTPUT = "[TensorRT] ERROR: Network must have at least one output\n"
INVALID = "[TensorRT] ERROR: Network validation failed.\n"
PARSING = "[TensorRT] VERBOSE: ModelImporter.cpp:103: Parsing node: {0}_4 [{0}]\n"
IMPLICIT = "Assertion failed: !_importer_ctx.network()->hasImplicitBatchDimension()"
PADS = (
    "[V] [TRT] pad [Pad] inputs: [image -> ({})], [amounts -> (8)],\n"
    "In function importPad:\n[8] Assertion failed: inputs.at(1).is_weights()"
)
UNNAMED = "ERROR: Output name is not unique: \n"


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (NO_OUTPUT + INVALID, "EXPLICIT_BATCH"),
        (PARSING.format("Conv") + PARSING.format("Pad") + NO_OUTPUT + INVALID, "--fold-constants"),
        (PARSING.format("Pad") + PARSING.format("Conv") + NO_OUTPUT + INVALID, "Stop when parsing"),
        (f"ERROR: ModelImporter.cpp:9 In function importModel:\n[4] {IMPLICIT}", "createNetworkV2"),
        (f"In node -1 (importModel): INVALID_VALUE: {IMPLICIT}", "builder.create_network"),
        (PADS.format("1, 3, -1, -1"), "Move to TensorRT 8.2"),
        (PADS.format("-1, 3, 8, 8"), "--fold-constants"),
        (UNNAMED, "optimum-cli"),
        (TF2ONNX + UNNAMED, "name the unused outputs"),
    ],
)
def test_the_first_fix_follows_what_else_the_log_shows(log, said):
    _, fix = first(log)
    assert said in "\n".join([fix.summary, *fix.paste])


def test_the_comparison_script_computes_what_a_cast_to_bool_does(tmp_path, monkeypatch):
    _, fix = first("[E] [TRT] Cast output type does not support bool.")
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 13]> g (int32[3] x) => (bool[3] y, bool[3] z)'
        " { y = Cast <to = 9> (x) n = Neg(x) z = Cast <to = 9> (n) }"
    )
    monkeypatch.chdir(tmp_path)
    onnx.save(model, "model.onnx")
    exec(fix.code, {})
    compared = onnx.load("compared.onnx")
    onnx.checker.check_model(compared, full_check=True)
    assert [node.op_type for node in compared.graph.node].count("Greater") == 2
    results = ReferenceEvaluator(compared).run(None, {"x": np.array([-2, 0, 3], np.int32)})
    assert [result.tolist() for result in results] == [[True, False, True]] * 2
