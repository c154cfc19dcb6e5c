"""From the node that fails back to the one at fault."""

import re
from collections.abc import Callable
from typing import NamedTuple

from onnx import NodeProto, TensorProto

from trt_triage.graph.context import is_squeeze
from trt_triage.graph.cutting import Cutter
from trt_triage.graph.index import reach
from trt_triage.graph.locate import Site, site_at
from trt_triage.graph.protos import attribute, declared_dims, label, walk
from trt_triage.report import Fix

WANTS_CONSTANT = re.compile(r"initializer|is_weights|must be (?:a )?(?:build.time )?const", re.I)

_HAS_CHANNELS = ("Conv", "ConvTranspose", "BatchNormalization", "InstanceNormalization")
_ABOUT_CHANNELS = re.compile(r"channel|weights has count|count of \d+ weights|dynamic", re.I)
_ABOUT_TYPES = re.compile(r"type|int8|int32|int64|double|bool", re.I)
_ABOUT_UNKNOWN_SIZES = re.compile(r"dynamic|unknown|wildcard|data.dependent|shape tensor", re.I)
_DATA_DEPENDENT = ("NonZero", "NonMaxSuppression", "Unique", "Compress")
_RESTRICTED_TYPES = (
    TensorProto.UINT8,
    TensorProto.DOUBLE,
    TensorProto.INT16,
    TensorProto.UINT16,
    TensorProto.UINT32,
    TensorProto.UINT64,
)
_NEAR = 6


class Explanation(NamedTuple):
    text: str
    culprit: Site | None = None
    culprit_input: str | None = None
    title: str | None = None
    fix: Fix | None = None
    """In the model's own numbers, so it takes the place of the pattern's."""


Rule = Callable[[Cutter, Site, str], Explanation | None]


def explain(cutter: Cutter, site: Site, message: str) -> Explanation | None:
    """What the model shows about TensorRT's `message` on this node, if anything."""
    return next(filter(None, (rule(cutter, site, message) for rule in _RULES)), None)


def named(site: Site) -> str:
    return f"{label(site.node)} ({site.node.op_type})"


def _shape_conflict(cutter: Cutter, site: Site, message: str) -> Explanation | None:
    net = cutter.net
    conflict = cutter.opt.first_conflict(reach([site.at], net.parents))
    if conflict is None or not re.search(
        r"shape|dimension|volume|count|channel|size", message, re.I
    ):
        return None
    where = Site(conflict.at, conflict.node)
    text = f"The shapes first go wrong at {named(where)}, which {conflict.problem}."
    if conflict.node is site.node:
        return Explanation(text)
    return Explanation(f"{text} {label(site.node)} only inherits that.", where)


def _wildcard_channels(cutter: Cutter, site: Site, message: str) -> Explanation | None:
    net, trace, node = cutter.net, cutter.opt, site.node
    if node.op_type not in _HAS_CHANNELS or not _ABOUT_CHANNELS.search(message):
        return None
    shape = trace[node.input[0]].shape or ()
    name = node.input[0]
    for _ in range(_NEAR):
        if name in net.inputs and isinstance([*declared_dims(net.inputs[name]), 0, 0][1], str):
            text = f"The input {name} has a dynamic channel axis, and {named(site)} needs it fixed."
            return Explanation(text, culprit_input=name)
        if name not in net.producer:
            return None
        source = site_at(net, net.producer[name])
        if source.node.op_type == "Reshape" and trace[source.node.input[-1]].values[1:2] == [-1]:
            channels = shape[1] if len(shape) > 1 and shape[1] else "unknown"
            return Explanation(
                f"{named(site)} gets its channels from {named(source)}, a view or reshape with -1 "
                "on the channel axis. With dynamic shapes TensorRT cannot work out that -1 when it "
                "builds, and it needs a fixed channel count. The weights are fine: write the "
                f"count that they are for ({channels} here) in place of the -1.",
                source,
                title=f"{node.op_type} gets a dynamic channel count from a Reshape with -1",
            )
        if source.node.op_type in ("Conv", "ConvTranspose") or not source.node.input:
            return None
        name = source.node.input[0]
    return None


def _conditional_squeeze(cutter: Cutter, site: Site, message: str) -> Explanation | None:
    outer = site_at(cutter.net, site.at)
    if not is_squeeze(outer.node):
        return None
    return Explanation(
        f"{named(outer)} is how PyTorch exports squeeze(dim) when it cannot tell that the "
        "dimension is 1: one branch drops the axis and the other keeps it. TensorRT builds both, "
        "and needs one rank. If the size is always 1, index the axis instead, as in x[:, :, 0]; if "
        "it never is, remove the squeeze.",
        title="squeeze(dim) was exported as an If whose branches differ in rank",
        fix=_without_if(cutter, outer.node),
    )


