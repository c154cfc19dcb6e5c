"""The output shapes, and the conditions on sizes, that ONNX's own inference cannot state.

Proofs leave out the sizes at which a condition fails. So a rule may miss a condition, but must
never state one that a valid run can break.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import zip_longest

import numpy as np

from trt_triage.graph.operators import BROADCASTING
from trt_triage.graph.symbolic.call import Call, Dims, Unknown
from trt_triage.graph.symbolic.grid import Array, Term

_TO_THE_END = 2**31 - 1


def _broadcast(call: Call, *shapes: Dims) -> Dims:
    grid = call.grid

    def join(a: Term, b: Term) -> Term:
        if 1 in (a, b) or (a == b and a is not None):
            return b if a == 1 else a
        wide = [dim for dim in (a, b) if (grid.bounds(dim) or (0,))[0] > 1]
        if len(wide) == 2:
            return call.need_equal(a, b)
        call.need(grid.apply(lambda a, b: (a == b) | (a == 1) | (b == 1), a, b))
        return wide[0] if wide else grid.apply(lambda a, b: np.where(a == 1, b, a), a, b)

    columns = zip_longest(*map(reversed, shapes), fillvalue=1)
    return tuple(reduce(join, column) for column in columns)[::-1]


def _elementwise(call: Call) -> Dims:
    return _broadcast(call, *map(call.shape, range(len(call.inputs))))


def _expand(call: Call) -> Dims:
    return _broadcast(call, call.shape(), call.values(1))


def _layer_normalization(call: Call) -> Dims:
    _broadcast(call, call.shape(), call.shape(1))
    return call.shape()


def _channel_normalization(call: Call) -> Dims:
    call.need_equal(call.shape()[1], call.shape(1)[0])
    return call.shape()


def _matmul(call: Call) -> Dims:
    left, right = call.shape(), call.shape(1)
    call.need_equal(left[-1], right[-2:][0])
    columns = right[-1:] if len(right) > 1 else ()
    return (*_broadcast(call, left[:-2], right[:-2]), *left[-2:-1], *columns)


def _gemm(call: Call) -> Dims:
    rows, inner = call.shape()[:: -1 if call.get("transA") else 1]
    other, columns = call.shape(1)[:: -1 if call.get("transB") else 1]
    call.need_equal(inner, other)
    return rows, columns


def _concat(call: Call) -> Dims:
    shapes = [call.shape(index) for index in range(len(call.inputs))]
    axis = call.get("axis") % len(shapes[0])
    shapes = [shape for shape in shapes if shape[axis] != 0] or shapes  # Runtimes skip these.
    return tuple(
        call.grid.apply(lambda *sizes: sum(sizes), *column)
        if place == axis
        else reduce(call.need_equal, column)
        for place, column in enumerate(zip(*shapes, strict=True))
    )


def _reshape(call: Call) -> Dims:
    grid, data, target = call.grid, call.inputs[0].shape, list(call.values(1))
    for place, size in enumerate(target):
        low, high = grid.bounds(size) or (-1, 0)
        if low < 0 and size != -1:
            target[place] = None  # It could be a wildcard.
        elif low == 0 and not call.get("allowzero"):
            kept = None if data is None else data[place] if place < len(data) else 0
            target[place] = grid.choose(grid.equal(size, 0) if high else True, kept, size)
    volume = None if data is None else grid.product(data)
    if -1 not in target:
        call.need_equal(volume, grid.product(target))
        return tuple(target)
    rest, whole = grid.divide(volume, grid.product(size for size in target if size != -1))
    call.need(whole)
    return tuple(rest if size == -1 else size for size in target)


def _flatten(call: Call) -> Dims:
    shape, axis = call.shape(), call.get("axis", 1)
    return call.grid.product(shape[:axis]), call.grid.product(shape[axis:])


def _squeeze(call: Call) -> Dims:
    shape = call.shape()
    if axes := [axis % len(shape) for axis in call.integers(1, "axes", ())]:
        for axis in axes:
            call.need_equal(shape[axis], 1)
        return tuple(size for axis, size in enumerate(shape) if axis not in axes)
    ones = [call.grid.equal(size, 1) for size in shape]
    if not all(isinstance(one, bool) for one in ones):
        raise Unknown
    return tuple(size for size, one in zip(shape, ones, strict=True) if not one)


def _slice_length(size: Array, start: Array, end: Array, step: Array) -> Array:
    start, end = (np.where(index < 0, index + size, index) for index in (start, end))
    back = (step < 0).astype(np.int64)
    start, end = np.clip(start, 0, size - back), np.clip(end, -back, size - back)
    return np.where(size > 0, np.maximum(-((start - end) // step), 0), 0)


def _slice(call: Call) -> Dims:
    shape, starts, ends = list(call.shape()), call.values(1, "starts"), call.values(2, "ends")
    axes = call.integers(3, "axes", range(len(starts)))
    steps = call.values(4, default=[1] * len(starts))
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        open_ended = isinstance(end, int) and end >= _TO_THE_END
        if open_ended and step != 1 and (call.grid.bounds(step) or (-1,))[0] < 0:
            shape[axis] = None  # Runtimes disagree on this.
        elif (start, step) != (0, 1) or not (open_ended or end == shape[axis]):
            shape[axis] = call.grid.apply(_slice_length, shape[axis], start, end, step)
    return tuple(shape)


def _pad(call: Call) -> Dims:
    shape, pads = list(call.shape()), call.values(1, "pads")
    axes = call.integers(3, default=range(len(shape)))
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        if (before, after) != (0, 0):
            size = call.grid.apply(lambda *terms: sum(terms), shape[axis], before, after)
            shape[axis] = call.need_at_least(size, 0)
    return tuple(shape)


def _window_length(call: Call, size: Term, kernel: Term, place: int, count: int) -> Term:
    stride, dilation = (call.get(name, [1] * count)[place] for name in ("strides", "dilations"))
    auto_pad = call.get("auto_pad", b"NOTSET")
    before, after = call.get("pads", [0] * 2 * count)[place::count]

    def length(size: Array, kernel: Array) -> Array:
        if b"SAME" in auto_pad:
            return -(-size // stride)  # type: ignore[no-any-return]
        room = size + before + after - dilation * (kernel - 1) - 1
        if not call.get("ceil_mode"):
            return room // stride + 1  # type: ignore[no-any-return]
        last = -(-room // stride)  # A window that would start in the padding is left out.
        return last + (last * stride < size + before)  # type: ignore[no-any-return]

    def transposed(size: Array, kernel: Array) -> Array:
        extra = call.get("output_padding", [0] * count)[place] - before - after
        return stride * (size - 1) + dilation * (kernel - 1) + 1 + extra  # type: ignore[no-any-return]

    if call.node.op_type != "ConvTranspose":
        return call.need_at_least(call.grid.apply(length, size, kernel), 1)
    if b"SAME" in auto_pad or call.get("output_shape"):
        return None
    return call.need_at_least(call.grid.apply(transposed, size, kernel), 1)


def _windowed(call: Call) -> Dims:
    batch, channels, *sides = call.shape()
    kernel = call.get("kernel_shape") or call.shape(1)[2:]
    if call.node.op_type.startswith("Conv"):
        first, second = call.shape(1)[:2]
        grouped = call.grid.product([second, call.get("group", 1)])
        transposed = call.node.op_type == "ConvTranspose"
        call.need_equal(channels, first if transposed else grouped)
        channels = grouped if transposed else first
    pairs = enumerate(zip(sides, kernel, strict=True))
    return (batch, channels, *(_window_length(call, *pair, at, len(sides)) for at, pair in pairs))


def _scaled(size: Array, scale: Array) -> Array:
    return np.asarray(size.astype(np.float32) * scale.astype(np.float32)).astype(np.int64)


def _resize(call: Call) -> Dims:
    shape = list(call.shape())
    axes = call.get("axes", range(len(shape)))
    cropped = call.get("coordinate_transformation_mode") == b"tf_crop_and_resize"
    if call.get("keep_aspect_ratio_policy", b"stretch") != b"stretch" or cropped:
        return (None,) * len(shape)
    if call.has(3) and call.values(3):
        sizes: Sequence[Term] = call.values(3)
    else:
        scales = call.values(2 if call.opset >= 11 else 1, "scales")
        sizes = [
            shape[axis] if scale == 1 else call.grid.apply(_scaled, shape[axis], scale)
            for axis, scale in zip(axes, scales, strict=True)
        ]
    for axis, size in zip(axes, sizes, strict=True):
        shape[axis] = size
    return tuple(shape)


def _tile(call: Call) -> Dims:
    return tuple(map(call.grid.product, zip(call.shape(), call.values(1), strict=True)))


def _range(call: Call) -> Dims:
    def length(start: Array, limit: Array, delta: Array) -> Array:
        return np.maximum(np.ceil((limit - start) / delta), 0).astype(np.int64)  # type: ignore[no-any-return]

    (start,), (limit,), (delta,) = map(call.values, range(3))
    return (call.grid.apply(length, start, limit, delta),)


def _top_k(call: Call) -> Dims:
    shape, axis = list(call.shape()), call.get("axis", -1)
    (k,) = call.values(1) if call.has(1) else (call.get("k"),)
    call.need(call.grid.apply(np.less_equal, k, shape[axis]))
    shape[axis] = k
    return tuple(shape)


def _stft(call: Call) -> Dims:
    (batch, samples, *_), (step,) = call.shape(), call.integers(1)
    (length,) = call.values(3) if call.has(3) else call.shape(2)
    frames = call.grid.apply(lambda samples, n: (samples - n) // step + 1, samples, length)
    bins = call.grid.apply(lambda n: n // 2 + 1, length) if call.get("onesided", 1) else length
    return batch, frames, bins, 2


def _gather(call: Call) -> Dims:
    shape = call.shape()
    axis = call.get("axis", 0) % len(shape)
    for index in call.inputs[1].known_values:
        call.need(call.grid.apply(lambda i, size: (-size <= i) & (i < size), index, shape[axis]))
    return (*shape[:axis], *call.shape(1), *shape[axis + 1 :])


def _whole(call: Call, size: Term, divisor: int) -> Term:
    quotient, whole = call.grid.divide(size, divisor)
    call.need(whole)
    return quotient


def _depth_to_space(call: Call) -> Dims:
    (batch, channels, *sides), block = call.shape(), call.get("blocksize")
    return (
        batch,
        _whole(call, channels, block**2),
        *(call.grid.product([s, block]) for s in sides),
    )


def _space_to_depth(call: Call) -> Dims:
    (batch, channels, *sides), block = call.shape(), call.get("blocksize")
    return (
        batch,
        call.grid.product([channels, block**2]),
        *(_whole(call, s, block) for s in sides),
    )


def _split(call: Call) -> list[Dims]:
    shape, count, grid = call.shape(), len(call.node.output), call.grid
    axis = call.get("axis", 0) % len(shape)
    if sizes := call.values(1, "split", ()):
        call.need_equal(grid.apply(lambda *terms: sum(terms), *sizes), shape[axis])
    elif call.get("num_outputs"):
        each = grid.apply(lambda size: -(-size // count), shape[axis])
        last = grid.apply(lambda size, each: size - each * (count - 1), shape[axis], each)
        sizes = (*[each] * (count - 1), call.need_at_least(last, 0))
    else:
        sizes = (_whole(call, shape[axis], count),) * count
    return [(*shape[:axis], size, *shape[axis + 1 :]) for size in sizes]


def _einsum(call: Call) -> Dims:
    operands, arrow, result = call.get("equation").decode().replace(" ", "").partition("->")
    if not arrow or "." in operands:
        raise Unknown
    sizes: dict[str, Dims] = {}
    for index, letters in enumerate(operands.split(",")):
        for letter, size in zip(letters, call.shape(index), strict=True):
            sizes[letter] = _broadcast(call, sizes.get(letter, ()), (size,))
    return tuple(sizes[letter][0] for letter in result)


_FIRST_OUTPUT: dict[str, Callable[[Call], Dims]] = {
    **dict.fromkeys(BROADCASTING, _elementwise),
    **dict.fromkeys(("AveragePool", "Conv", "ConvInteger", "ConvTranspose"), _windowed),
    **dict.fromkeys(("LpPool", "MaxPool"), _windowed),
    **dict.fromkeys(("BatchNormalization", "InstanceNormalization"), _channel_normalization),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization"), _layer_normalization),
    **dict.fromkeys(("MatMul", "MatMulInteger"), _matmul),
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    "Concat": _concat,
    "ConstantOfShape": lambda call: call.values(0),
    "DepthToSpace": _depth_to_space,
    "Einsum": _einsum,
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
    "Gemm": _gemm,
    "Pad": _pad,
    "Range": _range,
    "Reshape": _reshape,
    "STFT": _stft,
    "Slice": _slice,
    "SpaceToDepth": _space_to_depth,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "TopK": _top_k,
}


def output_shapes(call: Call) -> list[Dims]:
    """Of the leading outputs; none where ONNX's inference says all. Raises Unknown."""
    op = call.node.op_type
    if op == "Split":
        return _split(call)
    if op not in _FIRST_OUTPUT:
        return []
    return [_FIRST_OUTPUT[op](call)] * (2 if op in ("MaxPool", "TopK") else 1)
