"""The constant that ties a model to the size at which it was exported."""

from collections.abc import Sequence
from typing import NamedTuple

from trt_triage.graph.culprits import named
from trt_triage.graph.index import Net, reach
from trt_triage.graph.locate import Site, site_at
from trt_triage.graph.tracing import Conflict, Trace
from trt_triage.report import Fix

_NEAR = 6
_JOINS = ("Add", "Sub", "Mul", "Div", "Where", "Concat", "Expand")


class Frozen(NamedTuple):
    text: str
    view: Site | None = None
    fix: Fix | None = None


def frozen_size(net: Net, conflict: Conflict, bad: Trace, good: Sequence[Trace]) -> Frozen | None:
    """`bad` is at the shapes of the conflict, and `good` at some that work, the nearest first."""
    near = (site_at(net, at) for at in reach([conflict.at], net.parents, radius=_NEAR))
    views = (_view(site, bad, good) for site in near if site.node.op_type == "Reshape")
    return _operand(net, conflict, bad) or next(filter(None, views), None)


def _operand(net: Net, conflict: Conflict, bad: Trace) -> Frozen | None:
    node = conflict.node
    if node.op_type not in _JOINS:
        return None
    for name in node.input[: 1 if node.op_type == "Expand" else None]:
        fixed = (
            net.is_constant(net.producer[name]) if name in net.producer else name in net.constants
        )
        if fixed and len(bad[name].shape or ()) > 1:
            return Frozen(
                f"Its operand {name} is a constant of {bad[name].shape_text}, which does not "
                "follow the input. To take other sizes, make or resize that tensor from the "
                "input's shape, and export again."
            )
    return None


def _view(site: Site, bad: Trace, good: Sequence[Trace]) -> Frozen | None:
    """A Reshape whose target repeats a size that its input has at the good shapes only."""
    data, target = site.node.input[0], site.node.input[-1]
    worked, now = good[0][data].dims or (), bad[data].dims or ()
    old, new = good[0][target].values, bad[target].values
    if len(worked) != len(now) or len(old) != len(new):
        return None
    freed: dict[int, str] = {}
    for axis, (size, other) in enumerate(zip(worked, now, strict=True)):
        if size in (0, other) or (size, other) in zip(old, new, strict=True):
            continue
        fixed = [i for i in range(len(new)) if old[i] == new[i] > 0 and i not in freed]
        if same := [i for i in fixed if new[i] == size]:
            freed[axis if axis in same else same[0]] = f"x.shape[{axis}]"
        elif axis == 0 and 0 in fixed and new[0] % size == 0:  # As in view(batch * frames, ...).
            freed[0] = f"x.shape[0] * {new[0] // size}"
    if not freed:
        return None
    seen = zip(new, *(trace[target].values or old for trace in good), strict=False)
    written = [str(s[0]) if len(set(s)) == 1 else f"size{i}" for i, s in enumerate(seen)]
    return Frozen(
        f"The export froze the {' and '.join(str(new[i]) for i in freed)} in the target of "
        f"{named(site)}, which fits an input of {good[0][data].shape_text} but not one of "
        f"{bad[data].shape_text}.",
        site,
        Fix(
            summary="Take the size from the tensor, and export again",
            applies=True,
            before=_call(written),
            after=_call([freed.get(i, size) for i, size in enumerate(written)]),
            detail="Tracing freezes a literal, and any size that passes through int() or len(). "
            "Where the view is inside torch, as in nn.MultiheadAttention, export with dynamo=True.",
        ),
    )


def _call(sizes: Sequence[str]) -> str:
    return f"x = x.view({', '.join(sizes)})"
