"""The input shapes at which a model is sampled and compared."""

from collections.abc import Iterator

import numpy as np

from trt_triage.graph.symbolic.inference import SymbolicShapes
from trt_triage.shapes import Profile, Shape, ShapeRange, shapes_at

Point = dict[str, Shape]
_LONG_AXES, _DRAWS = 4, 4


def bounds(profile: Profile) -> dict[str, Point]:
    """The profile's own three points, by their names."""
    return {label: shapes_at(profile, label) for label in ShapeRange._fields}


def odd(symbolic: SymbolicShapes) -> Iterator[Point]:
    """Small shapes above the minimum, the most awkward first. A model may refuse any of them."""
    sizes = symbolic.grid.sizes
    for spacing in (2, 0):  # The second is for axes that have to be equal.
        point = []
        for axis, runs in enumerate(sizes):
            odd_sizes = runs[1:][runs[1:] % 2 == 1]
            choice = odd_sizes if odd_sizes.size else runs[-max(len(runs) - 1, 1) :]
            point.append(int(choice[min(len(choice) // 8 + axis * spacing, len(choice) - 1)]))
        yield symbolic.shapes(point)
    # Only the axes with the fewest sizes move, which a batch usually is.
    fewest = min((len(runs) for runs in sizes if len(runs) > 1), default=0)
    yield symbolic.shapes([int(runs[int(len(runs) == fewest)]) for runs in sizes])


def mixed(symbolic: SymbolicShapes) -> Iterator[Point]:
    """Shapes whose axes are independent: each in turn at its largest, and then all at random."""
    sizes = symbolic.grid.sizes
    free = [axis for axis, runs in enumerate(sizes) if len(runs) > 1]
    for long in sorted(free, key=lambda axis: -len(sizes[axis]))[:_LONG_AXES] if free[1:] else ():
        yield symbolic.shapes([int(runs[-(axis == long)]) for axis, runs in enumerate(sizes)])
    random = np.random.default_rng(0)
    for _ in range(_DRAWS if free else 0):
        yield symbolic.shapes([int(runs[int(len(runs) * random.random() ** 2)]) for runs in sizes])


def spread(symbolic: SymbolicShapes) -> list[Point]:
    """All of the above, each once."""
    points = (*bounds(symbolic.profile).values(), *odd(symbolic), *mixed(symbolic))
    return list({str(point): point for point in points}.values())
