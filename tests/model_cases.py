"""Small models with the faults of real ones."""

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

from trt_triage.shapes import SHAPE_FLAGS, profile_from_flags

HEADER = '<ir_version: 8, opset_import: ["" : 18, "local" : 1]>'
LOCAL = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'


def parse(text, **weights):
    """Keywords are random weights, by their shapes. Nodes are named as PyTorch names them."""
    model = onnx.parser.parse_model(HEADER + text)
    random = np.random.default_rng(0)
    for name, shape in weights.items():
        values = random.standard_normal(shape, dtype=np.float32)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    for node in model.graph.node:
        node.name = f"/block/{node.output[0]}/{node.op_type}"
    return model


def profile(shapes, names="x"):
    """From min, opt and max, with spaces between them."""
    specs = (",".join(f"{name}:{shape}" for name in names.split()) for shape in shapes.split())
    return profile_from_flags(dict(zip(SHAPE_FLAGS[1:], specs, strict=True)))


IMAGES = profile("1x3x16x16 2x3x32x32 4x3x64x64")


PART_STATIC = profile("1x3 2x3 4x3") | profile("3x3 3x3 3x3", "m")


def part_static():
    return parse("""g (float[n,3] x, float[3,3] m) => (float d, float[3,3] r, float[n,3] y)
        { d = Det(m)  r = Relu(m)  y = local.Secret(x) }""")


def wildcard_channels():
    """Two grouped Convs behind views with -1. TensorRT's message names no node."""
    return parse(
        """g (float[n,3,h,w] x) => (float[a,b,c,d] y)
        <int64[1] minus = {-1}, int64[1] two = {2}>
        {
            n = Shape<end = 1>(x)  full = Shape<start = 2>(x)  hw = Div(full, two)
            split = Concat<axis = 0>(n, two, minus, hw)  joined = Concat<axis = 0>(n, minus, hw)
            f = Conv<strides = [2,2]>(x, w0)  r = Relu(f)  m = Conv(r, w3)  skip = Reshape(m, split)
            p = Reshape(r, split)  q = Concat<axis = 2>(p, skip)  v = Reshape(q, joined)
            c = Conv<group = 2, pads = [1,1,1,1]>(v, w1)
            p2 = Reshape(c, split)  q2 = Concat<axis = 2>(p2, skip)  v2 = Reshape(q2, joined)
            c2 = Conv<group = 2, pads = [1,1,1,1]>(v2, w2)
            y = Relu(c2)
        }""",
        w0=(64, 3, 1, 1),
        w1=(64, 96, 3, 3),
        w2=(32, 96, 3, 3),
        w3=(128, 64, 1, 1),
    )


def crop():
    """Halves the image, crops 4 from each side and convolves: it needs 21 pixels."""
    return parse(
        """g (float[n,3,h,w] x) => (float[a,b,c,d] y) <int64[8] pads = {0,0,-4,-4,0,0,-4,-4}>
        { f = Conv<strides = [2,2]>(x, w0)  r = Relu(f)  p = Pad(r, pads)  y = Conv(p, w1) }""",
        w0=(8, 3, 1, 1),
        w1=(8, 8, 3, 3),
    )


def position_table():
    """Takes up to 40 tokens."""
    return parse(
        """g (int64[n,s] x, float[n,s] mask) => (float[a,b,c] y)
        <int64[1] zero = {0}, int64[1] last = {2}>
        {
            words = Gather(vocabulary, x)  s = Shape<start = 1>(x)
            places = Slice(positions, zero, s, zero)  sum = Add(words, places)
            m = Unsqueeze(mask, last)  y = Mul(sum, m)
        }""",
        vocabulary=(100, 16),
        positions=(40, 16),
    )


def skip_connection():
    """Quarters and quadruples the image."""
    return parse(
        """g (float[n,3,h,w] x) => (float[a,b,c,d] y)
        {
            d = MaxPool<kernel_shape = [4,4], strides = [4,4]>(x)
            u = ConvTranspose<strides = [4,4]>(d, w0)  y = Concat<axis = 1>(u, x)
        }""",
        w0=(3, 3, 4, 4),
    )


def uint8_image():
    return parse(
        """g (uint8[1,8,8,3] x) => (float[1,4,8,8] y) <int64[3] bgr = {2,1,0}>
        {
            t = Transpose<perm = [0,3,1,2]>(x)  f = Gather<axis = 1>(t, bgr)
            c = Cast<to = 1>(f)  y = Conv(c, w0)
        }""",
        w0=(4, 3, 1, 1),
    )


def many_blockers():
    """Two Dets, a TopK whose K is too large beside one whose K is not, and an unknown plugin."""
    return parse(
        """g (float[2,4,4] x, float[8000] z) => (float[2] y, float[9] few, float[5000] out)
        <int64[1] small = {9}, int64[1] large = {5000}>
        {
            r = Relu(x)  d1 = Det(r)  d2 = Det(x)  y = Add(d1, d2)
            few, i = TopK(z, small)  lots, j = TopK(z, large)
            own = local.Secret(lots)  out = Relu(own)
        }"""
    )


def masked_sum():
    return parse(
        """g (float[n,4] x) => (float y) <float zero = {0}>
        {
            mask = Greater(x, zero)  where = NonZero(mask)  t = Transpose(where)
            picked = GatherND(x, t)  y = ReduceSum<keepdims = 0>(picked)
        }"""
    )


NESTED = {
    "if": """g (float[2,4,4] x, bool c) => (float[2] y) { r = Relu(x)  y = If(c) <
        then_branch = t () => (float[2] o) { m = Neg(r)  o = Det(m) },
        else_branch = e () => (float[2] o) <int64[2] axes = {1,2}>
            { o = ReduceSum<keepdims = 0>(r, axes) }> }""",
    "loop": """g (float[2,4,4] x, float[2] s, int64 n) => (float[2] y) <bool go = {1}> {
        r = Relu(x)  y = Loop(n, go, s) <body = b (int64 i, bool c, float[2] v) =>
            (bool d, float[2] o) { d = Identity(c)  m = Det(r)  o = Add(v, m) }> }""",
    "function": f"""g (float[2,4,4] x) => (float[2] y) {{ r = Relu(x)  y = local.outer(r) }}
        {LOCAL} outer (a) => (b) {{ m = Neg(a)  b = local.inner(m) }}
        {LOCAL} inner (a) => (b) {{ m = Det(a)  b = Abs(m) }}""",
}
"""A Det, which no TensorRT has, at some depth."""


def frozen_view(target="2,-1", last="Relu"):
    """Exported with a batch of 2, which its view keeps."""
    return parse(
        f"""g (float[n,3,4] x) => (float[2,5] y) <int64[2] s = {{{target}}}>
        {{ r = Relu(x)  v = Reshape(r, s)  m = MatMul(v, w0)  y = {last}(m) }}""",
        w0=(12, 5),
    )


BATCHES = profile("1x3x4 3x3x4 8x3x4")
