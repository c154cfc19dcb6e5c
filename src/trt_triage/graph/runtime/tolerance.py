"""Whether two outputs are equal, to rounding."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

TOLERANCE = 2e-4
"""Of an element's magnitude plus its output's median magnitude: float32's rounding, accumulated."""
_CHUNK = 1 << 20


def differences(
    old: NDArray[Any], new: NDArray[Any], tolerance: float = TOLERANCE
) -> tuple[int, float, bool]:
    """How many numbers were compared, the largest difference, and whether it is only rounding."""
    if old.dtype.kind in "OUS":
        return old.size, 0.0, bool(np.array_equal(old, new))
    if old.dtype.kind in "iub":
        tolerance = 0
    old, new = old.reshape(-1), new.reshape(-1)
    # The median, because one huge element, such as a mask's -1e9, must not excuse the others.
    some = np.abs(old[:: old.size // _CHUNK | 1].astype(np.float64))
    some = some[np.isfinite(some) & (some != 0)]
    slack = tolerance * float(np.median(some)) if some.size else 0.0
    count, difference, close = 0, 0.0, bool(tolerance or np.array_equal(old, new))
    for start in range(0, old.size, _CHUNK):
        a, b = (array[start : start + _CHUNK].astype(np.float64) for array in (old, new))
        finite = np.isfinite(a) & np.isfinite(b)
        count += int(finite.sum())
        difference = max(difference, float(np.abs(a[finite] - b[finite]).max(initial=0)))
        close &= bool(np.allclose(b, a, tolerance, slack, equal_nan=True))
    return count, difference, close
