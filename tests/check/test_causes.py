"""One cause, once, with the repair that `fix` has for it."""

import model_cases as cases
import onnx
import pytest
from model_cases import parse, profile


def converted():
    """As a converter leaves it: the record says half, and the Cast still says float."""
    return parse("""g (float16[2,2] x) => (float16[2,2] y) <float16 k = {15360}, float16[2,2] c>
        { c = Cast<to = 1>(x)  a = Add(c, k)  m = Mul(c, x)  y = Div(a, m) }""")


def test_stale_casts_are_one_cause(check):
    (diagnosis,) = check(converted()).diagnoses
    assert diagnosis.title == "An FP16 conversion left 1 Cast to float32"
    assert diagnosis.in_model.rewrites == ["match-types"]
    assert not any(fix.after for fix in diagnosis.fixes)


@pytest.mark.parametrize(
    ("version", "flags", "outcome"),
    [("10.3", "", "succeeded"), ("10.3", "--stronglyTyped", "failed"), ("11", "", "failed")],
)
def test_mixed_floats_block_only_a_strongly_typed_build(check, version, flags, outcome):
    report = check(converted(), version=version, flags=flags)
    assert report.outcome == outcome
    assert any("left 1 Cast" in each.title for each in (*report.diagnoses, *report.notes))


def test_fused_operators_are_one_cause(check):
    model = parse(
        """g (float[1,2,4] x) => (float[1,2,4] y)
        { a = com.microsoft.BiasGelu(x, b)  y = com.microsoft.FastGelu(a) }""",
        b=(4,),
    )
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    (diagnosis,) = check(model, version="10.3").diagnoses
    assert "ONNX Runtime's optimizer" in diagnosis.title
    assert "1 BiasGelu, 1 FastGelu" in diagnosis.cause


def test_a_new_opset_is_one_cause_with_one_opset_and_one_upgrade(check):
    model = parse(
        """g (float[2,4] x) => (float[2,4] y, int64[1] s)
        { n = LayerNormalization(x, w)  y = Gelu(n)  s = Shape<start = 1>(x) }""",
        w=(4,),
    )
    model.opset_import[0].version = 20
    report = check(model, version="8.5")
    (diagnosis,) = report.diagnoses
    repair, export, upgrade = diagnosis.fixes
    assert repair.command.endswith(" -o fixed.onnx --trt-version 8.5")
    assert (export.summary.count("opset 16"), upgrade.upgrade) == (1, "10.0")
    assert not any("opset" in note.title for note in report.notes)


def test_no_repair_is_offered_where_no_rewrite_applies(check):
    for diagnosis in check(cases.many_blockers()).diagnoses:
        assert bool(diagnosis.in_model.rewrites) == (diagnosis.op == "TopK")
        if diagnosis.op == "TopK":
            assert diagnosis.fixes[0].command.endswith("--allow lossy")
            assert "other blockers" in diagnosis.fixes[0].detail


@pytest.mark.parametrize("version", ["8.2", "8.4.1"])
def test_check_knows_the_idioms_that_fix_does(check, version):
    model = parse("g (float[2,4] x) => (float[8] y) <int64[1] s = {8}> { y = Reshape(x, s) }")
    (diagnosis,) = check(model, version=version).diagnoses
    assert diagnosis.in_model.rewrites == ["state-allowzero"]


def test_a_log_that_nobody_saw_has_no_line_numbers(check):
    (diagnosis,) = check(cases.uint8_image()).diagnoses
    assert [line.place for line in diagnosis.evidence] == ["build log"]


@pytest.mark.parametrize("given", [{}, profile("1x4 2x4 4x4")])
def test_a_suggested_profile_covers_every_input(check, given):
    model = parse("""g (float[n,s] x, float[m,t] past) => (float[n,s] y, float[m,t] z)
        { y = Relu(x)  z = Relu(past) }""")
    (fix,) = (fix for note in check(model, given).notes for fix in note.fixes)
    assert fix.verified
    assert fix.flags.count("x:") == fix.flags.count("past:") == 3


def test_a_quantizers_nodes_are_one_cause(check):
    model = parse("""g (float[1,4] x) => (float[1,4] y) <float s = {0.1}, int8 z = {3}>
        { q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, s, z) }""")
    model.producer_name = "onnx.quantize"
    (diagnosis,) = check(model).diagnoses
    assert diagnosis.title.startswith("ONNX Runtime's quantizer")
    assert diagnosis.in_model.rewrites == ["symmetric-int8"]


def test_a_type_that_the_release_lacks_is_one_cause(check):
    model = parse("""g (bfloat16[2] a, bfloat16[2] b) => (bfloat16[2] y) <bfloat16 k = {16256}>
        { s = Add(a, b)  y = Mul(s, k) }""")
    (diagnosis,) = check(model, version="8.6").diagnoses
    assert diagnosis.in_model.rewrites == ["bfloat16-as-float"]
    assert "model.float()" in diagnosis.fixes[1].after


def test_two_limits_at_one_node_are_one_cause(check):
    model = parse("g (int32[8] x, int64[1] k) => (int64[n] i) { v, i = TopK(x, k) }")
    (diagnosis,) = check(model, profile("2 2 2", "k"), "8.5").diagnoses
    assert "must be an initializer" in diagnosis.cause
    assert "integer input" in diagnosis.cause


def test_a_rewrite_that_waits_on_another_is_offered(check):
    model = parse("""g (float[2,4] x) => (float[2,1] y) <int64[1] axes = {1}>
        { g = Gelu(x)  y = ReduceMax(g, axes) }""")
    model.opset_import[0].version = 20
    (diagnosis,) = check(model, version="8.5").diagnoses
    assert diagnosis.in_model.rewrites == ["expand-function", "reduce-axes-as-attribute"]
