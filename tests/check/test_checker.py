import model_cases as cases
import pytest
from model_cases import parse, profile

from trt_triage.shapes import profile_flags


def kinds(report):
    return {d.op: d.in_model.count for d in report.diagnoses}


def test_a_model_that_builds(check):
    report = check(cases.crop(), profile("1x3x32x32 1x3x32x32 2x3x64x64"))
    assert (report.outcome, report.diagnoses) == ("succeeded", [])
    assert all(note.harmless for note in report.notes)


@pytest.mark.parametrize(
    ("graph", "last", "first"),
    [
        ("(int32[1,8] x) => (int64[1] y) { y = ArgMax<axis = 1, keepdims = 0>(x) }", "8.5", "8.6"),
        ("(int32[8] x) => (int64[2] i) <int64[1] k = {2}> { v, i = TopK(x, k) }", "8.5", "8.6"),
        (
            '(float[2] x) => (float[2] y) { y = Einsum<equation = "a,a,a->a">(x, x, x) }',
            "8.6",
            "9.0",
        ),
    ],
)
def test_a_limit_is_predicted_until_the_release_that_lifts_it(check, graph, last, first):
    (diagnosis,) = check(parse(f"g {graph}"), version=last).diagnoses
    assert diagnosis.fixes[-1].upgrade == first
    assert check(parse(f"g {graph}"), version=first).diagnoses == []


def test_a_static_model_takes_no_shape_flags(check):
    static = parse("g (float[1,8] x) => (float[1,8] y) { y = Relu(x) }")
    (diagnosis,) = check(static, profile("1x8 1x8 1x8")).diagnoses
    assert diagnosis.pattern == "trtexec-shapes-for-static-model"
    assert diagnosis.confirmation.detail.startswith("trtexec refuses")
    assert [(fix.flags, fix.verified) for fix in diagnosis.fixes] == [("", True)]


def test_a_static_part_of_a_dynamic_model_is_no_blocker(check):
    report = check(cases.part_static(), cases.PART_STATIC)
    assert kinds(report) == {"Det": 1, "Secret": 1}


def test_the_view_is_blamed_for_a_failure_that_names_no_node(check):
    (diagnosis,) = check(cases.wildcard_channels(), cases.IMAGES).diagnoses
    assert (diagnosis.node, diagnosis.op) == ("/block/c/Conv", "Conv")
    assert diagnosis.in_model.culprit == "/block/v/Reshape"
    assert diagnosis.in_model.nodes == ["/block/c/Conv", "/block/c2/Conv"]
    assert "192" in diagnosis.cause
    assert diagnosis.confirmation.status == "reproduced"


def test_every_blocker_is_listed_and_innocent_twins_are_not(check):
    report = check(cases.many_blockers())
    assert kinds(report) == {"Det": 2, "TopK": 1, "Secret": 1}
    assert "/block/lots/TopK" in [d.node for d in report.diagnoses]


def test_nodes_that_fail_for_one_culprit_are_one_diagnosis(check):
    (diagnosis,) = check(cases.uint8_image()).diagnoses
    assert (diagnosis.op, diagnosis.in_model.culprit) == ("Transpose", "x")
    assert diagnosis.in_model.count == 2
    assert "/block/c/Cast" in diagnosis.cause


def test_stand_in_weights_make_no_blockers(check):
    model = parse(
        "g (float[1,64,4,4] x) => (float[1,32] y) { a = Conv(x, w0) b = Conv(a, w1) y = Det(b) }",
        w0=(48, 64, 1, 1),
        w1=(32, 48, 1, 1),
    )
    report = check(model)
    assert (kinds(report), [n for n in report.notes if not n.harmless]) == ({"Det": 1}, [])


@pytest.mark.parametrize("kind", cases.NESTED)
def test_a_blocker_inside_a_subgraph_or_function(check, kind):
    assert kinds(check(parse(cases.NESTED[kind]))) == {"Det": 1}


