"""What is applied by default is proved. The rest waits for consent, and says what it assumes."""

from dataclasses import replace
from functools import partial

import numpy as np
import onnx
import pytest
from fix import rewrite_cases as cases
from fix.generated import runner
from fix.rewrite_cases import parse

from trt_triage.fix.editing.rewrite import all_rewrites
from trt_triage.graph.protos import walk
from trt_triage.render.repair import repair_text
from trt_triage.render.terminal import Terminal
from trt_triage.report import Grade
from trt_triage.shapes import ShapeRange, parse_shapes


def ranges(text, names="x"):
    shapes = ShapeRange(*(parse_shapes(f"_:{shape}")["_"] for shape in text.split()))
    return dict.fromkeys(names.split(), shapes)


def steps(result):
    return [(step.rewrite, step.grade.value) for step in result.rewrites]


def ops(result):
    return [node.op_type for node in walk(onnx.load(result.output).graph.node)]


def assert_same(model, result, **inputs):
    np.testing.assert_allclose(
        runner(onnx.load(result.output))(inputs)[0], runner(model)(inputs)[0], 1e-5, 1e-6
    )


def branching(test, then="Squeeze (r, first)", before="r = Relu (x)"):
    return parse(f"""g (float[1, h, w] x) => (float[] y) <int64[1] first = {{0}},
        int64[1] rare = {{77}}> {{ h = Shape <start = 1, end = 2> (x)  w = Shape <start = 2> (x)
        {before}  test = {test}
        y = If (test) <then_branch = a () => (float[] t) {{ t = {then} }},
                       else_branch = b () => (float[] e) {{ e = Neg (r) }}> }}""")


SIDES = ranges("1x8x8 1x64x64 1x200x200")


@pytest.mark.parametrize("test", ["Equal (h, rare)", "Less (w, h)"])
def test_a_branch_that_some_size_takes_stays(fix, test):
    assert fix(branching(test), SIDES).outcome == "not-fixed"


def test_a_branch_that_no_size_takes_goes_and_an_if_that_builds_stays(fix):
    builds = """tall = Greater (h, w)
        r = If (tall) <then_branch = c () => (float[] u) { u = Transpose <perm = [0, 2, 1]> (x) },
                       else_branch = d () => (float[] v) { v = Identity (x) }>"""
    model = branching("Equal (rest, rare)", before=f"{builds}  rest = Mod (h, w)")
    result = fix(model, ranges("1x8x8 1x32x32 1x77x77"))
    assert steps(result) == [("take-branch", "exact-in-range")]
    assert ops(result).count("If") == 1


def test_a_proof_does_not_rest_on_sizes_that_were_made_up(fix):
    assert fix(branching("Equal (h, rare)"), {}).outcome != "fixed"


def test_recorded_shapes_are_not_believed(fix):
    model = branching("Equal (own, rare)", before="r = Relu (x)  own = Shape <start = 2> (r)")
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("r", 1, [1, 64, 64]))
    assert fix(model, SIDES).outcome != "fixed"


def test_inputs_with_equal_ranges_are_not_taken_for_equal(fix):
    model = parse(
        """g (float[p] a, float[q] b) => (float[?] y) <int64[1] zero = {0}> {
        have = Shape (a)  want = Shape (b)  gap = Sub (want, have)  more = Max (gap, zero)
        pads = Concat <axis = 0> (zero, more)  y = Pad (a, pads) }""",
        13,
    )
    assert fix(model, ranges("2 9 30", "a b"), version="8.0").outcome == "not-fixed"


def frozen(body):
    return parse(
        f"""g (float[n, 6] x, int64[n, 6] mask) => (float[?, ?] y) <int64[2] one = {{1, 6}},
        int64 zero = {{0}}, float limit = {{1e6}}, int64[1] rows = {{0}}, int64[1] last = {{1}}>
        {{ v = Reshape (x, one)  f = Cast <to = 1> (mask)  {body} }}""",
        18,
    )


BATCHES = ranges("1x6 2x6 8x6", "x mask")


@pytest.mark.parametrize(
    "body",
    [
        "own = Gather (f, zero)  y = Mul (v, own)",
        "top = ReduceMax (v, rows)  d = Max (top, limit)  y = Div (v, d)",
        "y = CumSum (v, zero)",
        "count = Size (v)  k = Cast <to = 1> (count)  y = Div (v, k)",
    ],
)
def test_a_batch_whose_samples_may_meet_is_not_freed(fix, body):
    result = fix(frozen(body), BATCHES)
    assert (result.outcome, result.rejected[0].rewrite) == ("shapes", "free-batch")


