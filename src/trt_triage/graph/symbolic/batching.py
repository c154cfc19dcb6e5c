"""Proof that a model treats each sample of a batch by itself.

Every tensor is either shared by all samples, or has one axis that grows with the batch. That axis
may also hold others that were merged into it: `outer` counts what lies outside the batch there.
No node may work along such an axis, or read the batch size as a number.
"""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from onnx import NodeProto

from trt_triage.graph.operators import BROADCASTING, ELEMENTWISE
from trt_triage.graph.protos import label, reads
from trt_triage.graph.symbolic.call import Call, Unknown
from trt_triage.graph.symbolic.grid import Term
from trt_triage.graph.symbolic.inference import SymbolicShapes


class Dependency(NamedTuple):
    """A node at which the samples of a batch may come to depend on each other."""

    node: str
    mixes: bool
    """It is seen to work across the batch, rather than not known not to."""


class _Mixes(Exception):
    pass


class _Samples(NamedTuple):
    axis: int
    outer: Term = 1
    uniform: bool = False
    """All its samples are equal, so they fit any order."""


_PER_ELEMENT = (ELEMENTWISE | BROADCASTING).union(
    ("Acos", "Asin", "Atan", "CastLike", "Celu", "Cosh", "Dropout", "IsInf", "IsNaN", "Sinh"),
    ("Softsign", "ConstantOfShape", "Expand", "QuantizeLinear", "DequantizeLinear"),
)
_BATCH_FIRST = (
    "AveragePool BatchNormalization Conv ConvTranspose DepthToSpace GlobalAveragePool GlobalMaxPool"
    " GridSample GroupNormalization InstanceNormalization LRN MaxPool SpaceToDepth"
)
_RESHAPES = ("Flatten", "Reshape", "Squeeze", "Unsqueeze")
_SHAPE_INPUTS = {
    "ConstantOfShape": 0,
    "Expand": 1,
    "Reshape": 1,
    "Resize": 3,
    "Slice": 2,
    "Tile": 1,
}
"""Where the batch size may be read, since it only gives the result its size."""


def first_dependency(symbolic: SymbolicShapes, inputs: Collection[str]) -> Dependency | None:
    """None if each output's sample i follows from sample i of `inputs`, whatever the batch."""
    return _Proof(symbolic, inputs).run()


class _Proof:
    def __init__(self, symbolic: SymbolicShapes, inputs: Collection[str]) -> None:
        self._symbolic, self._grid = symbolic, symbolic.grid
        self._batch = (symbolic[next(iter(inputs))].shape or (None,))[0]
        self._samples = dict.fromkeys(inputs, _Samples(0))
        self._counts: set[str] = set()
        """Tensors whose elements may be computed from the batch size."""

    def run(self) -> Dependency | None:
        graph = self._symbolic.graph
        for node in (graph.nodes[at] for at in graph.live()):
            try:
                self._step(node)
            except _Mixes:
                return Dependency(label(node), mixes=True)
            except (Unknown, IndexError, TypeError):
                return Dependency(label(node), mixes=False)
        for name in graph.outputs:
            found, shape = self._samples.get(name), self._symbolic[name].shape
            if not found or found.axis or not (found.uniform or found.outer == 1) or not shape:
                return Dependency(name, mixes=True)
        return None

    def _grows(self, term: Term) -> bool:
        if term is None or not self._grid.axes(self._batch):
            raise Unknown
        return self._grid.axes(self._batch)[0] in self._grid.axes(term)

    def _step(self, node: NodeProto) -> None:
        read, op = reads(node), node.op_type
        batched = [name for name in read if name in self._samples]
        counts = {name for name in read if name in self._counts}
        if not batched and not counts:
            return
        outputs = [name for name in node.output if name]
        shapes = [self._symbolic[name].shape for name in outputs]
        if node.domain or any(shape is None for shape in shapes):
            raise Unknown
        growing = [[a for a, dim in enumerate(s or ()) if self._grows(dim)] for s in shapes]
        if op in ("Shape", "Size") or not (batched or any(growing)):
            known = (self._symbolic[name].values or (None,) for name in outputs)
            if any(term is None or self._grows(term) for values in known for term in values):
                self._counts.update(outputs)
            return
        if counts & {n for at, n in enumerate(node.input) if at != _SHAPE_INPUTS.get(op)}:
            raise Unknown
        if any(len(axes) != 1 for axes in growing):
            raise _Mixes
        call = Call(node, [self._symbolic[n] for n in node.input], self._symbolic.opset, self._grid)
        for name, shape, (axis,) in zip(outputs, shapes, growing, strict=True):
            each, whole = self._grid.divide((shape or ())[axis], self._batch)
            if self._grows(each) or not self._symbolic.always(whole):
                raise _Mixes
            self._samples[name] = self._result(call, name, axis)

    def _result(self, call: Call, name: str, axis: int) -> _Samples:
        node, shape = call.node, self._symbolic[name].shape or ()
        given = {at: self._samples[n] for at, n in enumerate(node.input) if n in self._samples}
        if node.op_type == "MaxPool" and name != node.output[0]:  # Its indices count the batch.
            raise Unknown
        if node.op_type in _RESHAPES and list(given) == [0]:
            return self._reshaped(call, given[0], shape, axis)
        for at, samples in given.items():
            own = call.shape(at)
            if samples.axis in _worked_along(call, at, len(own)):
                raise _Mixes
            if self._grid.equal(own[samples.axis], shape[axis]) is not True:
                raise Unknown
        orders = {samples.outer for samples in given.values() if not samples.uniform}
        if len(orders) > 1 or (not given and not _repeats_one(call, axis - len(shape))):
            raise Unknown
        return _Samples(axis, next(iter(orders), 1), uniform=not orders)

    def _reshaped(
        self, call: Call, given: _Samples, shape: tuple[Term, ...], axis: int
    ) -> _Samples:
        """The batch keeps its place among the flattened elements."""
        before = self._grid.product([*call.shape()[: given.axis], given.outer])
        outer, whole = self._grid.divide(before, self._grid.product(shape[:axis]))
        _, fits = self._grid.divide(shape[axis], self._grid.product([outer, self._batch]))
        if not (self._symbolic.always(whole) and self._symbolic.always(fits)):
            raise _Mixes
        return _Samples(axis, outer, given.uniform and outer == 1 and self._is_batch(shape[axis]))

    def _is_batch(self, size: Term) -> bool:
        return self._grid.equal(size, self._batch) is True


