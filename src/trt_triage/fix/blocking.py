"""Of the nodes that a rewrite fits, the ones that block the build. The others are left alone."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from onnx import NodeProto

from trt_triage.fix.drafts import Draft
from trt_triage.fix.editing.facts import Facts
from trt_triage.fix.editing.rewrite import Edited
from trt_triage.fix.obstacles import Candidate
from trt_triage.graph.protos import walk

ONE_BY_ONE = 8
"""More candidates than this are tried by kind, since each try is a build."""

Group = frozenset[str]


class Matches(NamedTuple):
    nodes: list[str]
    alike: Collection[str | None]
    """Those that are edited all together, or not at all."""


class Trial(NamedTuple):
    edited: Edited
    draft: Draft


def only_blocking(
    candidate: Candidate,
    fitting: Matches,
    before: Draft,
    facts: Facts,
    build: Callable[[Collection[str]], Trial | None],
    advances: Callable[[Draft], bool],
    discard: Callable[[Draft], None],
) -> Trial | None:
    """A trial that clears an obstacle, with as few of the `fitting` nodes edited as will do."""

    def attempt(groups: Collection[Group], good: Callable[[Draft], bool]) -> Trial | None:
        trial = build(Group().union(*groups))
        if trial and not good(trial.draft):
            discard(trial.draft)
            return None
        return trial

    alike = Group(fitting.nodes).intersection(fitting.alike)
    others = [name for name in fitting.nodes if name not in alike]
    groups = [group for group in (alike, *_groups(candidate, others, facts)) if group]
    # First the nodes that failures name, for as long as each build names more of them.
    chosen: set[Group] = set()
    best: Trial | None = None
    while named := _named(groups, best.draft if best else before) - chosen:
        if (trial := attempt(chosen | named, advances)) is None:
            break
        if best and trial.draft.is_no_better_than(best.draft):  # It was named for another reason.
            discard(trial.draft)
            break
        if best:
            discard(best.draft)
        chosen, best = chosen | named, trial
    if best or chosen | named == set(groups):
        return best
    # The failure names none of them, or a bystander: edit all, and undo what makes no difference.
    if (best := attempt(groups, advances)) is None:
        return None
    reached, chosen = best.draft, set(groups)
    for group in groups:
        if len(chosen) > 1 and (trial := attempt(chosen - {group}, reached.is_no_better_than)):
            discard(best.draft)
            chosen, best = chosen - {group}, trial
    return best


def _named(groups: Sequence[Group], draft: Draft) -> set[Group]:
    names = {obstacle.aim.node for obstacle in draft.obstacles}
    return {group for group in groups if group & names}


def _groups(candidate: Candidate, fitting: Sequence[str], facts: Facts) -> list[Group]:
    rewrite = candidate.rewrite
    if rewrite.scope == "model":
        return [Group(fitting)]
    converted, wanted = facts.at_opset(rewrite.opset) or facts, set(fitting)
    nodes = {n.name: n for n in walk(converted.source.proto.graph.node) if n.name in wanted}
    groups = _connected(nodes) if rewrite.contiguous else [Group([name]) for name in fitting]
    if len(groups) <= ONE_BY_ONE or candidate.obstacle.predicted:  # A prediction names every node.
        return groups
    kinds: dict[object, set[str]] = defaultdict(set)
    for group in groups:
        kinds[frozenset(_kind(nodes[name], converted) for name in group)] |= group
    return list(map(Group, kinds.values()))


def _connected(nodes: dict[str, NodeProto]) -> list[Group]:
    """Nodes that share a tensor are in one group."""
    groups: dict[Group, set[str]] = {}
    for name, node in nodes.items():
        members, touched = {name}, {*node.input[:1], *node.output} - {""}
        for group in [g for g, tensors in groups.items() if tensors & {*touched, *node.input}]:
            members |= group
            touched |= groups.pop(group)
        groups[Group(members)] = touched
    return list(groups)


def _kind(node: NodeProto, facts: Facts) -> object:
    """What TensorRT's limits go by: operators, attributes, types, ranks and what is constant."""
    symbolic = facts.symbolic
    operands = tuple(
        (tensor.dtype, tensor.shape and tuple(isinstance(dim, int) for dim in tensor.shape))
        for tensor in map(symbolic.__getitem__, (*node.input, *node.output))
    )
    constants = tuple(name in symbolic.graph.constants for name in node.input)
    attributes = tuple(a.SerializeToString() for a in node.attribute if not a.HasField("g"))
    return tuple(inner.op_type for inner in walk([node])), attributes, operands, constants
