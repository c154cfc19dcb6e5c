"""Small models that each rewrite must fit, and near misses that it must leave alone."""

import math
import re
import zlib
from dataclasses import dataclass, field

import numpy as np
import onnx

from trt_triage.graph.protos import declared_dims, runtime_inputs
from trt_triage.shapes import ShapeRange

RANGES = {"n": (1, 2, 4), "h": (8, 16, 33), "w": (8, 12, 20), "one": (1, 1, 1), "two": (2, 3, 4)}
RANGES |= {"even": (8, 16, 32), "wide": (8, 16, 32)}
"""The profile of each dynamic dimension, by its name."""


@dataclass
class Case:
    rewrite: str
    text: str
    op: str | None = None
    """The operator that TensorRT blames."""
    gone: str | None = None
    """An operator that the rewritten model must be without."""
    opset: int = 17
    rtx_refuses: bool = True
    """False when only older releases need the rewrite."""
    nests: bool = True
    """False when its proof needs the nodes to run unconditionally."""
    like: str | None = field(default=None, repr=False)
    """For a model that is not valid ONNX, a valid one that it must come to equal."""

    def model(self, text=None):
        return parse(text or self.text, self.opset)


def parse(text, opset=17):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1, "com.microsoft": 1]>'
    return onnx.parser.parse_model(header + text)


def profile_of(model):
    declared = {value.name: declared_dims(value) for value in runtime_inputs(model.graph)}
    return {
        name: ShapeRange(*zip(*(RANGES.get(dim, (dim,) * 3) for dim in dims), strict=True))
        for name, dims in declared.items()
        if set(dims) & set(RANGES)
    }


def resize(attributes, target="int64[4] t = {1, 2, 5, 7}", dims="1, 2, h, w"):
    inputs = "x, , , t" if target.startswith("int64") else "x, , t"
    return Case(
        "antialias-as-matmul",
        f"""g (float[{dims}] x) => (float[?, ?, ?, ?] y) <{target}>
        {{ y = Resize <antialias = 1, {attributes}> ({inputs}) }}""",
        "Resize",
        "Resize",
        18,
    )


def unary(rewrite, call, opset=17, out="float", rtx_refuses=False, constants=""):
    op = call.split()[0]
    text = f"g (float[n, 4, h] x) => ({out}[?, ?, ?] y) {constants} {{ y = {call} }}"
    return Case(rewrite, text, op, op, opset, rtx_refuses)


def on_integers(rewrite, call, opset=18, rtx_refuses=False):
    text = f"""g (float[n, h] x) => (int32[?, ?] y) <float k = {{50}}, int32 c = {{7}},
    int32 m = {{-7}}, int32 gaps = {{108}}, int32 two = {{2}}>
    {{ big = Mul (x, k)  i = Cast <to = 6> (big)  y = {call} }}"""
    return Case(rewrite, text, call.split()[0], call.split()[0], opset, rtx_refuses)


def masked(rewrite, body, out="float[n, 3, h] y", mask="mask = Greater (x, half)"):
    text = f"""g (float[n, 3, h] x) => ({out}) <float half = {{0.5}}, int64[1] flat = {{-1}}> {{
        {mask}  where = NonZero (mask)  at = Transpose (where)  picked = GatherND (x, at)
        {body} }}"""
    return Case(rewrite, text, "NonZero", "NonZero")


def scales_from_sizes(factor, mode):
    text = f"""g (float[n, 2, h, w] x) => (float[?, ?, ?, ?] y)
        <int64[1] from = {{2}}, int64[1] to = {{4}}, float[2] ones = {{1, 1}}, int64 two = {{2}}> {{
        shape = Shape (x)  size = Slice (shape, from, to)  wanted = {factor}
        a = Cast <to = 1> (wanted)  b = Cast <to = 1> (size)  ratio = Div (a, b)
        scales = Concat <axis = 0> (ones, ratio)  y = Resize <mode = "{mode}"> (x, scales) }}"""
    return Case("resize-by-size", text, "Resize", "Div" if "Div" not in factor else None, 10, False)


def squeeze_if(dims, out="?, ?"):
    return f"""g (float[{dims}] x) => (float[{out}] y) <int64[1] zero = {{0}},
    int64[1] one = {{1}}> {{
        shape = Shape (x)  first = Gather (shape, zero)  is_one = Equal (first, one)
        z = If (is_one) <
            then_branch = yes () => (float[?, ?] s) {{ s = Squeeze (x, zero) }},
            else_branch = no () => (float[?, ?, ?] k) {{ k = Identity (x) }}>
        y = Relu (z) }}"""


