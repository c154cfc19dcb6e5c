"""Replace every value that the failure does not need."""

from collections.abc import Callable, Sequence

from onnx import TensorProto

from trt_triage.graph import weights
from trt_triage.graph.cutting import Piece
from trt_triage.graph.protos import copy_of
from trt_triage.reduce.values import Value, telling_values


def blanked(piece: Piece, fails: Callable[[Piece], bool]) -> Piece:
    """All values at once if that still fails, else each half, down to single ones."""
    places = [at for at, value in enumerate(telling_values(piece.model)) if _needs_trial(value)]
    if not places:
        return piece
    shapes = _shapes(piece)
    stand_ins: dict[int, int] = {}

    def accept(group: Sequence[int], number: int) -> bool:
        candidate = _replaced(piece, stand_ins | dict.fromkeys(group, number))
        # With other shapes it could fail in the same words, for a reason that is not the user's.
        if accepted := _shapes(candidate) == shapes and fails(candidate):
            stand_ins.update(dict.fromkeys(group, number))
        return accepted

    groups = [places]
    while groups:
        if accept(group := groups.pop(), 1):
            continue
        if len(group) > 1:
            groups += [group[: len(group) // 2], group[len(group) // 2 :]]
        else:  # An index of 1 can be out of range.
            accept(group, 0)
    return _replaced(piece, stand_ins)


def _needs_trial(value: Value) -> bool:
    """Large tensors are replaced in every build."""
    is_large = isinstance(value.holder, TensorProto) and weights.is_weight(value.holder)
    return not (value.is_shape or is_large)


def _replaced(piece: Piece, stand_ins: dict[int, int]) -> Piece:
    model = copy_of(piece.model)
    values = telling_values(model)
    for at, number in stand_ins.items():
        values[at].replace(number)
    return Piece(model, piece.profile)


def _shapes(piece: Piece) -> list[object]:
    cutter = piece.cutter()
    conflicts = (trace.first_conflict() for trace in cutter.traces)
    return [
        *(trace[name].shape for trace in cutter.traces for name in cutter.graph.producer),
        *(conflict and conflict.mismatch for conflict in conflicts),
    ]
