"""Answers for the user's release, flags and plugins, and not for the engine at hand."""

import model_cases as cases
import onnx
import pytest
from model_cases import parse, profile

from trt_triage.engines.command import BuildCommand

SHAPES = profile("1x4 2x4 4x4")
SCATTER = """g (float[8] x, int64[3] i, float[3] u) => (float[8] y)
    { s = ScatterElements<reduction = "add">(x, i, u)  y = Relu(s) }"""


def custom(op="Warp3D", domain="local"):
    model = parse(f"g (float[2,2] x) => (float[2,2] y) {{ r = Relu(x)  y = {op}(r) }}")
    model.graph.node[1].domain = domain
    model.opset_import.append(onnx.helper.make_opsetid(domain, 1))
    return model


def warnings(report):
    return " ".join(f"{note.title} {note.detail}" for note in report.notes if not note.harmless)


def test_the_build_goes_around_what_only_rtx_lacks_and_says_so(check):
    report = check(cases.masked_sum(), SHAPES, "10.3")
    assert (report.outcome, report.predicted_for) == ("succeeded", "10.3")
    assert report.headline == "No blocker is predicted for TensorRT 10.3."
    assert "left out: 1 NonZero" in warnings(report)


@pytest.mark.parametrize("order", ["n = NonZero(x)  d = Det(x)", "d = Det(x)  n = NonZero(d)"])
def test_a_real_blocker_beside_it_is_still_found(check, order):
    model = parse(f"g (float[3,2,2] x) => (int64[a,b] n, float[3] d) {{ {order} }}")
    assert [d.op for d in check(model, version="10.3").diagnoses] == ["Det"]


def test_a_misnamed_input_is_still_a_blocker(check):
    (diagnosis,) = check(cases.masked_sum(), profile("1x4 2x4 4x4", "z"), "10.3").diagnoses
    assert "has no input z" in diagnosis.cause


def test_with_no_release_the_fix_is_to_name_one(check):
    (diagnosis,) = check(parse(SCATTER)).diagnoses
    assert diagnosis.in_model.kind == "rtx-only"
    assert "since 10.0" in diagnosis.title
    assert "--trt-version" in diagnosis.fixes[0].command


def test_a_scatter_reduction_by_release(check):
    assert check(parse(SCATTER), version="10.3").diagnoses == []
    (old,) = check(parse(SCATTER), version="8.5").diagnoses
    assert "reduction is ignored" in old.title


@pytest.mark.parametrize(("version", "blocked"), [("8.6", False), ("10.3", True), ("10.9", False)])
def test_early_10_refuses_a_reduction_of_none(check, version, blocked):
    model = parse("""g (float[8] x, int64[3,1] i, float[3] u) => (float[8] y)
        { y = ScatterND<reduction = "none">(x, i, u) }""")
    rewrites = [d.in_model.rewrites for d in check(model, version=version).diagnoses]
    assert rewrites == [["drop-default-reduction"]] * blocked


@pytest.mark.parametrize(("version", "kinds"), [(None, ["rtx-only"]), ("10.3", [])])
def test_a_plugin_that_comes_with_tensorrt(check, version, kinds):
    report = check(custom("EfficientNMS_TRT"), version=version)
    assert [d.in_model.kind for d in report.diagnoses] == kinds


def test_a_named_library_supplies_the_operators_whose_names_it_holds(check, tmp_path):
    (library := tmp_path / "libwarp.so").write_bytes(b"\0Warp3D\0")
    flags = f"--staticPlugins={library}"
    assert check(custom(), flags=flags).outcome == "succeeded"
    (diagnosis,) = check(custom("Other"), flags=flags).diagnoses
    assert "in none of the libraries" in diagnosis.fixes[0].detail


def test_a_library_that_is_elsewhere_is_taken_on_trust_but_not_for_standard_operators(check):
    report = check(custom(), version="8.5", flags="--plugins=/on/the/board.so")
    assert report.outcome == "succeeded"
    assert "/on/the/board.so is not here" in warnings(report)
    assert check(cases.many_blockers(), flags="--plugins=/on/the/board.so").outcome == "failed"


def test_a_logs_flags_reach_no_engine_and_open_no_file():
    banner = "trtexec --onnx=m.onnx --plugins=p.so --loadInputs=x:a.bin --workspace=oops --fp16"
    command = BuildCommand.of_log(banner.split())
    assert (command.options, command.input_files, command.pools) == ((), {}, {})
    assert command.plugins == ["p.so"]


def test_a_flag_that_the_release_lacks_is_a_finding(check):
    model, flags = parse("g (float[2] x) => (float[2] y) { y = Relu(x) }"), "--workspace=64 --fp16"
    assert check(model, version="8.5", flags=flags).diagnoses == []
    (diagnosis,) = check(model, version="10.3", flags=flags).diagnoses
    assert diagnosis.title.endswith("has no --workspace")
    assert diagnosis.fixes[0].command.endswith(".onnx --memPoolSize=workspace:64 --fp16")
    assert "autocast" in check(model, version="11", flags=flags).diagnoses[0].fixes[0].command


def test_a_model_in_half_precision_is_not_converted_again(check):
    model = parse("g (float16[2] x) => (float16[2] y) <float16 k = {15360}> { y = Add(x, k) }")
    (diagnosis,) = check(model, version="11", flags="--fp16").diagnoses
    assert diagnosis.fixes[0].command.startswith("trtexec")


def test_what_could_not_be_tried_is_said(check):
    model = parse("g (float[2] x) => (float[2] y) { y = Relu(x) }")
    report = check(model, flags="--int8 --useDLACore=0 --calib=c.txt --iterations=5")
    assert "made without --int8, --useDLACore, --calib A failure" in warnings(report)


def test_the_empty_result_of_a_special_case_makes_no_blocker(check):
    """As torchvision exports batched_nms."""
    model = parse("""g (float[6] x, bool none) => (float[a,b,c] y)
        <int64[1] zero = {0}, int64[2] rest = {-1, 1}> {
        kept = If(none) <
            then_branch = t () => (int64[0] e) { e = Constant<value = int64[0] {}>() },
            else_branch = f () => (int64[k] i) { n = NonZero(x)  i = Squeeze(n, zero) }>
        picked = Gather(x, kept)  count = Shape(picked)  to = Concat<axis = 0>(count, rest)
        y = Reshape(picked, to) }""")
    assert check(model, version="10.3").diagnoses == []


def test_the_flag_that_a_build_fails_for_is_named(check):
    model = parse("""g (float[256,256] x) => (float[256,256] y)
        { a = MatMul(x, x)  s = Softmax(a)  b = MatMul(s, a)  y = MatMul(b, s) }""")
    (diagnosis,) = check(model, flags="--stronglyTyped --memPoolSize=workspace:1K").diagnoses
    assert diagnosis.title == "The build fails only with --memPoolSize"
    assert diagnosis.fixes[0].command.endswith(".onnx --stronglyTyped")