HIDDEN_CHANNELS = """g (float[n, 3, even, wide] x) => (float[?, ?, ?, ?] y)
    <float[3, 3, 1, 1] w0 = {1, 2, 3, 4, 5, 6, 7, 8, 9},
    float[6, 1, 1, 1] w1 = {1, -2, 3, 4, -5, 6},
     int64[1] free = {-1}, int64[1] two = {2}> {
    small = Conv <strides = [2, 2]> (x, w0)
    batch = Shape <end = 1> (x)  size = Shape <start = 2> (x)
    half = Div (size, two)  target = Concat <axis = 0> (batch, free, half)
    twice = Concat <axis = 1> (small, small)  view = Reshape (twice, target)  active = Relu (view)
    [conv] y = ConvTranspose (active, w1) }"""

TORCH_PAD = """g (float[n, 3, h, w] x) => (float[?, ?, ?, ?] y)
    <int64[1] zero = {0}, int64[1] back = {-1}, int64[1] start = {-9223372036854775807},
     int64[2] pairs = {-1, 2}, int64[1] four = {4}, int64[1] one = {1}> {
    size = Shape <start = 2> (x)  extra = Div (size, four)
    given = Concat <axis = 0> (one, extra, zero)
    zeros = ConstantOfShape <value = int64[1] {0}> (four)  all = Concat <axis = 0> (given, zeros)
    table = Reshape (all, pairs)  reversed = Slice (table, back, start, zero, back)
    sides = Transpose <perm = [1, 0]> (reversed)  flat = Reshape (sides, back)
    pads = Cast <to = 7> (flat)  y = Pad (x, pads) }"""

UINT8_IMAGE = """g (uint8[n, h, w, 3] x) => (float[n, 3, h, w] y) <int64[3] bgr = {2, 1, 0}> {
    [permute] t = Transpose <perm = [0, 3, 1, 2]> (x)  f = Gather <axis = 1> (t, bgr)
    y = Cast <to = 1> (f) }"""

DYNAMICALLY_QUANTIZED = """g (float[n, 3] x) => (float[n, 2] y)
    <uint8[3, 2] w = {1, 200, 30, 4, 150, 60}, uint8 wz = {128}, float ws = {0.01}> {
    q, scale, zero = DynamicQuantizeLinear (x)  i = MatMulInteger (q, w, zero, wz)
    f = Cast <to = 1> (i)  both = Mul (scale, ws)  y = Mul (f, both) }"""

SIDE_OUTPUT = """g (float[n, 3, 3] x) => (float[n, 3, 3] y, float[n] extra)
    { y = Relu (x)  [det] extra = Det (x) }"""

STEADY_TOP_K = """g (float[n, h] x) => (float[n, ?] y, int64[n, ?] at) <int64[1] most = {5}> {
    size = Shape <start = 1> (x)  k = Min (size, most)  y, at = TopK (x, k) }"""

NORM = "<float[4] s = {1, 2, 3, 4}, float[4] b = {4, 3, 2, 1}>"


def weights(name, *dims, kind="float"):
    values = np.random.default_rng(zlib.crc32(name.encode())).normal(0, 0.5, math.prod(dims))
    return (
        f"{kind}[{', '.join(map(str, dims))}] {name} = {{{', '.join(map(str, values.round(3)))}}}"
    )


def fused(body, inputs="", opset=17, out="float[?, ?, ?] y"):
    shapes = {"g": [4], "b": [4], "c": [4], "w": [4, 12], "wb": [12], "words": [30, 4]}
    shapes |= {"places": [40, 4], "kinds": [2, 4], "filters": [2, 8, 1], "m": [4, 4]}
    used = [weights(n, *dims) for n, dims in shapes.items() if n in re.findall(r"\w+", body)]
    op = re.findall(r"ms\.(\w+)|$", body)[0] or "SimplifiedLayerNormalization"
    given = inputs if "ids" in inputs or " x" in inputs else f"float[n, h, 4] x{inputs}"
    constants = f"<{', '.join(used)}>" * bool(used)
    text = f"g ({given}) => ({out}) {constants} {{ {body.replace('ms.', 'com.microsoft.')} }}"
    return Case("expand-fused", text, op, op, opset, rtx_refuses=False, nests=False)


def stft(call, dims="n, 64, 1"):
    text = f"""g (float[{dims}] x) => (float[?, ?, ?, ?] y) <int64 step = {{3}}, int64 n = {{16}},
    {weights("window", 16)}> {{ {call} }}"""
    return Case("stft-as-conv", text, "STFT", "STFT", rtx_refuses=False)