def test_a_limit_of_rtx_alone_is_called_that(check):
    (diagnosis,) = check(cases.masked_sum(), profile("1x4 2x4 4x4")).diagnoses
    assert diagnosis.in_model.kind == "rtx-only"
    assert "TensorRT-RTX alone" in diagnosis.cause
    assert "since 8.5" in diagnosis.cause
    assert "x[mask]" in diagnosis.in_model.idiom


def test_another_release_is_predicted_and_marked_so(check):
    shapes = profile("1x4 2x4 4x4")
    (old,) = check(cases.masked_sum(), shapes, "8.4").diagnoses
    assert (old.op, old.in_model.kind) == ("NonZero", "predicted")
    assert (old.confirmation.status, old.fixes[-1].upgrade) == ("not-run", "8.5")
    new = check(cases.masked_sum(), shapes, "10.3")
    assert new.diagnoses == []
    assert any("prediction" in note.detail for note in new.notes)


@pytest.mark.parametrize(("source", "refused"), [("Identity(b)", False), ("Relu(b)", True)])
def test_a_prediction_sees_constants_through_identity(check, source, refused):
    text = f"g (float[1,3,4,4] x) => (float[1,2,4,4] y) {{ c = {source}  y = Conv(x, w, c) }}"
    assert bool(check(parse(text, w=(2, 3, 1, 1), b=(2,)), version="8.2").diagnoses) == refused


@pytest.mark.parametrize(
    ("source", "version", "refused"),
    [("Relu(w)", "8.4", True), ("Relu(w)", "8.5", False), ("DequantizeLinear(q, s)", "8.4", False)],
)
def test_a_computed_kernel_needs_8_5_unless_it_is_dequantized(check, source, version, refused):
    text = f"""g (float[1,1,4,4] x) => (float[1,1,4,4] y) <int8[1,1,1,1] q = {{1}}, float s = {{1}}>
        {{ k = {source}  y = Conv(x, k) }}"""
    assert bool(check(parse(text, w=(1, 1, 1, 1)), version=version).diagnoses) == refused


@pytest.mark.parametrize(
    ("output", "body", "misread"),
    [
        ("int64", "y = Shape<start = 1>(x)", True),
        ("int64", "y = Shape<end = 1>(x)", True),
        ("int64", "y = Shape<start = 0>(x)", False),
        ("float", "y = ReduceMean(x, axes)", True),
        ("float", "y = ReduceMean(x)", False),
        ("float", "y = ReduceSum(x, axes)", False),
    ],
)
def test_what_a_parser_before_10_ignores_is_predicted(check, output, body, misread):
    model = parse(f"g (float[2,3] x) => ({output}[] y) <int64[1] axes = {{1}}> {{ {body} }}")
    model.opset_import[0].version = 18
    titles = [diagnosis.title for diagnosis in check(model, version="8.6").diagnoses]
    assert ["misreads" in title for title in titles] == [True] * misread
    assert check(model, version="10.0").diagnoses == []


def test_roi_align_is_not_held_against_the_model(check):
    model = parse("""g (float[1,2,8,8] x, float[3,4] rois, int64[3] i) => (float[3,2,1,1] y) {
        y = RoiAlign(x, rois, i) }""")
    (diagnosis,) = check(model).diagnoses
    assert diagnosis.in_model.kind == "rtx-only"
    assert "without a GPU" in diagnosis.title


def test_dynamic_quantization_is_one_cause(check):
    model = parse("""g (float[1,2] x) => (float[1,2] y) <int8[2,2] w = {1,2,3,4}> {
        q, s, z = DynamicQuantizeLinear(x)  m = MatMulInteger(q, w, z)
        f = Cast<to = 1>(m)  y = Mul(f, s) }""")
    (diagnosis,) = check(model).diagnoses
    assert diagnosis.in_model.count == 2
    assert "float model" in diagnosis.cause


