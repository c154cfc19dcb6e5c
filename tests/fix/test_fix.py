"""`fix` from end to end, on the embedded engine."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from fix import rewrite_cases as cases
from fix.nesting import NESTINGS
from fix.rewrite_cases import parse
from markdown_it import MarkdownIt

from trt_triage.fix import obstacles
from trt_triage.fix.editing import loading
from trt_triage.fix.editing.nodes import behind, operand
from trt_triage.fix.editing.rewrite import all_rewrites
from trt_triage.render.repair import repair_markdown, repair_text
from trt_triage.render.terminal import Terminal
from trt_triage.report import Grade
from trt_triage.shapes import ShapeRange

TWO_FAILURES = """g (uint8[n, 1, h, w] x) => (float[?, ?, ?, ?] y) <float[4] s = {1, 1, 0.5, 0.5}> {
    t = Transpose <perm = [0, 1, 3, 2]> (x)  f = Cast <to = 1> (t)
    y = Resize <antialias = 1, mode = "linear"> (f, , s) }"""

CROP = """g (float[n, h] x) => (float[n, ?] y) <int64[4] pads = {0, -6, 0, -6}>
    { y = Pad (x, pads) }"""


def names(result):
    return [step.rewrite for step in result.rewrites]


@pytest.mark.parametrize(
    "case",
    list(
        {
            c.rewrite: c for c in cases.FITS if c.rtx_refuses and c.rewrite != "pin-wildcards"
        }.values()
    ),
    ids=lambda case: case.rewrite,
)
def test_a_failure_finds_its_rewrite(fix, case):
    result = fix(case.model(), allow=[Grade.INTERFACE, Grade.LOSSY])
    assert (result.outcome, names(result)[-1], result.rejected) == ("fixed", case.rewrite, [])
    in_range = all_rewrites()[case.rewrite].grade is Grade.RANGE
    assert result.rewrites[-1].caveat.startswith("Holds for ") == in_range


def test_it_goes_on_until_the_model_builds(fix):
    result = fix(parse(TWO_FAILURES, 18))
    assert sorted(names(result)) == ["antialias-as-matmul", "widen-integers"]
    assert [c.point for c in result.comparisons[:4]] == ["min", "opt", "max", "odd"]
    assert all(size % 2 for size in result.comparisons[3].shapes["x"])
    assert {c.data for c in result.comparisons} == {
        "typical",
        "sparse",
        "zeros",
        "negative",
        "large",
    }
    mixed = [c.shapes["x"] for c in result.comparisons if c.point == "mixed"]
    assert {(1, 1, 33, 8), (1, 1, 8, 20), (4, 1, 8, 8)} <= set(mixed)


def test_a_wrong_rewrite_is_caught(fix):
    def drop_the_transpose(node, editor):
        editor.replace(editor.op("Cast", behind(operand(node), "Transpose"), to=1))

    wrong = replace(all_rewrites()["widen-integers"], edit=drop_the_transpose, ops=["Cast"])
    square = "g (uint8[n, 4, 4] x) => (float[n, 4, 4] y)"
    model = parse(square + "{ t = Transpose <perm = [0, 2, 1]> (x)  y = Cast <to = 1> (t) }")
    result = fix(model, rewrites={"wrong": wrong})
    assert result.outcome == "not-fixed"
    assert [rejection.rewrite for rejection in result.rejected] == ["wrong"]
    assert "y differs by up to" in result.rejected[0].problem
    assert names(fix(model, rewrites={"wrong": wrong, **all_rewrites()})) == ["widen-integers"]


def test_a_rewrite_that_is_wrong_only_at_an_odd_shape_is_caught(fix):
    def round_down_to_even(node, editor):
        data = editor.op("Cast", behind(operand(node), "Transpose"), to=1)
        end = editor.op("Mul", editor.op("Div", editor.op("Shape", data), 2), 2)
        editor.replace(editor.op("Slice", data, [0], end))

    wrong = replace(all_rewrites()["widen-integers"], edit=round_down_to_even, ops=["Cast"])
    model = parse("g (uint8[even] x) => (float[?] y) { t = Transpose (x)  y = Cast <to = 1> (t) }")
    assert "at odd" in fix(model, rewrites={"wrong": wrong}).rejected[0].problem


def test_an_error_that_no_rewrite_claims_still_gets_those_that_fit(fix):
    unclaimed = {name: replace(r, patterns=()) for name, r in all_rewrites().items()}
    assert names(fix(parse(cases.HIDDEN_CHANNELS), rewrites=unclaimed)) == ["pin-channels"]


@pytest.mark.parametrize(
    ("text", "grade"),
    [(cases.DYNAMICALLY_QUANTIZED, Grade.LOSSY), (cases.SIDE_OUTPUT, Grade.INTERFACE)],
)
def test_risky_rewrites_wait_for_consent(fix, text, grade):
    refused = fix(parse(text), allow={Grade.LOSSY, Grade.INTERFACE} - {grade})
    assert (refused.outcome, refused.done) == ("needs-consent", False)
    assert f"--allow {grade.value}" in repair_text(refused, Terminal())
    accepted = fix(parse(text), allow=[grade])
    assert accepted.outcome == "fixed"
    assert any(c.problem for c in accepted.comparisons) == (grade is Grade.LOSSY)
    assert accepted.interface == ["output extra is gone"] * (grade is Grade.INTERFACE)


def test_a_failure_that_names_no_node_is_traced_to_one(fix, monkeypatch):
    monkeypatch.setattr(obstacles, "locate", lambda net, finding: None)
    assert names(fix(parse(cases.SIDE_OUTPUT), allow=[Grade.INTERFACE])) == ["drop-outputs"]


def test_the_profile_of_a_shape_input_gives_its_values(fix):
    model = parse(
        """g (uint8[2, 1] x, int64[2] size) => (float[?, ?] y)
        { t = Transpose (x)  f = Cast <to = 1> (t)  y = Expand (f, size) }"""
    )
    result = fix(model, {"size": ShapeRange((1, 2), (4, 2), (8, 2))})
    assert [comparison.elements for comparison in result.comparisons[:4]] == [2, 8, 16, 6]


def test_an_input_that_is_no_tensor_is_reported(fix):
    model = parse("g (seq(float[2]) x) => (float[?] y) { y = ConcatFromSequence <axis = 0> (x) }")
    assert fix(model).outcome == "not-fixed"


def test_a_dimension_kept_inside_the_model_needs_no_consent(fix):
    text = cases.squeeze_if("n, 3, h", out="?").replace("Relu (z)", "Reshape (z, all)")
    result = fix(parse(text.replace("<int64[1] zero", "<int64[1] all = {-1}, int64[1] zero")))
    assert [(s.rewrite, s.grade) for s in result.rewrites] == [("keep-dimension", Grade.RANGE)]
    assert "x from 1x3x8 to 4x3x33" in result.rewrites[0].caveat


def test_a_model_that_builds_is_left_alone(fix):
    result = fix(parse("g (float[n] x) => (float[n] y) { y = Relu (x) }"))
    assert (result.outcome, result.done) == ("unneeded", True)


def test_bad_shapes_get_working_flags(fix):
    result = fix(parse(CROP), {"x": ShapeRange((1, 4), (2, 8), (4, 64))})
    assert (result.outcome, result.done) == ("shapes", True)
    low = int(result.trtexec_args[0].rpartition("x")[2])
    assert low in (12, 13) and result.trtexec_args[2] == "--maxShapes=x:4x64"


def test_a_uint8_output_changes_type_for_a_release_without_it(fix):
    model = parse("g (float[n] x) => (uint8[n] y) { a = Abs (x)  y = Cast <to = 2> (a) }")
    result = fix(model, version="8.2", allow=[Grade.INTERFACE])
    assert (result.outcome, result.interface) == ("fixed", ["output y is float, not uint8"])


def test_a_rewrite_and_new_shapes_together(fix):
    text = CROP.replace("float[n, h] x", "uint8[h, n] u")
    model = parse(text.replace("{ y", "{ t = Transpose (u)  x = Cast <to = 1> (t)  y"))
    result = fix(model, {"u": ShapeRange((4, 1), (8, 2), (64, 4))})
    assert (result.outcome, names(result)) == ("fixed", ["widen-integers"])
    assert "must be at least" in result.shape_change


def test_what_cannot_be_fixed_is_diagnosed(fix):
    result = fix(parse("g (float[3, 3] x) => (float y) { y = Det (x) }"))
    assert result.outcome == "not-fixed"
    assert [diagnosis.op for diagnosis in result.remaining.diagnoses] == ["Det"]


def test_a_model_that_cannot_be_compared_is_not_written(fix):
    model = parse(
        """g (uint8[2, 3] x) => (float[?, ?] y) <float[1, 2] table = {1, 2}> {
        t = Transpose (x)  f = Cast <to = 1> (t)  i = Cast <to = 7> (f)
        row = Gather <axis = 1> (table, i)  y = Flatten (row) }"""
    )
    assert fix(model).outcome == "unchecked"


@pytest.mark.parametrize(
    "body", ["y = Add (x, nowhere)", "a = Relu (b)  b = Relu (a)  y = Add (x, b)"]
)
def test_a_malformed_graph_is_reported(fix, body):
    result = fix(parse(f"g (float[2] x) => (float[2] y) {{ {body} }}"))
    assert result.outcome == "not-fixed" and result.remaining.diagnoses


@pytest.mark.parametrize("nest", NESTINGS)
def test_functions_and_subgraphs(fix, nest):
    result = fix(nest(parse(cases.UINT8_IMAGE)))
    assert (result.outcome, names(result)) == ("fixed", ["widen-integers"])


@pytest.mark.parametrize("large", [False, True])
def test_external_data(fix, tmp_path, monkeypatch, large):
    model = parse(
        "g (uint8[300, n] x) => (float[n, 300] y)"
        "{ t = Transpose (x)  f = Cast <to = 1> (t)  y = MatMul (f, w) }"
    )
    weights = np.random.default_rng(0).random((300, 300), dtype=np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    if large:
        monkeypatch.setattr(loading, "SINGLE_FILE_BYTES", 1000)

    def save(model, path):
        onnx.save(model, path, save_as_external_data=True, location="weights.bin")

    assert fix(model, save=save).outcome == "fixed"
    assert (tmp_path / "fixed.onnx.data").exists() == large
    (tmp_path / "weights.bin").unlink()
    (stored,) = onnx.load(tmp_path / "fixed.onnx").graph.initializer
    assert np.array_equal(onnx.numpy_helper.to_array(stored), weights)


LAYER_NORM = f"""g (float[n, h, 4] x) => (float[n, h, 4] y) {cases.NORM}
    {{ l = LayerNormalization (x, s, b)  y = Gelu (l) }}"""


@pytest.mark.parametrize(
    ("model", "release", "expected"),
    [
        (parse(cases.TORCH_PAD), "8.4", ["flatten-pads", "shape-as-slice"]),
        (parse(cases.TORCH_PAD), "10.0", []),
        (
            cases.scales_from_sizes("Mul (size, two)", "linear").model(),
            "8.2",
            ["freeze-parameters"],
        ),
        (cases.scales_from_sizes("Mul (size, size)", "linear").model(), "8.2", ["resize-by-size"]),
        (parse(cases.STEADY_TOP_K), "8.5", ["freeze-parameters", "shape-as-slice"]),
        (parse(LAYER_NORM, 20), "9.1", ["expand-function"]),
        (
            parse(LAYER_NORM, 20),
            "8.2",
            ["expand-function", "expand-normalization", "reduce-axes-as-attribute"],
        ),
    ],
)
def test_an_older_release_gets_what_it_needs(fix, model, release, expected):
    result = fix(model, version=release)
    assert result.done and sorted(names(result)) == expected
    assert result.predicted_for == release and all(step.predicted for step in result.rewrites)
    assert f"TensorRT {release} itself was not run" in repair_text(result, Terminal())


def test_a_name_in_the_model_stays_text(fix):
    model = parse(cases.UINT8_IMAGE)
    model.graph.node[0].name = "<img src=x>\x1b[2J[link](http://a.b)"
    result = fix(model)
    assert "\x1b" not in repair_text(result, Terminal())
    page = MarkdownIt().render(repair_markdown(result))
    assert "<img" not in page and "<a " not in page


def test_markdown_leaves_out_the_users_name(fix):
    result = fix(parse(cases.UINT8_IMAGE))
    result.source, result.output = "/home/alice/model.onnx", "/home/alice/fixed.onnx"
    page = repair_markdown(result)
    assert "alice" not in page and "--onnx=fixed.onnx" in page


def test_the_command(rtx, tmp_path):
    model, output = tmp_path / "model.onnx", tmp_path / "fixed.onnx"
    onnx.save(parse(cases.DYNAMICALLY_QUANTIZED), model)

    def run(*more):
        command = [sys.executable, "-m", "trt_triage", "fix", model, "-o", output, "--shapes=x:2x3"]
        return subprocess.run([*command, *more], capture_output=True, text=True)

    assert run().returncode == 1 and not output.exists()
    done = run("--allow", "lossy", "--format", "json")
    assert done.returncode == 0
    assert json.loads(done.stdout)["rewrites"][0]["grade"] == "lossy"
    written = output.read_bytes()
    again = run("--allow", "lossy")
    assert again.returncode == 2 and "exists already" in again.stderr
    assert output.read_bytes() == written
