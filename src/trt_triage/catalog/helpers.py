"""The filters that templates have, so that arithmetic is written and tested once."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import PureWindowsPath

from trt_triage.shapes import Profile, Shape, ShapeRange, format_shape, profile_flags, shapes_spec

MAX_RANK = 8
STOCK_INPUT = "input"
GUESSED_SIZE = 256

Ranges = Mapping[str, Sequence[Shape]]
"""Min, opt and max for each input."""


def dims(text: object) -> list[int]:
    """The dimensions in `[1,3,224]` or `1x3x224`. One that is a name, not a number, is -1."""
    if isinstance(text, list | tuple):
        return list(text)
    parts = re.split(r",|(?<=\d)x(?=-?\d)", str(text or "").strip("[]() "))
    found = [part.strip() for part in parts if part.strip()][:MAX_RANK]
    return [int(part) if re.fullmatch(r"-?\d{1,18}", part) else -1 for part in found]


def size(count: float) -> str:
    return f"{count / 2**30:.1f} GiB" if count >= 2**30 else f"{math.ceil(count / 2**20)} MiB"


def mib(count: int) -> int:
    """Bytes as whole MiB, rounded up."""
    return -(-count // 2**20)


def roomy_mib(count: int | None) -> int:
    """A limit that holds so many bytes with 1 GiB or more to spare, and is at least 4 GiB."""
    return max(4, (count or 0) // 2**30 + 2) * 1024


def quotient(whole: int | None, part: int | None) -> int | None:
    """How often the part goes into the whole, if it does so exactly."""
    return whole // part if whole and part and whole % part == 0 else None


def factor(a: int | None, b: int | None) -> int | None:
    """The whole number by which two counts differ, whichever is larger."""
    return None if a == b else quotient(a, b) or quotient(b, a)


def round_up(number: int, step: int) -> int:
    return -(-number // step) * step


def yolo_classes(channels: int | None) -> int | None:
    """The classes of a YOLOv5 head, which has 3 x (classes + 5) output channels."""
    per_anchor = quotient(channels, 3) or 0
    return per_anchor - 5 if per_anchor > 5 else None


def largest_fitting(shape: Sequence[int], limit: int, axes: Sequence[int]) -> int:
    """The largest size that these axes can all have with at most `limit` elements. 0 if none."""
    rest = math.prod(shape) // math.prod(shape[axis] for axis in axes)
    return int((limit // rest) ** (1 / len(axes)))


def differing_axes(a: object, b: object) -> list[int]:
    """Where two shapes of one rank differ. A -1 agrees with any size."""
    pairs = zip(dims(a), dims(b), strict=True)
    return [axis for axis, sizes in enumerate(pairs) if len({*sizes}) > 1 and min(sizes) >= 0]


def file_name(path: str | None) -> str:
    return PureWindowsPath(path or "").name


def covering(
    profile: Ranges,
    input: object,
    shape: object,
    low: object = None,
    high: object = None,
    axis: int | None = None,
) -> Profile:
    """Widened to admit `shape`. `low` and `high` are the old bounds, of all axes or of `axis`."""
    if not (wanted := tuple(dims(shape))) or min(wanted) < 0:
        return {}
    name = _input(profile, input, len(wanted))
    old = [known for known in profile.get(name, ()) if len(known) == len(wanted)]
    bounds = [
        _with(wanted, axis, bound) if isinstance(axis, int) else tuple(dims(bound))
        for bound in (low, high)
        if bound or bound == 0
    ]
    axes = list(zip(wanted, *old, *(b for b in bounds if len(b) == len(wanted)), strict=True))
    widened = ShapeRange(tuple(map(min, axes)), old[1] if old else wanted, tuple(map(max, axes)))
    return _whole(profile) | {name: widened}


def pinned(profile: Ranges, input: object, size: object, axis: int | None = None) -> Profile:
    """With an input held at one shape, or one of its axes at one size. A -1 changes nothing."""
    sizes = {axis: size} if isinstance(axis, int) else dict(enumerate(dims(size)))
    fixed = {at: size for at, size in sizes.items() if isinstance(size, int) and size >= 0}
    name = _input(profile, input, None if isinstance(axis, int) else len(sizes))
    if name in profile and fixed and max(fixed) < len(profile[name][0]):
        points = [tuple(fixed.get(at, d) for at, d in enumerate(s)) for s in profile[name]]
    elif fixed and not isinstance(axis, int):
        points = [tuple(fixed.get(at, 1) for at in sizes)] * 3
    else:
        return {}
    return _whole(profile) | {name: ShapeRange(*points)}


def enlarged(profile: Ranges, made_up: Mapping[str, Shape]) -> Profile:
    """With the inputs that a program gave sizes of 1, at a guess of a real size."""
    guessed = {n: ShapeRange(*[_guess(s)] * 3) for n, s in made_up.items() if n not in profile}
    changed = any(shapes.opt != tuple(made_up[name]) for name, shapes in guessed.items())
    return _whole(profile) | guessed if changed else {}


def narrowed(profile: Ranges) -> Profile:
    """With each max lowered to its opt; or where all are equal already, both to the min."""
    whole = _whole(profile)
    to_opt = {name: ShapeRange(low, opt, opt) for name, (low, opt, _) in whole.items()}
    return to_opt if to_opt != whole else fixed_at(profile, "min")


def on_stride(profile: Ranges, stride: int) -> Profile:
    """With each image's height and width rounded up. Empty if that changes nothing."""

    def rounded(shape: Shape) -> Shape:
        is_image = len(shape) == 4 and shape[1] <= 4 < shape[3]
        return (*shape[:2], *(round_up(d, stride) for d in shape[2:])) if is_image else shape

    whole = _whole(profile)
    changed = {name: ShapeRange(*map(rounded, shapes)) for name, shapes in whole.items()}
    return changed if changed != whole else {}