def test_a_function_that_calls_itself(check):
    model = parse(f"""g (float[2] x) => (float[2] y) {{ y = local.f(x) }}
        {cases.LOCAL} f (a) => (b) {{ b = local.f(a) }}""")
    assert "calls itself" in check(model).diagnoses[0].cause


@pytest.mark.parametrize(
    ("make", "given", "corrected", "words"),
    [
        (cases.crop, "1x3x8x8 1x3x8x8 2x3x64x64", "1x3x21x21 1x3x21x21 2x3x64x64", "at least 21"),
        # TensorRT only warns of a bad minimum or maximum.
        (cases.crop, "1x3x8x8 1x3x32x32 2x3x64x64", "1x3x21x21 1x3x32x32 2x3x64x64", "at least 21"),
        (cases.position_table, "1x1 1x16 8x99", "1x1 1x16 8x40", "the table positions"),
        (
            cases.skip_connection,
            "1x3x30x30 1x3x49x49 2x3x99x99",
            "1x3x32x32 1x3x48x48 2x3x96x96",
            "multiple of 4",
        ),
    ],
)
def test_a_bad_profile_is_corrected(check, make, given, corrected, words):
    names = "x mask" if make is cases.position_table else "x"
    (diagnosis,) = check(make(), profile(given, names)).diagnoses
    assert diagnosis.in_model.trtexec_args == profile_flags(profile(corrected, names))
    assert words in diagnosis.cause
    assert diagnosis.fixes[0].verified
    assert "ONNX Runtime runs it at min, opt, max" in diagnosis.fixes[0].detail


def test_no_profile_blames_no_node(check):
    (diagnosis,) = check(cases.crop()).diagnoses
    assert (diagnosis.node, diagnosis.in_model.kind) == (None, "shapes")
    assert "1x3x1x1" in diagnosis.cause
    assert diagnosis.in_model.trtexec_args[1] == "--optShapes=x:1x3x224x224"


def test_a_misnamed_input_keeps_its_sizes(check):
    sizes = "1x3x32x32 2x3x32x32 4x3x48x48"
    (diagnosis,) = check(cases.crop(), profile(sizes, "images")).diagnoses
    assert diagnosis.in_model.trtexec_args == profile_flags(profile(sizes))


def test_a_minimum_that_builds_but_cannot_run_is_a_warning(check):
    model = parse(
        """g (float[n,3,h,w] x) => (float[a,b,c,d] y) <int64[8] pads = {0,0,-4,-4,0,0,-4,-4}>
        { p = Pad(x, pads)  y = Conv<pads = [1,1,1,1], strides = [2,2]>(p, w0) }""",
        w0=(8, 3, 3, 3),
    )
    report = check(model, profile("1x3x8x8 1x3x32x32 1x3x64x64"))
    assert report.outcome == "succeeded"
    assert any("--minShapes=x:1x3x9x9" in fix.flags for n in report.notes for fix in n.fixes)


def test_fixed_shapes_that_disagree_are_not_blamed_on_a_profile(check):
    model = parse("""g (float[1,6] x) => (float[a,b] y) <int64[2] s = {2,4}>
        { r = Relu(x)  y = Reshape(r, s) }""")
    (diagnosis,) = check(model).diagnoses
    assert (diagnosis.op, diagnosis.in_model.trtexec_args) == ("Reshape", [])
    assert "6 values" in diagnosis.cause


def test_a_size_is_worked_out_from_the_numbers_that_disagree(check):
    model = parse(
        """g (float[n,f,t] x) => (float[a,b,c] y)
        { c = Conv<strides = [2]>(x, w0)  r = Relu(c)  y = Add(r, positions) }""",
        w0=(4, 80, 2),
        positions=(4, 1500),
    )
    assert check(model).diagnoses[0].in_model.trtexec_args[1] == "--optShapes=x:1x80x3000"