def test_a_batch_whose_samples_stay_apart_is_freed(fix):
    body = "m = Mul (v, f)  top = ReduceMax (m, last)  d = Sub (m, top)  y = Softmax (d)"
    assert steps(fix(frozen(body), BATCHES)) == [("free-batch", "exact-in-range")]


def test_a_batch_that_cannot_be_followed_is_freed_on_request(fix):
    model = frozen('y = Einsum <equation = "ab,ab->ab"> (v, f)')
    assert "--allow assumed" in fix(model, BATCHES).rejected[0].problem
    assert steps(fix(model, BATCHES, allow=[Grade.ASSUMED])) == [("free-batch", "assumed")]


def test_what_a_mask_leaves_out_is_not_divided_by(fix):
    model = parse("""g (int64[4] x) => (int64[4] y) <int64 total = {60}> {
        where = NonZero (x)  at = Transpose (where)  some = GatherND (x, at)
        each = Div (total, some)  y = ScatterND (x, at, each) }""")
    assert_same(model, fix(model), x=[0, 7, -4, 0])


def test_an_integer_product_stays_exact(fix):
    text = "g (int32[1, 2] x) => (int32[1, 1] y) <int32[2, 1] w = {65599, 1}> { y = MatMul (x, w) }"
    result = fix(parse(text))
    assert runner(onnx.load(result.output))({"x": [[30001, 77]]})[0] == 30001 * 65599 + 77


TOP_LABELS = """g ({}[n, h] x) => (int32[n, 2] y, int64[n, 2] at) <int64[1] k = {{2}}>
    {{ i = Cast <to = 6> (x)  y, at = TopK (i, k) }}"""


def test_integers_go_through_floats_unasked_only_if_they_fit(fix, tmp_path):
    fix = partial(fix, rewrites={"integers-as-floats": all_rewrites()["integers-as-floats"]})
    refused = fix(parse(TOP_LABELS.format("int32")), version="8.5")
    text = " ".join(repair_text(refused, Terminal()).split())
    assert refused.outcome == "needs-consent"
    assert "--allow assumed" in text and "stay within ±16,777,216" in text
    assert fix(parse(TOP_LABELS.format("int32")), version="8.5", allow=[Grade.ASSUMED]).done
    (tmp_path / "fixed.onnx").unlink()
    proved = fix(parse(TOP_LABELS.format("bool")), version="8.5")
    assert steps(proved) == [("integers-as-floats", "exact-in-range")]


def test_a_remainder_of_large_integers_does_not_overflow(fix):
    model = parse("g (int32[3] x, int32[3] d) => (int32[3] y) { y = Mod (x, d) }")
    big = 2**31 - 2
    assert_same(model, fix(model, version="8.4"), x=[big - 1, -5, 5], d=[big, big, -big])


@pytest.mark.parametrize(
    "rewrite", ["antialias-as-matmul", "col2im-as-gather", "scatter-as-reduction"]
)
def test_a_nan_spreads_no_further_than_it_did(fix, rewrite):
    case = next(
        case
        for case in cases.FITS
        if case.rewrite == rewrite and "int64[2, 5] at" not in case.text and "max" not in case.text
    )
    model = case.model()
    result = fix(model)
    inputs = {name: np.ones(shape) for name, shape in result.comparisons[1].shapes.items()}
    [*inputs.values()][-1].flat[5] = np.nan
    assert_same(model, result, **inputs)


def test_losing_int8_needs_consent(fix):
    (case,) = (case for case in cases.FITS if case.rewrite == "dequantize-as-arithmetic")
    result = fix(case.model())
    assert (result.outcome, steps(result)[0][1]) == ("needs-consent", "lossy")


def test_a_kept_dimension_that_changes_the_numbers_is_not_called_exact(fix):
    model = parse("""g (float[n, 5] x) => (float[n, 5] y) <float huge = {1e30}> {
        s = Squeeze (x)  top = ReduceMax <axes = [0]> (s)  m = Max (top, huge)  d = Div (s, m)
        shape = Shape (x)  y = Reshape (d, shape) }""")
    result = fix(model, version="8.2")
    assert result.outcome != "fixed" or not result.rewrites


def test_only_the_node_that_blocks_is_touched(fix):
    model = parse(
        """g (float[n, 4] x) => (float[?, ?] y) <int64[4] pads = {0, 2, 0, 2}> {
        r = Pad <mode = "reflect"> (x, pads)  [wrap] y = Pad <mode = "wrap"> (r, pads) }""",
        19,
    )
    result = fix(model, version="8.6")
    assert result.rewrites[0].nodes == ["wrap"] and ops(result).count("Pad") == 1


