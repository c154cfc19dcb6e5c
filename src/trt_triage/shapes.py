"""Input shapes and optimization profiles, in trtexec's notation."""

from collections.abc import Mapping
from typing import NamedTuple

from trt_triage.errors import InputError

Shape = tuple[int, ...]

SHAPE_FLAGS = ("shapes", "minShapes", "optShapes", "maxShapes")


class ShapeRange(NamedTuple):
    min: Shape
    opt: Shape
    max: Shape


Profile = dict[str, ShapeRange]


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "scalar"


def parse_shapes(spec: str) -> dict[str, Shape]:
    """Read `a:1x3,'b:0':4`, the value of one of trtexec's shape flags."""
    shapes = {}
    for item in spec.split(","):
        name, _, dims = item.rpartition(":")
        name, dims = name.strip("'\"\\ "), dims.strip("'\" ")
        try:
            shape = () if dims == "scalar" else tuple(int(dim) for dim in dims.split("x"))
        except ValueError:
            shape = None
        if not name or shape is None:
            raise InputError(f"cannot read the shape {item!r}: write it as input:1x3x224x224")
        shapes[name] = shape
    return shapes


def profile_from_flags(flags: Mapping[str, str | None]) -> Profile:
    """Combine the shape flags, keyed without dashes. As in trtexec, opt alone fixes the shape."""
    fixed, low, opt, high = (
        parse_shapes(spec) if (spec := flags.get(flag)) else {} for flag in SHAPE_FLAGS
    )
    if (low or high) and not low.keys() == opt.keys() == high.keys():
        raise InputError("--minShapes, --optShapes and --maxShapes must all name the same inputs")
    return {
        name: ShapeRange(low.get(name, shape), shape, high.get(name, shape))
        for name, shape in (opt or fixed).items()
    }


def shapes_spec(shapes: Mapping[str, Shape]) -> str:
    """The reverse of `parse_shapes`. trtexec wants quotes around a name that has a colon."""
    quoted = {name: f"'{name}'" if ":" in name else name for name in shapes}
    return ",".join(f"{quoted[name]}:{format_shape(shape)}" for name, shape in shapes.items())


def profile_flags(profile: Profile) -> list[str]:
    """The trtexec arguments that ask for this profile."""
    if not profile:
        return []
    return [f"--{p}Shapes={shapes_spec(shapes_at(profile, p))}" for p in ShapeRange._fields]


def shapes_at(profile: Profile, point: str) -> dict[str, Shape]:
    """The inputs' shapes at "min", "opt" or "max"."""
    return {name: getattr(shapes, point) for name, shapes in profile.items()}