def fixed_at(profile: Ranges, point: str) -> Profile:
    """With no range: only the shapes of "min", "opt" or "max". Empty if it has none already."""
    fixed = {name: ShapeRange(shape, shape, shape) for name, shape in at(profile, point).items()}
    return fixed if varies(profile) else {}


def at(profile: Ranges, point: str) -> dict[str, Shape]:
    """Each input's shape at "min", "opt" or "max"."""
    return {name: getattr(shapes, point) for name, shapes in _whole(profile).items()}


def spec(shapes: Mapping[str, Shape], quoted: bool = True) -> str:
    """`a:1x3,b:4`. Only trtexec wants quotes around a name that has a colon."""
    return shapes_spec(shapes) if quoted else shapes_spec(shapes).replace("'", "")


def bracketed(shapes: Mapping[str, Shape]) -> list[str]:
    """Polygraphy's words: `a:[1,3]` and `b:[4]`."""
    return [f"{name}:[{','.join(map(str, shape))}]" for name, shape in shapes.items()]


def shape_flags(profile: Ranges) -> list[str]:
    """trtexec's words for a profile: one flag where nothing varies, and else all three."""
    if profile and not varies(profile):
        return [f"--shapes={shapes_spec(at(profile, 'opt'))}"]
    return profile_flags(_whole(profile))


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def varies(profile: Ranges) -> bool:
    return any(len(set(map(tuple, shapes))) > 1 for shapes in profile.values())


def _whole(profile: Ranges) -> Profile:
    return {name: ShapeRange(*map(tuple, shapes)) for name, shapes in profile.items()}


def _input(profile: Ranges, named: object, rank: int | None) -> str:
    """Where the log does not name it, it is the only one that it can be."""
    able = [name for name, shapes in profile.items() if rank in (None, len(shapes[0]))]
    if not named and len(able) != 1 and profile:
        raise ValueError("the log does not say which input it is")
    return str(named or (able[0] if able else STOCK_INPUT))


def _with(shape: Shape, axis: int, size: object) -> Shape:
    return tuple(int(str(size)) if at == axis else dim for at, dim in enumerate(shape))


def _guess(shape: Shape) -> Shape:
    """A 1 may be real, as a batch or an image's channel is. Those are left."""
    if len(shape) >= 4 and shape[-1] != 1:  # Channels last, or a fixed height and width.
        free = range(1, len(shape) - 1) if set(shape[1:-1]) == {1} else range(0)
    else:
        free = range(2 if len(shape) >= 4 else 1, len(shape))
    return tuple(GUESSED_SIZE if d == 1 and at in free else d for at, d in enumerate(shape))


_NUMBERS = (size, mib, roomy_mib, quotient, factor, round_up, yolo_classes, dims, differing_axes)
_PROFILES = (covering, pinned, enlarged, narrowed, on_stride, fixed_at, at, varies)
_SPELLINGS = (spec, bracketed, shape_flags, listed, file_name)
FILTERS: dict[str, Callable[..., object]] = {
    **{helper.__name__: helper for helper in (*_NUMBERS, largest_fitting, *_PROFILES, *_SPELLINGS)},
    "gib": lambda mib: f"{mib / 1024:g}",
    "shape": lambda dims: format_shape(tuple(dims)),
    "csv": lambda values: ",".join(map(str, values)),
    "volume": math.prod,
}
