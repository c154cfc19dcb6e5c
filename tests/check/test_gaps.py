"""A profile runs at every size that it admits, or comes with the rule that sizes must follow."""

import model_cases as cases
import pytest
from model_cases import parse, profile

from trt_triage.advise.model.terms import gap_phrases, gaps_text
from trt_triage.check.profiles.gaps import find_gaps
from trt_triage.graph.index import Graph

STRIDED = """g (float[1,1,t] x) => (float[1,1,t] y) <float[1,1,3] w = {1,1,1}> {
    down = Conv<strides = [5]>(x, w)  up = ConvTranspose<strides = [5]>(down, w)
    y = Add(x, up) }"""


@pytest.mark.parametrize(
    ("model", "sizes", "rule"),
    [
        (STRIDED, "1x1x13 1x1x18 1x1x53", "axis 2 of x (t) must be 3 more than a multiple of 5"),
        (
            "g (float[h,w] x) => (float[h,w] y) { t = Transpose(x)  y = Add(x, t) }",
            "2x2 4x4 9x9",
            "axis 0 of x (h) and axis 1 of x (w) must be equal",
        ),
        (
            "g (float[h,w] x) => (float[?,?] y) <int64[2] s = {-1,6}> { y = Reshape(x, s) }",
            "2x3 6x6 9x8",
            "axis 0 of x (h) and axis 1 of x (w) must fit each other, which 2 and 4 do not",
        ),
    ],
)
def test_the_rule_is_found(model, sizes, rule):
    gaps = find_gaps(Graph(parse(model)), profile(sizes))
    assert (list(gap_phrases(gaps)), gaps.complete) == ([rule], True)


def test_a_model_with_no_rule_is_said_to_have_none_only_if_all_of_it_was_followed():
    plain, custom = (
        parse(f"g (float[n] x) => (float[n] y) {{ y = {op}(x) }}") for op in ("Relu", "local.Op")
    )
    assert "agree at every size" in gaps_text(find_gaps(Graph(plain), profile("1 2 4")))
    assert "could not all be checked" in gaps_text(find_gaps(Graph(custom), profile("1 2 4")))


def test_check_warns_of_a_rule_though_the_three_points_work(check):
    report = check(cases.skip_connection(), profile("1x3x32x32 1x3x48x48 2x3x96x96"))
    assert report.outcome == "succeeded"
    assert any("must be a multiple of 4" in note.detail for note in report.notes)
