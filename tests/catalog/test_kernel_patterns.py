"""What the patterns for kernels, memory and precision work out from a message."""

import onnx
import pytest

from trt_triage import triage

COMPILER = "Internal Error: MyelinCheckException: fusion.cpp:20: CHECK(0) failed."
EXHAUSTED = "[virtualMemoryBuffer.cpp::resizePhysical::9] Error Code 2: OutOfMemory (none)"


def diagnosis(*lines):
    return triage("\n".join(lines), confirm=False).diagnoses[0]


def region(names):
    return f"[E] Error[10]: Could not find any implementation for node {{ForeignNode[{names}]}}."


@pytest.mark.parametrize(
    ("names", "rewrite"),
    [("/a/Cast.../a/Or", "a + b > 0"), ("And_7...Cast_9", "a * b > 0"), ("node_not_2", "a == 0")],
)
def test_a_boolean_operator_in_a_region_gets_its_own_rewrite(names, rewrite):
    fix = diagnosis(COMPILER, region(names)).fixes[0]
    assert fix.remedy == "fold-constants"
    assert rewrite in fix.detail


@pytest.mark.parametrize(
    "lines",
    [
        [COMPILER, region("/norm/Floor.../Expand")],
        ["[I] Loaded 512 bytes of timing cache from a.cache", COMPILER, region("/a/Mul")],
    ],
)
def test_a_compiler_fault_with_no_clue_leads_with_the_upgrade(lines):
    assert diagnosis(*lines).fixes[0].remedy == "upgrade"


@pytest.mark.parametrize(
    ("shape", "fitting"),
    [("8,32768,32768", "1x32768x32768"), ("2,50000,50000", "2x32767x32767")],
)
def test_a_tensor_too_large_is_given_a_size_that_fits(shape, fitting):
    error = f"[E] Error[4]: y: tensor volume exceeds (2^31)-1, dimensions are [{shape}]"
    assert diagnosis(error).fixes[0].after == fitting


@pytest.mark.parametrize("shape", ["n,64,64", "4294967296", "1,3,40000,50000", "0,9,9"])
def test_no_size_is_made_up_where_none_follows_from_the_shape(shape):
    error = f"[E] Error[4]: y: tensor volume exceeds (2^31)-1, dimensions are [{shape}]"
    assert diagnosis(error).fixes[0].remedy == "lower-max-shape"


def test_a_build_that_exhausts_the_gpu_is_made_smaller_first():
    assert diagnosis(f"[TRT] [E] 2: {EXHAUSTED}").fixes[0].remedy == "lower-max-shape"


def test_paddles_int32_biases_are_cured_in_its_exporter():
    error = "p2o.DequantizeLinear.3: only activation types allowed as input to this layer."
    assert "--deploy_backend tensorrt" in diagnosis(f"[E] Error[3]: {error}").fixes[0].command


@pytest.mark.parametrize(
    ("sm", "command"),
    [("0x601", 'pip install "tensorrt==8.6.*"'), ("0xc00", 'pip install "tensorrt>=10.8,<11"')],
)
def test_an_unsupported_gpu_gets_a_release_that_has_it(sm, command):
    assert diagnosis(f"[TRT] [E] 1: Unsupported SM: {sm}").fixes[0].command == command


def test_a_bias_in_a_constant_node_is_stored_as_floats(tmp_path, monkeypatch):
    text = """<ir_version: 8, opset_import: ["" : 13]>
    biased (float[2] x) => (float[2] y) {
        stored = Constant <value = int32[2] {4, -2}> ()
        scale = Constant <value = float[2] {0.5, 0.25}> ()
        bias = DequantizeLinear <axis = 0> (stored, scale)
        y = Add(x, bias)
    }"""
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    error = "b_DequantizeLinear: only activation types allowed as input to this layer."
    exec(diagnosis(f"[E] Error[3]: {error}").fixes[0].code, {})
    graph = onnx.load("float_bias.onnx").graph
    assert "DequantizeLinear" not in [node.op_type for node in graph.node]
    assert onnx.numpy_helper.to_array(graph.initializer[0]).tolist() == [2, -0.5]


def test_the_spelling_of_8_2_gets_the_workspace_setting_of_8_2():
    skipped = "[TRT] [W] Skipping tactic 0 due to insuficient memory on requested size of 9000000"
    fix = diagnosis(skipped, region("/a/Mul").replace("[E] Error[10]", "[TRT] [E] 10")).fixes[0]
    assert fix.code == "config.max_workspace_size = 4096 << 20"
