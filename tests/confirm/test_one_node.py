"""Models of one node: valid ONNX, made from the log, and honest about what they show."""

import onnx
import pytest

from trt_triage.catalog import default_catalog
from trt_triage.confirm.models import SynthesisError, model_bytes
from trt_triage.confirm.one_node import OneNode
from trt_triage.engines import embedded_engine
from trt_triage.log import ParserReport
from trt_triage.pipeline import Triager
from trt_triage.report import Reproduction

NOT_FOUND = 'creator && "Plugin not found, are the plugin name, version, and namespace correct?"'
BANNER_85 = "&&&& RUNNING TensorRT.trtexec [TensorRT v8503] # trtexec --onnx=model.onnx\n"


def model_of(op, node=None, logged_opset=None, logged=None, **arguments):
    text = OneNode(ParserReport(0, 0, op=op, **logged or {}), node, logged_opset)(op, **arguments)
    return onnx.load_from_string(model_bytes(Reproduction(model=text)))


def shape_of(value):
    return [dim.dim_value for dim in value.type.tensor_type.shape.dim]


@pytest.fixture(scope="module")
def first_diagnosis():
    with embedded_engine() as engine:
        triager = Triager(default_catalog())
        triager.engine = lambda *_: engine
        yield lambda log: triager.finish(triager.diagnose(log)).diagnoses[0]


def unsupported(op):
    return (
        f"[I] [TRT] No importer registered for op: {op}. Attempting to import as plugin.\n"
        f"In function importFallbackPluginImporter:\n[8] Assertion failed: {NOT_FOUND}\n"
    )


def test_every_operator_gets_a_model_of_just_that_node():
    for op in {schema.name for schema in onnx.defs.get_all_schemas()}:
        assert [node.op_type for node in model_of(op).graph.node] == [op]


@pytest.mark.parametrize("op", ["Col2Im", "Det", "QLinearConv", "MaxUnpool", "LSTM", "Binarizer"])
def test_onnx_accepts_the_model(op):
    model = model_of(op)
    onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)


def test_the_node_has_the_logs_name_opset_and_attributes():
    logged = {"attributes": {"kernel_shape": [2, 2, 2], "made_up": 1}}
    model = model_of("MaxPool", "/stem/pool", 17, logged)
    (node,) = model.graph.node
    assert (node.name, model.opset_import[0].version) == ("/stem/pool", 17)
    assert [(a.name, list(a.ints)) for a in node.attribute] == [("kernel_shape", [2, 2, 2])]
    assert len(shape_of(model.graph.input[0])) == 5


@pytest.mark.parametrize(("dims", "used"), [([2, 7], [2, 7]), ([10**9, 10**9], [4, 4, 4, 4])])
def test_a_verbose_logs_shapes_are_used_up_to_a_bound(dims, used):
    model = model_of("Relu", logged={"input_types": [("HALF", dims)]})
    assert shape_of(model.graph.input[0]) == used


def test_the_opset_rises_until_the_input_exists():
    assert model_of("ReduceMean", variable=["axes"]).opset_import[0].version == 18


def test_text_from_a_log_stays_text():
    logged = {"attributes": {"mode": 'x"> (data) z = Relu <a = "'}}
    assert len(model_of("Pad", 'n"] z = Relu(data) ["', logged=logged).graph.node) == 1
    with pytest.raises(SynthesisError):
        model_of("Relu(x) z = Relu")


def test_an_operator_that_is_now_supported_names_the_release(first_diagnosis):
    diagnosis = first_diagnosis(BANNER_85 + unsupported("LayerNormalization"))
    assert diagnosis.confirmation.status == "not-reproduced"
    assert "8.6" in diagnosis.title
    assert [fix.upgrade for fix in diagnosis.fixes if fix.upgrade] == ["8.6"]


@pytest.mark.parametrize("op", ["NonZero", "DeformConv", "EfficientNMS_TRT"])
def test_a_limit_of_rtx_is_no_evidence_about_tensorrt(first_diagnosis, op):
    confirmation = first_diagnosis(unsupported(op)).confirmation
    assert confirmation.status == "inconclusive"
    assert "RTX itself lacks" in confirmation.detail


def test_a_node_in_a_subgraph_is_not_mistaken_for_the_outer_one(first_diagnosis):
    diagnosis = first_diagnosis(
        "[I] [TRT] No checker registered for op: Warp3D. Attempting to check as plugin.\n"
        '[E] [TRT] ModelImporter.cpp:140: While parsing node number 0 [Conv -> "y"]:\n'
        "[E] [TRT] ERROR: onnxOpCheckers.cpp:998 In function checkFallbackPluginImporter:\n"
        f"[6] {NOT_FOUND}\n"
    )
    assert (diagnosis.op, diagnosis.confirmation.status) == ("Warp3D", "reproduced")


@pytest.mark.parametrize(
    ("words", "status"),
    [("batch_axis and time_axis cannot be the same", "reproduced"), ("other", "no-reproducer")],
)
def test_an_unknown_error_is_reproduced_only_by_the_same_words(first_diagnosis, words, status):
    diagnosis = first_diagnosis(
        '[E] [TRT] ModelImporter.cpp:140: While parsing node number 0 [ReverseSequence -> "y"]:\n'
        '[E] [TRT] --- Begin node ---\nattribute {\n  name: "batch_axis"\n  i: 0\n}\n'
        "[E] [TRT] --- End node ---\n"
        "[E] [TRT] ModelImporter.cpp:151: ERROR: a.cpp:1 In function checkReverseSequence:\n"
        f'[8] (batchAxis != sequenceAxis) && "{words}"\n'
    )
    assert (diagnosis.pattern, diagnosis.confirmation.status) == (None, status)
    assert words in diagnosis.evidence[0].text
