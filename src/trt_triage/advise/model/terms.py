"""Words for nodes, tensors, axes and the rules that sizes follow."""

import math
from collections.abc import Iterable, Iterator

from trt_triage.check.profiles.gaps import Gaps
from trt_triage.check.profiles.rules import Rule
from trt_triage.graph.axes import Axis
from trt_triage.graph.index import Site
from trt_triage.graph.protos import attribute, label
from trt_triage.graph.tracing import Conflict, TensorInfo
from trt_triage.graph.tracing.tensors import Dims
from trt_triage.shapes import shapes_spec

_MISMATCHES = {
    "broadcast": "cannot broadcast {given}",
    "channels": "receives {given} channels, but its weights are for {wanted}",
    "concat": "cannot join {given} along axis {axis}",
    "expand": "cannot expand {given} to {wanted}",
    "features": "receives {given} features, but its weights are for {wanted}",
    "negative": "would {verb} {given} to a negative size, {wanted}",
    "other": "cannot take {given} ({reason})",
    "reshape": "cannot reshape {given} ({before} values) to {wanted} ({after})",
    "window": "receives {given}, which is too small for its window of {wanted}",
}


def named(site: Site) -> str:
    return f"{label(site.node)} ({site.node.op_type})"


def shape_text(shape: Dims | None) -> str:
    if shape is None:
        return "of unknown shape"
    return "x".join("?" if dim is None else str(dim) for dim in shape) or "scalar"


def tensor_text(info: TensorInfo) -> str:
    return f"{info.type_name} {shape_text(info.shape)}" if info.dtype else "not inferred"


def conflict_text(conflict: Conflict) -> str:
    """A phrase to follow the node's name."""
    kind, given, wanted, reason = conflict.mismatch
    return _MISMATCHES[kind].format(
        given=" and ".join(map(shape_text, given)),
        wanted=shape_text(wanted),
        reason=reason,
        axis=attribute(conflict.node, "axis"),
        verb="crop" if conflict.node.op_type == "Pad" else "turn",
        before=math.prod(dim or 0 for shape in given for dim in shape or ()),
        after=math.prod(dim or 0 for dim in wanted),
    )


def axis_text(axis: Axis) -> str:
    (source, index), noun = axis.places[0], "element" if axis.is_element else "axis"
    return f"{noun} {index} of {source}" + (f" ({axis.name})" if axis.name else "")


def rule_phrases(rules: Iterable[tuple[Axis, Rule]]) -> list[str]:
    """One for the axes that share a rule."""
    by_rule: dict[Rule, dict[str, None]] = {}
    for axis, rule in rules:
        by_rule.setdefault(rule, {})[axis_text(axis)] = None
    return [f"{' and '.join(axes)} {_rule_text(rule)}" for rule, axes in by_rule.items()]


def _rule_text(rule: Rule) -> str:
    first, last = rule.numbers[0], rule.numbers[-1]
    return {
        "at-least": f"must be at least {first}",
        "at-most": f"must be at most {first}",
        "between": f"must be from {first} to {last}" if first < last else f"must be {first}",
        "multiple": f"must be {f'{last} more than ' if last else ''}a multiple of {first}",
        "one-of": f"must be one of {', '.join(map(str, rule.numbers))}",
        "unknown": f"can be {first}, but not {last}",
    }[rule.kind]


def gap_phrases(gaps: Gaps) -> Iterator[str]:
    yield from rule_phrases(gaps.rules.items())
    for kind, axes, counterexample in gaps.joint:
        names, bad = list(map(axis_text, axes)), " and ".join(map(str, counterexample))
        yield {
            "ordered": " must be at most ".join(names),
            "equal": f"{' and '.join(names)} must be equal",
            "other": f"{' and '.join(names)} must fit each other, which {bad} do not",
        }[kind]
    if gaps.counterexample:
        yield f"the sizes must fit each other, which {shapes_spec(gaps.counterexample)} do not"


def gaps_text(gaps: Gaps) -> str:
    if gaps.exist:
        more = "" if gaps.complete else " There may be other rules, which could not be found."
        return f"Not every size from min to max runs: {'; '.join(gap_phrases(gaps))}.{more}"
    if gaps.complete:
        return "The model's shapes agree at every size from min to max."
    return "The sizes between min, opt and max could not all be checked."