def test_a_rewrite_that_no_gpu_could_hold_is_not_written(fix):
    def widen(node, editor):
        pairs = editor.op("Add", editor.along("Unsqueeze", node.inputs[0], [1]), node.inputs[0])
        editor.replace(editor.along("ReduceMax", pairs, [1], keepdims=0))

    model = parse("""g (float[50000] x, int64[m] at, float[m] u) => (float[50000] y)
        { y = ScatterElements <reduction = "add"> (x, at, u) }""")
    rewrites = {"wide": replace(all_rewrites()["scatter-as-reduction"], edit=widen)}
    result = fix(model, ranges("10 1000 90000", "at u"), rewrites=rewrites)
    assert result.outcome == "not-fixed" and "GiB" in result.rejected[0].problem


@pytest.mark.parametrize("reduction", ["add", "max"])
def test_a_large_scatter_takes_its_updates_in_chunks(fix, reduction):
    model = parse(
        f"""g (float[2, 50000] x, int64[2, m] at, float[2, m] u) => (float[2, 50000] y)
        {{ y = ScatterElements <reduction = "{reduction}", axis = 1> (x, at, u) }}""",
        18,
    )
    result = fix(model, ranges("2x1 2x100 2x1000", "at u"))
    assert steps(result) == [("scatter-as-reduction", "exact")] and "Loop" in ops(result)
    random = np.random.default_rng(0)
    x, u = (random.normal(size=(2, size)) for size in (50000, 777))
    assert_same(model, result, x=x, u=u, at=random.integers(-40, 40, u.shape))


def test_what_a_converter_left_in_float32_ends_at_the_next_weights(fix):
    model = parse("""g (float16[n, 2] x) => (float16[n, 2] y)
        <float16 one = {15360}, float16[2, 2] w = {15360, 0, 0, 15360}, float16[n, 2] wide,
        float16[n, 2] sum, float16[n, 2] root>
        { wide = Cast <to = 1> (x)  sum = Add (wide, one)  root = Tanh (sum)
        y = MatMul (root, w) }""")
    result = fix(model)
    graph = onnx.shape_inference.infer_shapes(onnx.load(result.output), strict_mode=True).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    assert types["root"] == onnx.TensorProto.FLOAT
    assert [node.input[1] for node in graph.node if node.op_type == "MatMul"] == ["w"]


def test_symmetric_ranges_keep_int8_and_the_relu_that_the_quantizer_deleted(fix):
    (case,) = (case for case in cases.LOSSY if case.rewrite == "symmetric-int8")
    result = fix(case.model(), allow=[Grade.LOSSY])
    assert steps(result) == [("symmetric-int8", "lossy")]
    assert ops(result).count("QuantizeLinear") == 2 and "Relu" in ops(result)
    assert max(c.difference for c in result.comparisons) < 0.2


def test_a_long_chain(fix):
    chain = " ".join(f"v{at + 1} = Identity (v{at})" for at in range(1500))
    model = parse(f"""g (float[4] x) => (float[4] y) {{ where = NonZero (x)  at = Transpose (where)
        v0 = GatherND (x, at)  {chain}  y = ScatterND (x, at, v1500) }}""")
    assert steps(fix(model)) == [("masked-indexing", "exact-in-range")]


def test_a_profile_comes_with_its_rule(fix):
    text = "g (float[1, t] x) => (float[?, ?] y) <int64[2] s = {-1, 21}> { y = Reshape (x, s) }"
    result = fix(parse(text), ranges("1x42 1x84 1x200"))
    assert result.trtexec_args[-1] == "--maxShapes=x:1x189"
    assert result.size_rules == ["axis 1 of x (t) must be a multiple of 21"]


def test_a_step_that_is_wrong_only_at_larger_shapes_is_the_one_rejected(fix):
    def first_row_only(node, editor):
        total = editor.along("ReduceSum", editor.slice(node.inputs[0], 0, 1), [1, 2], keepdims=0)
        editor.replace(
            editor.op("Expand", total, editor.slice(editor.op("Shape", node.inputs[0]), 0, 1))
        )

    model = parse("""g (float[n, 1, 1] x, uint8[n, 2] u) => (float[n] y, float[2, n] z)
        { y = Det (x)  t = Transpose (u)  z = Cast <to = 1> (t) }""")
    wrong = replace(all_rewrites()["dft-as-matmul"], edit=first_row_only, ops=("Det",))
    result = fix(model, rewrites={"wrong": wrong, "widen": all_rewrites()["widen-integers"]})
    assert result.outcome == "not-fixed" and [r.rewrite for r in result.rejected] == ["wrong"]
    assert "at opt" in result.rejected[0].problem
