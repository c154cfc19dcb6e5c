"""Sizes that an export froze: `check` names the constant, and `fix` frees a batch."""

import model_cases as cases
import numpy as np
import onnxruntime
import pytest
from model_cases import parse, profile

from trt_triage.advise.model.fix import fix_report
from trt_triage.catalog import default_catalog
from trt_triage.engines.session import open_session
from trt_triage.fix.fixer import fix_model
from trt_triage.shapes import profile_flags


@pytest.fixture
def fix(rtx, save, tmp_path):
    def fix(model):
        with open_session(save(model), cases.BATCHES, rtx, default_catalog) as session:
            return fix_report(fix_model(session, tmp_path / "fixed.onnx"))

    return fix


@pytest.mark.parametrize(
    ("target", "culprit", "after"),
    [
        ("2,12", None, "x = x.view(x.shape[0], 12)"),
        ("2,-1", "/block/v/Reshape", "x = x.view(x.shape[0], -1)"),
    ],
)
def test_the_view_is_named_and_the_fix_has_its_numbers(check, target, culprit, after):
    report = check(cases.frozen_view(target), cases.BATCHES)
    (found,) = [*report.diagnoses, *(note for note in report.notes if note.fixes)]
    assert found.title == "A constant fixes a size: axis 0 of x (n) must be 2"
    assert [fix.after for fix in found.fixes if not fix.remedy] == [after, ""]
    assert all(d.in_model.culprit == culprit for d in report.diagnoses)


def test_a_size_that_the_view_computes_is_not_shown_as_a_number(check):
    model = parse("""g (float[t,n,4] x) => (float[a,b,c] y)
        <int64[1] ten = {10}, int64[1] two = {2}>
        { n = Shape<start = 1, end = 2>(x)  heads = Mul(n, two)
          s = Concat<axis = 0>(ten, heads, two)  y = Reshape(x, s) }""")
    (diagnosis,) = check(model, profile("4x1x4 16x2x4 32x4x4")).diagnoses
    assert diagnosis.fixes[1].after == "x = x.view(x.shape[0], size1, 2)"


def test_a_table_of_one_size_is_named_and_opt_becomes_that_size(check):
    model = parse(
        """g (float[n,1,t] x) => (float[a,b,c] y)
        { c = Conv<strides = [16]>(x, w0)  y = Add(c, positions) }""",
        w0=(4, 1, 16),
        positions=(4, 14),
    )
    (diagnosis,) = check(model, profile("1x1x224 1x1x384 1x1x512")).diagnoses
    assert "positions is a constant of 4x14" in diagnosis.cause
    assert diagnosis.in_model.trtexec_args[1] == "--optShapes=x:1x1x224"


@pytest.mark.parametrize("target", ["2,12", "2,-1"])
def test_fix_keeps_the_batches_that_were_asked_for(fix, target):
    model = cases.frozen_view(target)
    result = fix(model)
    assert (result.outcome, [step.rewrite for step in result.rewrites]) == ("fixed", ["free-batch"])
    assert result.trtexec_args == profile_flags(cases.BATCHES)
    assert result.rewrites[0].before == f"x = x.view({target.replace(',', ', ')})"
    x = np.random.default_rng(0).standard_normal((5, 3, 4), dtype=np.float32)
    (old,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x[3:]})
    (new,) = onnxruntime.InferenceSession(result.output).run(None, {"x": x})
    np.testing.assert_allclose(new[3:], old, atol=1e-5)


def test_a_model_that_mixes_its_samples_keeps_its_batch(fix):
    result = fix(cases.frozen_view("2,12", last="Softmax<axis = 0>"))
    assert (result.outcome, result.output) == ("shapes", None)
    assert [rejection.rewrite for rejection in result.rejected] == ["free-batch"]
    assert result.trtexec_args[2] == "--maxShapes=x:2x3x4"
    assert "is fine" not in result.shape_change