def _repeats_one(call: Call, axis: int) -> bool:
    """A shared tensor that is given a batch axis: a class token, say, or a state of zeros."""
    if call.node.op_type == "Tile":
        return call.shape()[axis] == 1
    return call.node.op_type in ("ConstantOfShape", "Expand")


def _changed(call: Call, rank: int) -> Iterable[int]:
    """For Pad, Resize and Tile, the axes that they do not leave as they are."""
    op = call.node.op_type
    if op == "Pad":
        axes, pads = call.integers(3, default=range(rank)), call.values(1, "pads")
        return [axis for at, axis in enumerate(axes) if set(pads[at :: len(axes)]) != {0}]
    if op == "Tile":
        return [axis for axis, count in enumerate(call.values(1)) if count != 1]
    if call.get("coordinate_transformation_mode") in (
        b"tf_crop_and_resize",
        b"tf_half_pixel_for_nn",
    ):
        raise Unknown
    return []  # An axis that keeps its size is not resampled, and sizes are compared anyway.


def _sliced(call: Call) -> Iterable[int]:
    """A slice with steps of 1 that keeps an axis's size keeps all of it, in order."""
    starts = call.values(1, "starts")
    axes = call.integers(3, "axes", range(len(starts)))
    steps = call.values(4, default=[1] * len(starts))
    return [axis for axis, step in zip(axes, steps, strict=True) if step != 1]


def _from_axis(call: Call, rank: int, default: int) -> Iterable[int]:
    return range(call.get("axis", default) % rank, rank)


def _softmax(call: Call, rank: int) -> Iterable[int]:
    return [call.get("axis", -1)] if call.opset >= 13 else _from_axis(call, rank, 1)


_WORKED_ALONG: dict[str, Callable[[Call, int], Iterable[int]]] = {
    **dict.fromkeys((*_PER_ELEMENT, "Transpose"), lambda call, rank: ()),
    **dict.fromkeys(_BATCH_FIRST.split(), lambda call, rank: range(1, rank)),
    **dict.fromkeys(("Hardmax", "LogSoftmax", "Softmax"), _softmax),
    **dict.fromkeys(("Pad", "Resize", "Tile", "Upsample"), _changed),
    **dict.fromkeys(
        ("ArgMax", "ArgMin", "Concat", "Split"), lambda call, rank: [call.get("axis", 0)]
    ),
    **dict.fromkeys(("LpNormalization", "TopK"), lambda call, rank: [call.get("axis", -1)]),
    **dict.fromkeys(
        ("LayerNormalization", "RMSNormalization"), lambda call, rank: _from_axis(call, rank, -1)
    ),
    "CumSum": lambda call, rank: call.integers(1),
    "Slice": lambda call, rank: _sliced(call),
    "Trilu": lambda call, rank: (-1, -2),
}


def _worked_along(call: Call, index: int, rank: int) -> list[int]:
    """The axes of one input along which the node combines or moves elements. Raises Unknown."""
    op = call.node.op_type
    any_input = op in ("Concat", "GridSample", *_PER_ELEMENT)
    axes: Iterable[int]
    if op == "MatMul":
        axes = [-1 if index == 0 or rank == 1 else -2]
    elif op == "Gemm":
        axes = [] if index == 2 else [(index + 1 + call.get(f"trans{'AB'[index]}", 0)) % 2]
    elif op == "Gather":
        axes = [] if index else [call.get("axis", 0)]
    elif op in ("GRU", "LSTM", "RNN") and index in (0, 5, 6):  # The sequence, and first states.
        axes = [1 if call.get("layout") else 0, 2]
    elif index and not any_input:
        raise Unknown
    elif op.startswith("Reduce"):
        axes = call.integers(1, "axes", ()) or range(rank)
    elif op in _WORKED_ALONG and not call.get("training_mode"):
        axes = _WORKED_ALONG[op](call, rank)
    else:
        raise Unknown
    return [axis % rank for axis in axes]