def test_onnx_runtime_finds_a_limit_that_shapes_alone_do_not_show(check):
    """Positions start at 2, so a table of 40 serves 38 tokens."""
    model = parse(
        """g (float[n,s] x) => (float[a,b,c] y) <int64[1] zero = {0}, int64[1] one = {1},
            int64 two = {2}, int64 step = {1}>
        {
            s = Shape<start = 1>(x)  kinds = Slice(buffer, zero, s, one)  sum = Add(x, kinds)
            length = Squeeze(s)  end = Add(length, two)  places = Range(two, end, step)
            found = Gather(positions, places)  e = Unsqueeze(sum, zero)  y = Add(e, found)
        }""",
        buffer=(1, 40),
        positions=(40,),
    )
    (diagnosis,) = check(model, profile("1x1 1x99 1x99")).diagnoses
    assert diagnosis.in_model.trtexec_args[2] == "--maxShapes=x:1x38"


def test_a_bare_squeeze_is_blamed_and_not_the_profile(check):
    model = parse("g (float[n,8,1,1] x) => (float[a,b] y) { r = Relu(x)  y = Squeeze(r) }")
    report = check(model, profile("1x8x1x1 4x8x1x1 8x8x1x1"))
    assert [fix.after for fix in report.diagnoses[0].fixes] == ["x = x.select(3, 0).select(2, 0)"]
    assert [note for note in report.notes if not note.harmless] == []


def test_the_graph_has_the_shapes_at_which_it_fails(check):
    report = check(cases.skip_connection(), profile("1x3x32x32 1x3x48x48 2x3x99x99"))
    (diagnosis,) = report.diagnoses
    assert "cannot join 2x3x96x96 and 2x3x99x99 along axis 1" in diagnosis.cause
    assert diagnosis.in_model.neighbourhood[0].output == "float 2x3x99x99"


def test_shapes_that_a_fixed_input_ignores_are_a_warning(check):
    model = parse("g (float[1,3,4] x, float[n] b) => (float[1,3,4] y) { y = Add(x, b) }")
    notes = check(model, cases.BATCHES | profile("4 4 4", "b")).notes
    assert any("fixes x as 1x3x4" in note.detail for note in notes)


def test_a_position_table_that_tensorrt_outruns_in_silence_is_a_warning(check):
    """As in RoBERTa, positions count the tokens that are not padding, and start at 2."""
    model = parse(
        """g (int64[n,s] x) => (float[a,b,c] y) <int64 one = {1}>
        {
            pad = Equal(x, one)  real = Not(pad)  ones = Cast<to = 7>(real)
            count = CumSum(ones, one)  places = Add(count, one)  zeros = Sub(count, count)
            kind = Gather(kinds, zeros)  word = Gather(words, x)  place = Gather(positions, places)
            y = Sum(kind, word, place)
        }""",
        kinds=(2, 4),
        words=(300, 4),
        positions=(42, 4),
    )
    (note,) = (n for n in check(model, profile("1x1 1x16 2x64")).notes if not n.evidence)
    assert "--maxShapes=x:2x40" in note.fixes[0].flags
    assert "in positions (float 42x4)" in note.detail
    assert all(n.evidence for n in check(model, profile("1x1 1x16 2x40")).notes)


def test_the_fix_for_a_conditional_squeeze_has_its_axis(check):
    model = parse("""g (float[n,8] x) => (float[] y) <int64[1] one = {1}, int64[1] axis = {0}> {
        n = Shape<end = 1>(x)  single = Equal(n, one)  y = If(single) <
            then_branch = t () => (float[] o) { o = Squeeze(x, axis) },
            else_branch = e () => (float[] p) { p = Identity(x) }> }""")
    _, fix = check(model, profile("1x8 4x8 8x8")).diagnoses[0].fixes
    assert (fix.before, fix.after) == ("y = x.squeeze(0)", "y = x")
