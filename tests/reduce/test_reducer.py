import model_cases as cases
import numpy as np
import onnx
import pytest
from model_cases import parse, profile
from onnx import helper, numpy_helper

from trt_triage.catalog import open_catalog
from trt_triage.engines import Job, embedded_engine
from trt_triage.graph import weights
from trt_triage.graph.protos import declared_dims
from trt_triage.shapes import profile_from_flags


def log_of(result):
    """What the reproducer gives on an engine of its own, with only the flags that it carries."""
    flags = dict(flag.lstrip("-").split("=") for flag in result.trtexec_args)
    model = onnx.load(result.output)
    onnx.checker.check_model(model, full_check=True)
    with embedded_engine() as engine:
        return engine.run(Job(model.SerializeToString(), profile_from_flags(flags))).log


@pytest.mark.parametrize("external", [False, True])
def test_a_failure_that_names_no_node(reduce, external):
    model = cases.wildcard_channels()
    size = model.ByteSize()
    result = reduce(model, cases.IMAGES, save_as_external_data=external)
    assert "cannot be dynamic" in log_of(result)
    assert result.operators.count("Conv") == 1
    assert "Relu" not in result.operators
    assert result.size < 40_000 < size / 5


def test_a_failure_that_no_pattern_knows(reduce, monkeypatch):
    catalog = open_catalog()
    monkeypatch.setattr(catalog, "triggers", dict.fromkeys(catalog.triggers, ()))
    result = reduce(cases.uint8_image(), catalog=catalog)
    assert (result.pattern, result.operators) == (None, ["Transpose"])
    assert "UInt8" in log_of(result)


@pytest.mark.parametrize(("opt", "words"), [("1x3x8x8", "kOPT"), ("1x3x32x32", "kMIN")])
def test_the_profile_is_carried_to_the_cut(reduce, opt, words):
    result = reduce(cases.crop(), profile(f"1x3x8x8 {opt} 2x3x64x64"))
    assert result.operators == ["Pad"]
    assert result.trtexec_args[0::2] == ["--minShapes=r:1x8x4x4", "--maxShapes=r:2x8x32x32"]
    assert words in log_of(result)
    dims = declared_dims(onnx.load(result.output).graph.input[0])
    assert [isinstance(dim, str) for dim in dims] == [True, False, True, True]


@pytest.mark.parametrize("kind", cases.NESTED)
def test_a_node_is_lifted_out_of_its_subgraph_or_function(reduce, kind):
    result = reduce(parse(cases.NESTED[kind]))
    assert result.operators == ["Det"]
    assert "checkDet" in log_of(result)


def test_a_static_reproducer_comes_with_no_shape_flags(reduce):
    result = reduce(cases.part_static(), cases.PART_STATIC)
    assert (result.operators, result.trtexec_args) == (["Det"], [])


def secretive():
    model = parse(
        "g (float[4] x) => (float[4] y) { y = local.Secret(x, large, medium, tiny) }",
        large=(64, 64),
        medium=(20,),
        tiny=(3,),
    )
    node = model.graph.node[0]
    node.attribute.append(helper.make_attribute("table", [7.25] * 20, doc_string="PRIVATE"))
    for part in (model, model.graph, node, *model.graph.input, *model.graph.initializer):
        part.doc_string = "PRIVATE"
        part.metadata_props.add(key="PRIVATE", value="PRIVATE")
    return model


def test_nothing_private_is_left(reduce):
    model = secretive()
    numbers = [numpy_helper.to_array(tensor).ravel()[0] for tensor in model.graph.initializer]
    result = reduce(model)
    data = onnx.load(result.output).SerializeToString()
    assert b"PRIVATE" not in data
    assert not any(np.float32(number).tobytes() in data for number in (*numbers, 7.25))
    assert (result.has_weights, result.kept_constants) == (False, 0)


def test_weights_are_kept_on_request(reduce):
    model = secretive()
    result = reduce(model, keep_weights=True)
    data = onnx.load(result.output).SerializeToString()
    assert model.graph.initializer[0].raw_data in data
    assert b"PRIVATE" not in data


def test_a_constant_that_shapes_hang_on_is_kept_and_counted(reduce):
    model = parse("""g (float[1,3,8,8] x) => (float[a,b,c,d] y) <float[4] scales = {1,1,0.5,0.5}>
        { r = Relu(x)  y = Resize<mode = "linear", antialias = 1>(r, , scales) }""")
    result = reduce(model)
    assert (result.operators, result.kept_constants) == (["Resize"], 1)


def test_a_model_that_builds_gives_no_file(reduce, tmp_path):
    result = reduce(cases.crop(), profile("1x3x32x32 1x3x32x32 1x3x32x32"))
    assert result.output is None
    assert not (tmp_path / "small.onnx").exists()


def test_a_corrupt_shape_is_not_filled_to_its_size():
    tensor = numpy_helper.from_array(np.ones(16, np.float32))
    tensor.dims[0] = 1 << 40
    assert weights.byte_size(tensor) == 64


def test_shape_arithmetic_gives_way_to_one_node(reduce):
    model = parse("""g (float[n,3,h,w] x) => (float[a,b,c,d] y) <int64[4] by = {1,1,2,2}> {
        s = Shape(x)  half = Div(s, by)  sizes = Max(half, by)
        y = Resize<mode = "linear", antialias = 1>(x, , , sizes) }""")
    result = reduce(model, cases.IMAGES)
    assert result.operators == ["Shape", "Resize"]
    assert "sizes_like:4x3x32x32" in result.trtexec_args[2]
    assert "ntialias" in log_of(result)


def test_the_marks_are_on_the_node_that_fails_and_on_its_culprit(reduce):
    marks = {
        n.role: n.name
        for n in reduce(cases.wildcard_channels(), cases.IMAGES).in_model.neighbourhood
    }
    assert (marks["failing"], marks["culprit"]) == ("/block/c/Conv", "/block/v/Reshape")
