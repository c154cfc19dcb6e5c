"""`fix` for a release that has what the engine at hand lacks."""

import pytest
from fix.rewrite_cases import parse

from trt_triage.report import Grade

MASKED = """g (float[n, 4] x) => (int64[2, ?] y) <float[4] w = {1, 2, 3, 4}>
    { normal = LayerNormalization (x, w)  y = NonZero (normal) }"""


def test_the_model_is_written_though_only_the_release_can_build_all_of_it(fix):
    result = fix(parse(MASKED), version="8.5")
    assert (result.outcome, [s.rewrite for s in result.rewrites]) == (
        "fixed",
        ["expand-normalization"],
    )
    assert result.built.endswith("left out: 1 NonZero.")
    assert result.command.startswith(f"trtexec --onnx={result.output} ")


def test_what_only_the_engine_lacks_needs_no_repair(fix):
    assert fix(parse(MASKED), version="10.3").outcome == "unneeded"
    assert fix(parse(MASKED)).outcome == "not-fixed"


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("t = LayerNormalization (x, w)  y = local.EfficientNMS_TRT (t)", "fixed"),
        ("t = local.EfficientNMS_TRT (x)  y = LayerNormalization (t, w)", "unchecked"),
    ],
)
def test_a_model_with_a_plugin_is_compared_up_to_it(fix, body, outcome):
    head = "g (float[n, 4] x) => (float[n, 4] y) <float[4] w = {1, 2, 3, 4}, float[n, 4] t>"
    model = parse(f"{head} {{ r = Relu (x)  {body.replace('(x', '(r')} }}")
    result = fix(model, version="8.5")
    assert result.outcome == outcome
    assert all(comparison.elements for comparison in result.comparisons)
    assert any("up to the plugins' inputs" in note for note in result.notes)


BRAIN = """g (bfloat16[n, 4] x) => (bfloat16[n, 4] y) <bfloat16[4] w = {16256, 16384, 16448, 16512}>
    { y = RMSNormalization (x, w) }"""


def test_a_model_in_bfloat16_is_compared_in_float32(fix):
    result = fix(parse(BRAIN, 23), version="10.3")
    assert (result.outcome, result.interface) == ("fixed", [])
    assert any("compared in float32" in note for note in result.notes)


def test_bfloat16_goes_for_a_release_without_it_but_only_on_request(fix):
    model = parse(BRAIN.replace("RMSNormalization", "Mul"))
    assert fix(model, version="8.6").outcome == "needs-consent"
    result = fix(model, version="8.6", allow=[Grade.INTERFACE])
    assert result.interface == ["input x is float, not bfloat16", "output y is float, not bfloat16"]


def test_attention_keeps_the_zeros_of_a_row_that_is_all_masked(fix):
    text = """g (float[1, 1, 2, 2] q) => (float[1, 1, 2, 2] y) <bool[2, 2] mask = {0, 0, 1, 0}>
        { y = Attention (q, q, q, mask) }"""
    result = fix(parse(text, 23), version="10.3")
    assert result.outcome == "fixed"
    assert all(comparison.elements == 4 for comparison in result.comparisons)