def sorted_integers(attributes, k="Shape <end = 1> (x)"):
    text = f"""g (int64[h, n] x) => (int64[?, ?] y, int64[?, ?] at) <int64[1] one = {{1}}>
    {{ k = {k}  y, at = TopK {attributes} (x, k) }}"""
    return Case("top-k-by-ranks", text, "TopK", "TopK", rtx_refuses=False)


FITS = [
    stft("y = STFT (x, step, window)"),
    stft("y = STFT <onesided = 0> (x, step, , n)"),
    stft("y = STFT <onesided = 0> (x, step, window, n)", "1, 64, 2"),
    stft("hann = Abs (window)  y = STFT (x, step, hann, n)"),
    sorted_integers("<axis = 0>"),
    Case(
        "resize-as-gather",
        """g (int32[n, 2, h, w] x) => (int32[?, ?, ?, ?] y) <float[4] s = {1, 1, 2, 0.3}> { y =
        Resize <nearest_mode = "floor", coordinate_transformation_mode = "asymmetric">
        (x, , s) }""",
        "Resize",
        "Resize",
    ),
    Case(
        "resize-as-gather",
        """g (float[1, 2, h] x) => (float[?, ?, ?] y) <float[3] s = {1, 1, 2.5}, int64 zero = {0},
        int64 one = {1}, float three = {3}> { top = ReduceMax <keepdims = 0> (x)  t = Tanh (top)
        few = Add (t, three)  count = Cast <to = 7> (few)  at = Range (zero, count, one)
        part = Gather <axis = 2> (x, at)  y = Resize <mode = "linear"> (part, , s) }""",
        "Resize",
        "Resize",
        rtx_refuses=False,
        nests=False,
    ),
    sorted_integers("<largest = 0>", "Identity (one)"),
    *(fused(f"y = ms.{call}") for call in ("Gelu (x)", "BiasGelu (x, b)", "FastGelu (x, b)")),
    fused("y = ms.QuickGelu <alpha = 1.5> (x)"),
    fused("y = SimplifiedLayerNormalization <axis = -1, epsilon = 1e-3> (x, g)", opset=14),
    fused("r = Relu (x)  y = ms.SkipLayerNormalization <epsilon = 1e-3> (x, r, g, b, c)"),
    fused("r = Relu (x)  y = ms.SkipLayerNormalization <epsilon = 1e-3> (x, r, g)", opset=12),
    fused("""r = Relu (x)  a, , , sum = ms.SkipSimplifiedLayerNormalization <epsilon = 1e-3>
        (x, r, g, c)  y = Add (a, sum)"""),
    fused("y = ms.Attention <num_heads = 2> (x, w, wb, mask)", ", int32[n, h] mask"),
    fused("y = ms.Attention <num_heads = 2, unidirectional = 1, scale = 0.3> (x, w, wb)"),
    fused("y = ms.MultiHeadAttention <num_heads = 2> (x, x, x, wb, mask)", ", int32[n, h] mask"),
    fused(
        """e, lengths = ms.EmbedLayerNormalization (ids, segments, words, places, kinds, g, b, mask)
        y = ms.Attention <num_heads = 1> (e, w, wb, lengths)""",
        "int32[n, h] ids, int32[n, h] segments, int32[n, h] mask",
        12,
    ),
    fused("y = ms.FusedMatMul <alpha = 0.5, transB = 1> (x, x)"),
    fused("y = ms.FusedMatMul <transBatchA = 1, transBatchB = 1, transA = 1> (x, x)"),
    fused(
        'y = ms.FusedGemm <activation = "LeakyRelu", activation_alpha = 0.3> (x, m, b)',
        "float[n, 4] x",
        out="float[?, ?] y",
    ),
    fused(
        'y = ms.FusedConv <activation = "Clip", activation_params = [0.0, 0.6]> (x, filters)',
        "float[n, 8, h] x",
    ),
    *(
        Case(
            rewrite,
            """g (float[3, 2, h] x, float[3, h] u) => (float[3, 2, h] y)
            <int64[3, 2] at = {0, 1, -1, 0, 0, 1}>
            { y = ScatterND <reduction = "max"> (x, at, u) }""",
            "ScatterND",
            "ScatterND",
            18,
            rtx_refuses=rewrite != "scatter-by-element",  # It is not offered for RTX.
        )
        for rewrite in ("scatter-by-element", "scatter-as-reduction")
    ),
    Case("pin-channels", HIDDEN_CHANNELS),
    Case("pin-wildcards", HIDDEN_CHANNELS, nests=False),
    Case(
        "pin-wildcards",
        """g (float[n, 4, h] x) => (float[?, ?, ?] y) <int64[1] free = {-1}, int64[1] one = {1}>
        { batch = Shape <end = 1> (x)  size = Shape <start = 2> (x)  half = Div (size, size)
        same = Mul (size, half)  target = Concat <axis = 0> (batch, free, same)
        y = Reshape (x, target) }""",
        rtx_refuses=False,
    ),
    *(
        on_integers("integer-arithmetic", call)
        for call in ("Abs (i)", "Neg (i)", "Relu (i)", "Sign (i)", "Clip (i, m, c)", "Pow (i, two)")
    ),
    *(
        Case(
            "integer-arithmetic",
            f"g (int32[n, h] x) => (int64[n] y) {{ y = {op} <axis = 1, keepdims = 0{more}> (x) }}",
            op,
            rtx_refuses=False,
        )
        for op, more in (("ArgMax", ""), ("ArgMin", ""), ("ArgMax", ", select_last_index = 1"))
    ),
    Case(
        "integer-arithmetic",
        "g (int32[n, 2] x) => (int32[n, 1] y) <int32[2, 1] w = {50257, 1}> { y = MatMul (x, w) }",
        "MatMul",
        "MatMul",
    ),
    Case(
        "bfloat16-as-float",
        """g (float[n, 2] x) => (float[n, 2] y) <bfloat16[2] w = {16256, 16448}>
        { f = Cast <to = 1> (w)  y = Add (x, f) }""",
        rtx_refuses=False,
    ),
    Case(
        "drop-default-reduction",
        """g (float[n, 2] x) => (float[n, 2] y) <int64[1, 2] at = {0, 1}, float[1] v = {5}>
        { y = ScatterND <reduction = "none"> (x, at, v) }""",
        "ScatterND",
        rtx_refuses=False,
    ),
    Case(
        "dequantize-bias",
        """g (float[n, 2] x) => (float[n, 2] y) <int32[2] q = {70000, -3}, float s = {0.01}>
        { b = DequantizeLinear (q, s)  y = Add (x, b) }""",
        "DequantizeLinear",
        "DequantizeLinear",
    ),
    Case("flatten-pads", TORCH_PAD, "Pad", "Transpose", rtx_refuses=False),
    scales_from_sizes("Mul (size, two)", "nearest"),
    scales_from_sizes("Mul (size, two)", "linear"),
    scales_from_sizes("Constant <value = int64[2] {4, 4}> ()", "nearest"),
    Case(
        "fold-constants",
        """g (float[n, 9] x) => (float[n, ?] y, int64[n, ?] at) <int64[1] three = {3},
        int64[1] one = {1}> {
        shape = Shape (x)  size = Gather <axis = 0> (shape, one)  k = Div (size, three)
        y, at = TopK (x, k) }""",
        "TopK",
        "Div",
        rtx_refuses=False,
    ),
    Case(
        "fold-constants",
        """g (float[n, 1, h] x) => (float[n, 2, h] y) <float[2, 1, 1] v = {3, -4}, float g = {2}>
        { norm = ReduceL2 (v)  unit = Div (v, norm)  w = Mul (unit, g)  y = Conv (x, w) }""",
        "Conv",
        "ReduceL2",
        rtx_refuses=False,
    ),
    *(
        Case(
            "sequence-as-slice",
            f"""g (float[n, h] x) => (float[{dims}] y) <int64 last = {{-1}}>
            {{ r = Relu (x)  both = SequenceConstruct (x, r)  y = {call} }}""",
            "SequenceConstruct",
            "SequenceConstruct",
        )
        for call, dims in (
            ("SequenceAt (both, last)", "n, h"),
            ("ConcatFromSequence <axis = -1, new_axis = 1> (both)", "n, h, 2"),
        )
    ),
    Case("freeze-parameters", STEADY_TOP_K, "TopK", "Min", rtx_refuses=False),
    Case(
        "clip-as-min-max",
        """g (float[n, h] x) => (float[n, h] y) <float high = {1}>
        { low = ReduceMean <keepdims = 0> (x)  y = Clip (x, low, high) }""",
        "Clip",
        "Clip",
        rtx_refuses=False,
    ),
    Case("widen-integers", UINT8_IMAGE),
    Case(
        "widen-integers",
        """g (uint8[n, h] x) => (uint8[h, n] y) <uint8 c = {200}>
        { a = Add (x, c)  b = Mul (a, x)  d = Sub (c, b)  y = Transpose (d) }""",
    ),
    Case(
        "widen-integers",
        """g (int32[n, h] x) => (float[n, h] y) <int32 k = {40000}>
        { big = Mul (x, k)  short = Cast <to = 5> (big)  y = Cast <to = 1> (short) }""",
    ),
    Case(
        "double-as-float",
        """g (float[n, h] x) => (float[n, h] y) <double c = {0.1}>
        { d = Cast <to = 11> (x)  e = Mul (d, c)  r = Relu (e)  y = Cast <to = 1> (r) }""",
        rtx_refuses=False,
    ),
    Case(
        "retype-interface",
        "g (int16[n, h] x) => (int16[h, n] y) { t = Transpose (x)  y = Add (t, t) }",
    ),
    Case(
        "retype-interface",
        """g (double[n, 1, h] x) => (double[n, 1, h] y) <double[1, 1, 1] w = {3}>
        { y = Conv (x, w) }""",
        rtx_refuses=False,
    ),
    Case(
        "bool-as-integer",
        "g (bool[n, h] a, bool[n, h] b) => (bool[n, h] y) { y = Equal (a, b) }",
        "Equal",
        rtx_refuses=False,
    ),
    Case(
        "match-types",
        """g (int32[n] a, int64[n] b) => (int64[?] y)
        { c = Add (a, b)  d = Neg (c)  y = Concat <axis = 0> (a, d) }""",
        like="""g (int32[n] a, int64[n] b) => (int64[?] y)
        { l = Cast <to = 7> (a)  c = Add (l, b)  d = Neg (c)  y = Concat <axis = 0> (l, d) }""",
    ),
    Case(
        "bool-as-integer",
        "g (bool[n, h] x) => (bool[n, 1] y) <int64[1] axes = {1}> { y = ReduceMin (x, axes) }",
        "ReduceMin",
        opset=20,
    ),
    Case(
        "match-types",
        "g (bool[n, h] x) => (int64[n, h] y) <int64 axis = {1}> { y = CumSum (x, axis) }",
        "CumSum",
        like="""g (bool[n, h] x) => (int64[n, h] y) <int64 axis = {1}>
        { i = Cast <to = 7> (x)  y = CumSum (i, axis) }""",
    ),
    Case(
        "integers-as-floats",
        """g (bool[n, h] x) => (int64[n, 3] y, int64[n, 3] at) <int64[1] k = {3}, int64 a = {1}>
        { i = Cast <to = 7> (x)  counts = CumSum (i, a)  y, at = TopK (counts, k) }""",
        "TopK",
        rtx_refuses=False,
    ),
    Case(
        "integer-range",
        """g (float[h] x) => (float[h] y) <float zero = {0}, float one = {1}>
        { size = Size (x)  end = Cast <to = 1> (size)  r = Range (zero, end, one)
        y = Add (x, r) }""",
        rtx_refuses=False,
    ),
    Case("take-branch", squeeze_if("two, 3, h", out="?, ?, ?"), "If", "If", rtx_refuses=False),
    Case("take-branch", squeeze_if("one, 3, h"), "If", "If", rtx_refuses=False),
    Case("keep-dimension", squeeze_if("n, 3, h"), "If", "If"),
    Case(
        "squeeze-axes",
        "g (float[two, one, h] x) => (float[?, ?] y) { y = Squeeze (x) }",
        rtx_refuses=False,
    ),
    resize('mode = "linear", exclude_outside = 1'),
    resize('mode = "linear"'),
    resize('mode = "cubic", cubic_coeff_a = -0.5, exclude_outside = 1'),
    resize('mode = "cubic"', dims="1, 2, 19, 4"),
    resize('mode = "linear", coordinate_transformation_mode = "align_corners"'),
    resize('mode = "linear", coordinate_transformation_mode = "pytorch_half_pixel"'),
    resize('mode = "linear"', "float[4] t = {1, 1, 0.6, 2}", "n, 2, h, w"),
    masked("masked-indexing", "new = Mul (picked, half)  y = ScatterND (x, at, new)"),
    masked(
        "masked-indexing",
        "count = Shape (picked)  new = Expand (half, count)  y = ScatterND (x, at, new)",
    ),
    masked(
        "masked-indexing",
        "new = Sin (picked)  y = ScatterND (x, at, new)",
        mask="""rows = ReduceMax <axes = [2], keepdims = 0> (x)  twice = Add (half, half)
        mask = Greater (rows, twice)""",
    ),
    *(
        masked("masked-indexing", f"e = Exp (picked)  y = {op} <keepdims = 0> (e)", "float y")
        for op in ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin")
    ),
    Case(
        "unused-outputs",
        "g (float[n, 1, h] x) => (float[n, 1, ?] y) { y, at = MaxPool <kernel_shape = [2]> (x) }",
        "MaxPool",
    ),
    Case(
        "unused-outputs",
        "g (float[3, 3] x) => (float[3, 3] y) { y = Relu (x)  d = Det (x) }",
        "Det",
        "Det",
    ),
    masked(
        "masked-indexing",
        """all = Reshape (x, flat)  zero = Constant <value_ints = [0]> ()
        count = Shape <end = 1> (at)
        some = Slice (all, zero, count)  y = ScatterND (x, at, some)""",
    ),
    Case(
        "masked-indexing",
        """g (float[n, h, 2] x, bool[n, h] mask) => (float[n, h, 2] y)
        <float[2, 2] w = {1, 2, -3, 4}, float[2] b = {5, 6}> {
        where = NonZero (mask)  at = Transpose (where)  rows = GatherND (x, at)
        l = Gemm <transB = 1> (rows, w, b)  s = Softmax (l)  y = ScatterND (x, at, s) }""",
        "NonZero",
        "NonZero",
    ),
    Case("top-k-with-bound", STEADY_TOP_K.replace("{5}", "{20}"), "TopK", rtx_refuses=False),
    Case("top-k-with-bound", STEADY_TOP_K.replace("Min (", "Sub ("), "TopK", rtx_refuses=False),
    *(
        Case(
            "sequence-as-slice",
            f"""g (float[n, h] x) => (float[{dims}] y) <int64 at = {{{index}}}, int64 five = {{5}},
            int64[1] three = {{3}}> {{ size = Shape <start = 1> (x)  rest = Sub (size, three)
            sizes = Concat <axis = 0> (three, rest)
            pieces = SplitToSequence {arguments}  y = SequenceAt (pieces, at) }}""",
            "SplitToSequence",
            "SplitToSequence",
        )
        for arguments, index, dims in (
            ("<axis = 1, keepdims = 0> (x)", -2, "n"),
            ("<axis = 1> (x, five)", 1, "n, ?"),
            ("<axis = 1> (x, sizes)", 0, "n, ?"),
            ("<axis = -1> (x, sizes)", -1, "n, ?"),
        )
    ),
    *(
        on_integers("expand-elementary", f"Bitwise{op} (gaps, i)", rtx_refuses=True)
        for op in ("And", "Or", "Xor")
    ),
    Case(
        "widen-integers",
        """g (uint8[n, h] x) => (uint8[n, h] y) <uint8 two = {2}>
        { l = BitShift <direction = "LEFT"> (x, two)
        y = BitShift <direction = "RIGHT"> (l, two) }""",
    ),
    *(
        Case(
            "scatter-as-reduction",
            f"""g (float[3, 4] x, int64[2, 5] at, float[2, 5] u) => (float[3, 4] y)
            {{ y = ScatterElements <reduction = "{reduction}", axis = 1> (x, at, u) }}""",
            opset=18,
        )
        for reduction in ("max", "min", "mul")
    ),
    Case("state-allowzero", TORCH_PAD, rtx_refuses=False),
    Case("shape-as-slice", STEADY_TOP_K, rtx_refuses=False),
    Case("drop-outputs", SIDE_OUTPUT, "Det", "Det"),
    *(
        Case(
            "max-pool-by-windows",
            f"""g (float[n, 2, h, w] x) => (float[n, 2, ?, ?] y, int64[n, 2, ?, ?] at)
            {{ r = Relu (x)  y, at = MaxPool <{attributes}> (r) }}""",
        )
        for attributes in (
            "kernel_shape = [2, 2], strides = [2, 2]",
            "kernel_shape = [1, 1]",
            "kernel_shape = [2, 3], strides = [3, 2], dilations = [2, 1], ceil_mode = 1",
            "kernel_shape = [3, 2], strides = [2, 1], pads = [1, 0, 1, 1], ceil_mode = 1",
        )
    ),
    Case(
        "expand-normalization",
        f"""g (float[n, h, 4] x) => (float[n, h, 4] y, float[n, h, 1] m, float[n, h, 1] r) {NORM}
        {{ y, m, r = LayerNormalization (x, s, b) }}""",
        "LayerNormalization",
        "LayerNormalization",
    ),
    unary("expand-normalization", "InstanceNormalization (x, s, b)", constants=NORM),
    unary(
        "expand-normalization", "GroupNormalization <num_groups = 2> (x, s, b)", 21, constants=NORM
    ),
    unary("expand-normalization", "RMSNormalization (x, s)", 23, constants="<float[1] s = {2}>"),
    unary("expand-function", "Gelu (x)", 20),
    unary("expand-function", 'Gelu <approximate = "tanh"> (x)', 20),
    unary("expand-function", "Mish (x)", 18),
    unary("expand-function", "HardSwish (x)"),
    *(
        Case(
            "affine-grid-as-matmul",
            f"""g (float[n, {rank}, {rank + 1}] x) => (float[{"?, " * (rank + 1)}{rank}] y)
            <int64[{rank + 1}] rest = {{{rest}}}> {{ batch = Shape <end = 1> (x)
            size = Concat <axis = 0> (batch, rest)
            y = AffineGrid <align_corners = {corners}> (x, size) }}""",
            "AffineGrid",
            "AffineGrid",
            20,
        )
        for rank, rest, corners in ((2, "1, 5, 4", 0), (2, "1, 1, 4", 0), (3, "1, 2, 5, 4", 1))
    ),
    on_integers("expand-elementary", "Mod (i, c)"),
    on_integers("expand-elementary", "Mod (i, m)"),
    on_integers("expand-elementary", "Mod <fmod = 1> (i, c)"),
    on_integers("expand-elementary", "BitwiseAnd (i, c)", rtx_refuses=True),
    on_integers("expand-elementary", "BitwiseNot (i)", rtx_refuses=True),
    Case(
        "expand-elementary",
        """g (bool[n, h] a, bool[n, h] b) => (int64[n, h] y)
        { i = Cast <to = 7> (a)  j = Cast <to = 7> (b)  y = BitwiseOr (i, j) }""",
        "BitwiseOr",
        "BitwiseOr",
        18,
    ),
    Case(
        "keep-dimension",
        "g (float[n, 1, h] x) => (float[?, ?] y) { y = Squeeze (x) }",
        rtx_refuses=False,
    ),
    unary("expand-elementary", "Trilu (x)"),
    unary("expand-elementary", "Trilu <upper = 0> (x, k)", constants="<int64 k = {-1}>"),
    *(
        Case(
            "expand-elementary",
            f"""g (float[n, h] x) => (bool[n, h] y)
            {{ r = Round (x)  l = Log (r)  a = IsNaN (l)  b = Less (r, x)  y = {call} }}""",
            call.split()[0],
            call.split()[0],
            rtx_refuses=False,
        )
        for call in ("IsNaN (l)", "IsInf (l)", "IsInf <detect_negative = 0> (l)", "Xor (a, b)")
    ),
    *(
        unary(
            "pad-as-gather",
            f'Pad <mode = "{mode}"> (x, p)',
            19,
            constants="<int64[6] p = {0, 0, 3, 0, 1, 2}>",
        )
        for mode in ("reflect", "edge", "wrap")
    ),
    Case(
        "col2im-as-gather",
        """g (float[n, 12, 16] x) => (float[n, 2, 8, 6] y) <int64[2] image = {8, 6},
        int64[2] block = {3, 2}>
        { y = Col2Im <strides = [2, 1], dilations = [1, 2], pads = [1, 0, 1, 0]>
        (x, image, block) }""",
        "Col2Im",
        "Col2Im",
        18,
    ),
    *(
        Case(
            "dft-as-matmul",
            f"""g (float[n, 10, 3, {parts}] x) => (float[n, ?, 3, 2] y) <int64 length = {{16}}>
            {{ y = {call} }}""",
            "DFT",
            "DFT",
        )
        for parts, call in (
            (1, "DFT <onesided = 1> (x)"),
            (2, "DFT <inverse = 1> (x)"),
            (2, "DFT (x, length)"),
        )
    ),
    Case(
        "scatter-as-reduction",
        """g (float[3, 2, h] x, float[3, h] u) => (float[3, 2, h] y)
        <int64[3, 2] at = {0, 1, -1, 0, 0, 1}>
        { y = ScatterND <reduction = "add"> (x, at, u) }""",
    ),
    Case(
        "scatter-as-reduction",
        """g (float[3, 4] x, int64[2, 5] at, float[2, 5] u) => (float[3, 4] y)
        { y = ScatterElements <reduction = "add", axis = 1> (x, at, u) }""",
    ),
    Case(
        "dequantize-as-arithmetic",
        """g (float[n, 2] x) => (float[2, n] y) <float[2] s = {0.01, 0.1}, uint8[2] z = {100, 3}>
        { q = QuantizeLinear (x, s, z)  t = Transpose (q)
        y = DequantizeLinear <axis = 0> (t, s, z) }""",
        "DequantizeLinear",
        "QuantizeLinear",
    ),
    Case(
        "reduce-axes-as-attribute",
        """g (float[n, 4, h] x) => (float[n, 2] y) <int64[1] axes = {-1}>
        { a, b = Split <axis = 1, num_outputs = 2> (x)
        y = ReduceMean <keepdims = 0> (b, axes) }""",
        "ReduceMean",
        opset=18,
        rtx_refuses=False,
    ),
]

