"""Count the lines of a flood in bulk, and blank them so that the scan for needles passes them by.

A server that repeats one error puts several needles on every line, and each hit costs a call into
Python. Here all the lines of one length are compared at once with a line that is known to repeat.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from trt_triage.log.lines import Line

if TYPE_CHECKING:
    from numpy import bool_, uint8
    from numpy.typing import NDArray

_VARIABLE = b"0123456789abcdef"
"""Lines that differ only in these, as times, counters and ids do, are repeats of each other."""

_FLOOR = bytes(ord("0") if byte in _VARIABLE else byte for byte in range(256))
_SPAN = bytes(ord("f") - ord("0") if byte in _VARIABLE else 0 for byte in range(256))


class Shape(NamedTuple):
    """A line, with a range of values for each of its bytes."""

    floor: bytes
    span: bytes


Flood = tuple[Shape, Line]
"""A shape, and the kept line that counts its repeats."""


def kind_of(data: bytes) -> bytes:
    """What a line has in common with its repeats."""
    return data.translate(None, _VARIABLE)


def shape_of(data: bytes, exact: slice) -> Shape:
    floor, span = bytearray(data.translate(_FLOOR)), bytearray(data.translate(_SPAN))
    floor[exact], span[exact] = data[exact], bytes(len(data[exact]))
    return Shape(bytes(floor), bytes(span))


def blank(block: bytes, floods: Sequence[Flood]) -> tuple[bytes, list[int]]:
    """The block with NULs for the lines that fit a shape, and how many fitted each."""
    import numpy as np  # It takes longer to load than a usual log takes to read.

    data = np.frombuffer(block, np.uint8).copy()
    breaks = data == ord("\n")
    if b"\r" in block:
        breaks |= data == ord("\r")
    ends = np.flatnonzero(breaks)
    lengths = np.diff(ends, prepend=-1) - 1
    counts = [0] * len(floods)
    for length in {len(shape.floor) for shape, _ in floods}:
        starts = ends[lengths == length] - length
        if not starts.size:
            continue
        windows = np.lib.stride_tricks.sliding_window_view(data, length, writeable=True)
        for index, shape in _of_length(floods, length):
            fits = _fitting(windows[starts], shape)
            windows[starts[fits]] = 0
            counts[index], starts = int(fits.sum()), starts[~fits]
    return data.tobytes(), counts


def _of_length(floods: Sequence[Flood], length: int) -> Iterator[tuple[int, Shape]]:
    return ((at, shape) for at, (shape, _) in enumerate(floods) if len(shape.floor) == length)


def _fitting(rows: "NDArray[uint8]", shape: Shape) -> "NDArray[bool_]":
    import numpy as np

    floor, span = (np.frombuffer(part, np.uint8) for part in shape)
    rows -= floor  # A byte below the floor wraps around, and so exceeds the span too.
    return ~np.asarray((rows > span).any(axis=1))
