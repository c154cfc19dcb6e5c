"""Make a failing piece small on disk."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from onnx import NodeProto, TensorProto, helper

from trt_triage.graph import weights
from trt_triage.graph.cutting import Piece
from trt_triage.graph.index import reach
from trt_triage.graph.protos import (
    attribute,
    copy_of,
    declared_dims,
    reads,
    signature,
    tensors,
    walk,
)
from trt_triage.graph.tracing import TensorInfo
from trt_triage.graph.wire import INLINE_BYTES
from trt_triage.shapes import ShapeRange

SMALL_ENOUGH = 32 << 10
_SHORT_AXIS = 8
_SIZE_ATTRIBUTES = ("group", "split", "hidden_size", "num_groups")

Test = Callable[[Piece], bool]


def tidied(piece: Piece) -> Piece:
    """Without repeated nodes and idle Casts, of which an export's shape arithmetic is full."""
    cutter = _copy(piece).cutter()
    graph = cutter.graph
    alias: dict[str, str] = {}
    first: dict[tuple[object, ...], NodeProto] = {}
    kept = []
    for at, node in enumerate(graph.nodes):
        for inner in walk([node]):
            inner.input[:] = [alias.get(name, name) for name in inner.input]
        graph.reads[at] = reads(node)
        operands = (
            fact if name in graph.constants and (fact := cutter.opt[name]).data else name
            for name in node.input
        )
        twin = first.setdefault((*signature(node), *operands), node)
        idle = node.op_type in ("Cast", "Identity") and (
            cutter.opt[node.input[0]].dtype == cutter.opt[node.output[0]].dtype
        )
        if any(name in graph.outputs for name in node.output) or (twin is node and not idle):
            kept.append(at)
        else:
            alias.update(zip(node.output, node.input if idle else twin.output, strict=False))
    return cutter.cut(kept)


def without_arithmetic(piece: Piece) -> Piece:
    """With each computed shape read off a new input instead."""
    cutter = piece.cutter()
    graph = cutter.graph

    def needed(at: int) -> list[int]:
        computed = (name for name in graph.reads[at] if name in graph.producer)
        return [graph.producer[name] for name in computed if not cutter.as_shape(name)]

    return cutter.cut(
        reach({graph.producer[n] for n in graph.outputs if n in graph.producer}, needed)
    )


def lighter(piece: Piece, fails: Test, folder: Path) -> Iterator[Piece]:
    """Ever lighter pieces that fail. Zeros take as much room as weights, so dimensions must go."""
    sound = _is_sound(piece)
    while weights.weight_bytes(piece.model) > SMALL_ENOUGH:
        candidates = _lighter_candidates(piece, folder)
        found = next((c for c in candidates if _is_sound(c) >= sound and fails(c)), None)
        if found is None:
            return
        yield (piece := found)


def _lighter_candidates(piece: Piece, folder: Path) -> Iterator[Piece]:
    largest = max(tensors(piece.model), key=weights.byte_size)
    groups = {attribute(node, "group", 1) for node in walk(piece.model.graph.node)}
    long = [size for size in largest.dims if size > _SHORT_AXIS]
    # Channels that are a sum, as after a Concat, only shrink along with their terms.
    fixed = (dim for value in piece.model.graph.input for dim in declared_dims(value))
    terms = [dim for dim in fixed if isinstance(dim, int) and dim > _SHORT_AXIS]
    factors = (math.gcd(size, *others) for others in (terms, long) for size in long)
    for size in dict.fromkeys((*long, *factors)):
        for small in sorted({2, _SHORT_AXIS, *(group for group in groups if group > 1)}):
            if small < size:
                yield _resized(piece, size, small, folder)
    graph = piece.model.graph
    for place, tensor in enumerate(graph.initializer):
        if weights.byte_size(tensor) == weights.byte_size(largest):
            fed = _copy(piece)
            del fed.model.graph.initializer[place]
            value = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            fed.model.graph.input.append(value)
            yield fed


def _resized(piece: Piece, size: int, small: int, folder: Path) -> Piece:
    """Scale every multiple of `size`, so that dimensions which agreed still do."""

    def scaled(number: int) -> int:
        return number // size * small if 0 < number < 1 << 30 and number % size == 0 else number

    model, profile = _copy(piece)
    for tensor in tensors(model):
        _resize_tensor(tensor, scaled, folder)
    for field in (f for node in walk(model.graph.node) for f in node.attribute):
        if field.name in _SIZE_ATTRIBUTES and field.ints:
            field.ints[:] = map(scaled, list(field.ints))
        elif field.name in _SIZE_ATTRIBUTES:
            field.i = scaled(field.i)
    for value in model.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_value > 0:
                dim.dim_value = scaled(dim.dim_value)
        if (
            (dims := declared_dims(value))
            and any(isinstance(dim, str) for dim in dims)
            and value.name in profile
        ):
            shapes = (
                tuple(d if isinstance(d, int) else s for d, s in zip(dims, shape, strict=False))
                for shape in profile[value.name]
            )
            profile[value.name] = ShapeRange(*shapes)
    return Piece(model, profile)


def _resize_tensor(tensor: TensorProto, scaled: Callable[[int], int], folder: Path) -> None:
    dims = [scaled(dim) for dim in tensor.dims]
    if dims != list(tensor.dims):
        filler = weights.filler_for(tensor, folder)
        tensor.dims[:] = dims
        if weights.byte_size(tensor) <= INLINE_BYTES:  # Every build fills the larger ones.
            weights.fill(tensor, filler)
    elif tensor.data_type in (TensorProto.INT32, TensorProto.INT64):
        fact = TensorInfo.of_tensor(tensor)
        if fact.values:
            numbers = np.reshape([scaled(value) for value in fact.values], dims)
            tensor.CopyFrom(fact.holding(numbers).tensor(tensor.name))


def _is_sound(piece: Piece) -> bool:
    """A piece whose shapes agreed must not come to fail because they no longer do."""
    return piece.cutter().opt.first_conflict() is None


def _copy(piece: Piece) -> Piece:
    return Piece(copy_of(piece.model), dict(piece.profile))