LOSSY = [
    Case(
        "symmetric-int8",
        """g (float[n, 2, h] x) => (float[n, h, 2] y) <float s = {0.02}, uint8 z = {0},
        float[2] ws = {0.01, 0.02}, uint8[2] wz = {100, 3}, uint8[2, 2] w = {7, 200, 90, 31}> {
        q = QuantizeLinear (x, s, z)  t = Transpose <perm = [0, 2, 1]> (q)
        a = DequantizeLinear (t, s, z)  b = DequantizeLinear (w, ws, wz)  y = MatMul (a, b) }""",
    ),
    Case(
        "resize-in-floats",
        """g (uint8[1, 1, h, w] x) => (uint8[1, 1, 5, 5] y) <int64[4] size = {1, 1, 5, 5}>
        { y = Resize <mode = "linear"> (x, , , size) }""",
    ),
    Case("undo-dynamic-quantization", DYNAMICALLY_QUANTIZED, gone="DynamicQuantizeLinear"),
    Case(
        "cap-top-k",
        """g (float[n, 4000] x) => (float[n, 4000] y, int64[n, 4000] at) <int64[1] k = {4000}>
        { y, at = TopK (x, k) }""",
    ),
]

NEAR_MISSES = [
    # The count follows from the data, however steady it is on random inputs.
    Case(
        "freeze-parameters",
        """g (float[n, h] x) => (float[n, ?] y, int64[n, ?] at) <int64[1] most = {2}> {
        where = NonZero (x)  size = Shape <start = 1> (where)  k = Min (size, most)
        y, at = TopK (x, k) }""",
        "TopK",
    ),
    Case("freeze-parameters", STEADY_TOP_K.replace("{5}", "{20}"), "TopK"),
    Case("fold-constants", STEADY_TOP_K, "TopK"),
    Case("take-branch", squeeze_if("n, 3, h")),
    Case("squeeze-axes", "g (float[n, 1, h] x) => (float[?, ?] y) { y = Squeeze (x) }"),
    Case("flatten-pads", TORCH_PAD.replace("[1, 0]", "[0, 1]")),
    masked(
        "masked-indexing",
        "z = Constant <value_int = 0> ()  new = CumSum (picked, z)  y = ScatterND (x, at, new)",
    ),
    masked(
        "masked-indexing",
        """other = Less (x, half)  w2 = NonZero (other)  at2 = Transpose (w2)
        y = ScatterND (x, at2, picked)""",
    ),
    Case(
        "widen-integers",
        """g (float[2, 2] x) => (float[2, 2] y) <int8[2, 2] q = {1, 2, 3, 4}, float s = {0.1}>
        { t = Transpose (q)  w = DequantizeLinear (t, s)  y = Add (x, w) }""",
    ),
    Case(
        "widen-integers",
        "g (uint8[n] x) => (uint8[n] y) { f = Cast <to = 1> (x)  y = Cast <to = 2> (f) }",
    ),
    Case("drop-outputs", "g (float[3, 3] x) => (float y) { y = Det (x) }", "Det"),
    on_integers("expand-elementary", "BitwiseAnd (i, m)"),
    unary("expand-function", "Det (x)"),
    Case(
        "dequantize-as-arithmetic",
        """g (float[n] x) => (float[n] y) <float s = {0.1}, int8 z = {0}>
        { q = QuantizeLinear (x, s, z)  y = DequantizeLinear (q, s, z) }""",
    ),
    Case(
        "reduce-axes-as-attribute",
        """g (float[n, h] x) => (float[n, 1] y) <int64[1] a = {1}> { m = Mish (x)
        y = ReduceMean (m, a) }""",
        "ReduceMean",
        opset=18,
    ),
]
