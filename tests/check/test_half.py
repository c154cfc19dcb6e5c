"""The FP16 check blames what spoils an output, and nothing else."""

import re
import shlex

import numpy as np
import onnx
import pytest
from fix.rewrite_cases import parse

from trt_triage.advise.model.check import check_report
from trt_triage.advise.model.fix import fix_report
from trt_triage.catalog import default_catalog
from trt_triage.engines.command import BuildCommand
from trt_triage.engines.session import open_session
from trt_triage.errors import InputError
from trt_triage.fix.checking import check_and_offer
from trt_triage.fix.fixer import fix_model
from trt_triage.report import Grade

RMS_NORM = """g (float[2, 8] x) => (float[2, 8] y) <float gain = {{{}}}> {{
    big = Mul (x, gain)  ["/norm.0/Mul"] square = Mul (big, big)
    [mean] m = ReduceMean <axes = [-1]> (square)  [root] r = Sqrt (m)  y = Div (big, r) }}"""
LOG = """g (float[2, 8] x) => (float[2, 8] y) <float floor = {{{}}}>
    {{ a = Abs (x)  [clamp] c = Max (a, floor)  [log] l = Log (c)  y = Neg (l) }}"""
MASKED = """g (float[4, 4] x, int64[4, 1] mask) => (float[4, 4] y) <float lowest = {-3.4e38}> {
    kept = Cast <to = 1> (mask)  filler = Mul (kept, lowest)  s = Add (x, filler)
    y = Softmax (s) }"""
SIGMOID = """g (float[2, 8] x) => (float[2, 8] y) <float k = {20}, float one = {1}>
    { t = Mul (x, k)  e = Exp (t)  d = Add (e, one)  y = Div (one, d) }"""
SQUARE = """g (float[2, 8] x) => (float[2, 8] y) <float k = {1000}>
    { t = Mul (x, k)  y = Mul (t, t) }"""


def in_half(text):
    model = parse(text)
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    for tensor in model.graph.initializer:
        array = onnx.numpy_helper.to_array(tensor).astype(np.float16)
        tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))
    return model


@pytest.fixture
def session(rtx, tmp_path):
    def opened(model, *flags):
        onnx.save(model, path := tmp_path / "model.onnx")
        return open_session(path, {}, rtx, default_catalog, command=BuildCommand(flags))

    return opened


@pytest.fixture
def check(session):
    def run(model, *flags, version=None):
        with session(model, *flags) as opened:
            return check_report(check_and_offer(opened, version))

    return run


def test_an_overflow_is_blamed_where_it_starts_though_it_gives_no_nan(check):
    report = check(parse(RMS_NORM.format(1000)), "--fp16", version="10.3")
    (found,) = report.diagnoses
    assert (report.outcome, found.node, found.in_model.kind) == ("failed", "/norm.0/Mul", "fp16")
    assert found.in_model.origin.module == "norm.0" and "is off by 100%" in found.cause
    layers = "/norm.0/Mul:fp32,mean:fp32,root:fp32"
    assert shlex.split(found.fixes[0].command)[2:] == [
        "--fp16",
        "--precisionConstraints=obey",
        f"--layerPrecisions={layers}",
        f"--layerOutputTypes={layers}",
    ]


def test_on_11_the_cure_is_autocast_with_exactly_those_nodes_excluded(check):
    found = check(parse(RMS_NORM.format(1000)), "--fp16", version="11.0").diagnoses[0]
    convert, build = map(shlex.split, found.fixes[0].command.splitlines())
    patterns = convert[convert.index("--nodes_to_exclude") + 1 :]
    names = ["/norm.0/Mul", "/norm_0/Mul", "/norm.0/Mul_1", "mean", "root"]
    matched = [name for name in names if any(re.match(pattern, name) for pattern in patterns)]
    assert matched == ["/norm.0/Mul", "mean", "root"]
    assert "--fp16" not in build and f"--onnx={convert[6]}" in build


@pytest.mark.parametrize(
    ("model", "flags"), [(parse(LOG.format(1e-10)), ["--fp16"]), (in_half(LOG.format(1e-10)), [])]
)
def test_a_floor_that_becomes_zero(check, model, flags):
    (found,) = check(model, *flags).diagnoses
    assert found.node == "clamp" and "log (Log)" in found.cause and "silence" in found.cause


@pytest.mark.parametrize("text", [LOG.format(1e-5), MASKED, SIGMOID])
def test_a_sound_model_raises_no_alarm_and_the_inputs_are_named(check, text):
    report = check(parse(text), "--fp16")
    assert report.outcome == "succeeded" and "on random inputs or zeros" in report.headline


def test_a_float32_build_is_not_checked(check):
    report = check(parse(LOG.format(1e-10)))
    assert report.outcome == "succeeded" and "FP16" not in report.headline


def test_a_nan_that_float32_has_too_is_only_a_warning(check):
    report = check(parse(RMS_NORM.format(1)), "--fp16")
    assert report.outcome == "succeeded"
    assert any("in FP32 too" in note.title for note in report.notes)


def test_the_users_data_is_used(check, tmp_path):
    model, file = parse(RMS_NORM.format(1)), tmp_path / "x.bin"
    flags = "--fp16", f"--loadInputs=x:{file}"
    np.full(16, 200, np.float32).tofile(file)
    assert "on your inputs" in check(model, *flags).headline
    np.full(16, 300, np.float32).tofile(file)
    assert "reaches 90,000" in check(model, *flags).diagnoses[0].title
    np.full(5, 1, np.float32).tofile(file)
    with pytest.raises(InputError, match="has 20 bytes, but x takes 64"):
        check(model, *flags)
    with pytest.raises(InputError, match="the inputs are x"):
        check(model, "--fp16", f"--loadInputs=image:{file}")


def test_an_output_that_overflows_has_no_cure_in_half_precision(check):
    (found,) = check(in_half(SQUARE)).diagnoses
    assert [fix.summary.split(",")[0] for fix in found.fixes] == ["Export in float32"]


@pytest.mark.parametrize("text", [RMS_NORM.format(1000), LOG.format(1e-10)])
def test_fix_keeps_the_nodes_in_float32_when_allowed(session, check, tmp_path, text):
    model, output = in_half(text), tmp_path / "fixed.onnx"
    for allow, outcome in (([], "needs-consent"), ([Grade.ASSUMED], "fixed")):
        with session(model) as opened:
            result = fix_report(fix_model(opened, output, allow=allow))
        assert (result.outcome, result.rewrites[0].rewrite) == (outcome, "keep-in-fp32")
    fixed = onnx.load(output)
    assert fixed.graph.output == model.graph.output
    assert not check(fixed).diagnoses