def _without_if(cutter: Cutter, node: NodeProto) -> Fix | None:
    conditions = {bool(v) for trace in cutter.traces for v in trace[node.input[0]].values}
    squeeze = next(inner for inner in walk([node]) if inner.op_type == "Squeeze")
    _ = cutter.opt[node.output[0]]  # Visits the branches, where the axes are.
    axes = attribute(squeeze, "axes") or cutter.opt[squeeze.input[-1]].values
    if not conditions or len(axes) != 1:
        return None
    if all(conditions):
        summary, after = "Index the axis, which is always 1", f"y = x.select({axes[0]}, 0)"
    else:
        summary, after = "Keep the axis, which is not always 1", "y = x"
    before = f"y = x.squeeze({axes[0]})"
    return Fix(summary=f"{summary} in this profile", applies=True, before=before, after=after)


def _bare_squeeze(cutter: Cutter, site: Site, message: str) -> Explanation | None:
    node = site.node
    if node.op_type != "Squeeze" or any(node.input[1:]) or attribute(node, "axes"):
        return None
    facts = [trace[node.input[0]] for trace in cutter.traces]
    shapes = {fact.dims for fact in facts if fact.dims}
    if len(shapes) < 2 or not re.search("squeez", message, re.I):
        return None
    ones = [axis for axis, sizes in enumerate(zip(*shapes, strict=False)) if set(sizes) == {1}]
    return Explanation(
        f"{named(site)} is a squeeze() with no argument, which drops whichever axes are 1. Its "
        f"input goes from {facts[0].shape_text} to {facts[-1].shape_text}, and TensorRT needs one "
        "rank for the whole profile.",
        title="squeeze() names no axes, and its input has dynamic dimensions",
        fix=Fix(
            summary="Drop only the axes that are always 1, and export again",
            applies=True,
            before="x = x.squeeze()",
            after="x = x" + "".join(f".select({axis}, 0)" for axis in reversed(ones)),
        ),
    )


def _restricted_type(cutter: Cutter, site: Site, message: str) -> Explanation | None:
    net, trace = cutter.net, cutter.opt
    name = next((n for n in site.node.input[:2] if trace[n].dtype in _RESTRICTED_TYPES), None)
    if name is None or not _ABOUT_TYPES.search(message) or "uantize" in site.node.op_type:
        return None
    fact, at = trace[name], None
    while name in net.producer:
        at = net.producer[name]
        name = next((n for n in net.reads[at] if trace[n].dtype == fact.dtype), "")
    source = None if name or at is None else site_at(net, at)
    origin = (
        named(source)
        if source
        else f"the {'network input' if name in net.inputs else 'constant'} `{name}`"
    )
    text = f"{named(site)} works on {fact.type_name} data, which comes from {origin}."
    later = (site_at(net, at) for at in reach([site.at], net.children, radius=_NEAR)[1:])
    if cast := next((s for s in later if s.node.op_type == "Cast"), None):
        text += f" It is converted only afterwards, by {named(cast)}: move that Cast first."
    return Explanation(text, source, name if name in net.inputs else None)


def _mixed_types(cutter: Cutter, site: Site, message: str) -> Explanation | None:
    facts = {name: cutter.opt[name] for name in site.node.input if cutter.opt[name].dtype}
    if len({fact.dtype for fact in facts.values()}) < 2 or not re.search(
        r"same.*type|incompatible types", message
    ):
        return None
    operands = ", ".join(f"{name} is {fact.type_name}" for name, fact in list(facts.items())[:4])
    return Explanation(f"The operands of {named(site)} differ in type: {operands}.")


def _computed_operand(cutter: Cutter, site: Site, message: str) -> Explanation | None:
    net = cutter.net
    name = next((n for n in site.node.input[1:] if n in net.producer or n in net.inputs), None)
    if name is None or not WANTS_CONSTANT.search(message):
        return None
    lead = f"Input {list(site.node.input).index(name)} of {named(site)} is"
    if name in net.inputs:
        return Explanation(f"{lead} the network input {name}.", culprit_input=name)
    source = site_at(net, net.producer[name])
    if net.is_constant(source.at):
        basis = "from constants alone, so folding constants removes the problem"
    elif cutter.opt[name].data is not None:
        basis = "from input shapes, so folding constants helps only if those are fixed"
    else:
        basis = "from the data, so no constant folding can remove it"
    return Explanation(f"{lead} computed by {named(source)} {basis}.", source)


def _data_dependent_size(cutter: Cutter, site: Site, message: str) -> Explanation | None:
    net = cutter.net
    if not _ABOUT_UNKNOWN_SIZES.search(message):
        return None

    def unsure_parents(at: int) -> list[int]:
        names = (n for n in net.reads[at] if n in net.producer and cutter.depends_on_data(n))
        return [net.producer[name] for name in names]

    before = (site_at(net, at) for at in reach([site.at], unsure_parents)[1:])
    source = next((s for s in before if s.node.op_type in _DATA_DEPENDENT), None)
    return source and Explanation(
        f"The sizes that reach {named(site)} depend on the data, because of {named(source)}.",
        source,
    )


_RULES: tuple[Rule, ...] = (
    _conditional_squeeze,
    _bare_squeeze,
    _shape_conflict,
    _wildcard_channels,
    _restricted_type,
    _mixed_types,
    _computed_operand,
    _data_dependent_size,
)
