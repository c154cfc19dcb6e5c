"""What a culprit adds to the diagnosis of the node that fails."""

from typing import NamedTuple

from trt_triage.advise.model.context import in_model
from trt_triage.advise.model.terms import conflict_text, named, shape_text
from trt_triage.graph import culprits
from trt_triage.graph.index import Site
from trt_triage.graph.protos import label
from trt_triage.graph.tracing import TracedGraph
from trt_triage.report import Diagnosis, Fix

_BASES = {
    "constants": "from constants alone, so folding constants removes the problem",
    "shapes": "from input shapes, so folding constants helps only if those are fixed",
    "data": "from the data, so no constant folding can remove it",
}


class Explanation(NamedTuple):
    text: str
    title: str | None = None
    """With a title, the text is the whole cause. Without, it leads the pattern's."""
    fix: Fix | None = None
    """In the model's own numbers, so it takes the place of the pattern's."""


def add_culprit(
    diagnosis: Diagnosis, traced: TracedGraph, site: Site, culprit: culprits.Culprit | None
) -> None:
    """Put the node's surroundings in a diagnosis, and its culprit at the head of the cause."""
    diagnosis.node, diagnosis.op = label(site.node), site.node.op_type
    diagnosis.in_model = in_model(traced, site, culprit.source if culprit else None)
    if culprit is None:
        return
    text, title, fix = _explain(traced, site, culprit)
    diagnosis.in_model.kind, diagnosis.guesses = "model", []
    diagnosis.title = title or diagnosis.title
    diagnosis.cause = text if title or not diagnosis.pattern else f"{text} {diagnosis.cause}"
    diagnosis.fixes = [fix] if fix else diagnosis.fixes


def _explain(traced: TracedGraph, site: Site, culprit: culprits.Culprit) -> Explanation:
    node, source = named(site), culprit.source
    origin = named(source) if isinstance(source, Site) else None
    match culprit:
        case culprits.ConditionalSqueeze():
            return _conditional_squeeze(traced.graph.site(site.at), culprit)
        case culprits.BareSqueeze():
            return _bare_squeeze(traced, site, culprit)
        case culprits.ShapeConflict(conflict=conflict):
            text = (
                f"The shapes first go wrong at {origin or node}, which {conflict_text(conflict)}."
            )
            text += f" {label(site.node)} only inherits that." * bool(origin)
        case culprits.DynamicChannels() if origin:
            return _wildcard(traced, site, origin)
        case culprits.DynamicChannels():
            text = f"The input {source} has a dynamic channel axis, and {node} needs it fixed."
        case culprits.RestrictedType(type_name=type_name, constant=name, late_cast=cast):
            origin = origin or f"the {'network input' if source else 'constant'} `{name}`"
            text = f"{node} works on {type_name} data, which comes from {origin}."
            if cast:
                text += f" It is converted only afterwards, by {named(cast)}: move that Cast first."
        case culprits.MixedTypes():
            infos = {name: traced.opt[name] for name in site.node.input}
            types = [f"{name} is {info.type_name}" for name, info in infos.items() if info.dtype]
            text = f"The operands of {node} differ in type: {', '.join(types[:4])}."
        case culprits.ComputedOperand(index=index, basis=basis):
            what = (
                f"computed by {origin} {_BASES[basis]}" if origin else f"the network input {source}"
            )
            text = f"Input {index} of {node} is {what}."
        case _:
            text = f"The sizes that reach {node} depend on the data, because of {origin}."
    return Explanation(text)


def _wildcard(traced: TracedGraph, site: Site, view: str) -> Explanation:
    shape = traced.opt[site.node.input[0]].shape or ()
    channels = shape[1] if len(shape) > 1 and shape[1] else "unknown"
    return Explanation(
        f"{named(site)} gets its channels from {view}, a view or reshape with -1 on the channel "
        "axis. With dynamic shapes TensorRT cannot work out that -1 when it builds, and it needs a "
        "fixed channel count. The weights are fine: write the count that they are for "
        f"({channels} here) in place of the -1.",
        f"{site.node.op_type} gets a dynamic channel count from a Reshape with -1",
    )


def _conditional_squeeze(site: Site, culprit: culprits.ConditionalSqueeze) -> Explanation:
    if culprit.always:
        summary, after = "Index the axis, which is always 1", f"y = x.select({culprit.axis}, 0)"
    else:
        summary, after = "Keep the axis, which is not always 1", "y = x"
    before = f"y = x.squeeze({culprit.axis})"
    fix = Fix(summary=f"{summary} in this profile", applies=True, before=before, after=after)
    return Explanation(
        f"{named(site)} is how PyTorch exports squeeze(dim) when it cannot tell that the "
        "dimension is 1: one branch drops the axis and the other keeps it. TensorRT builds both, "
        "and needs one rank. If the size is always 1, index the axis instead, as in x[:, :, 0]; if "
        "it never is, remove the squeeze.",
        "squeeze(dim) was exported as an If whose branches differ in rank",
        None if culprit.axis is None else fix,
    )


def _bare_squeeze(traced: TracedGraph, site: Site, culprit: culprits.BareSqueeze) -> Explanation:
    low, _, high = (shape_text(trace[site.node.input[0]].shape) for trace in traced.traces)
    return Explanation(
        f"{named(site)} is a squeeze() with no argument, which drops whichever axes are 1. Its "
        f"input goes from {low} to {high}, and TensorRT needs one rank for the whole profile.",
        "squeeze() names no axes, and its input has dynamic dimensions",
        Fix(
            summary="Drop only the axes that are always 1, and export again",
            applies=True,
            before="x = x.squeeze()",
            after="x = x" + "".join(f".select({axis}, 0)" for axis in reversed(culprit.ones)),
        ),
    )
