"""Why a model that is fine does not take the shapes that it was given."""

from typing import NamedTuple

from trt_triage.check.frozen import FrozenOperand, FrozenView, frozen_size
from trt_triage.check.profiles.correction import Correction
from trt_triage.graph.axes import Axes, Mistake
from trt_triage.graph.index import Site, reach
from trt_triage.graph.tracing import Conflict, TracedGraph

_TABLE_RADIUS, _COUNTER_RADIUS = 3, 8
_OFFSET = 2
"""Where the positions of RoBERTa, BART and OPT start."""


class Table(NamedTuple):
    """A constant that a node looks positions up in."""

    site: Site
    rows: int


class BadShapes(NamedTuple):
    given: TracedGraph
    correction: Correction
    mistakes: list[Mistake]
    missing: list[str]
    """The dynamic inputs that were given no shapes."""
    point: str
    conflict: Conflict | None
    """The first node that cannot take its shapes, at `point`."""
    reason: FrozenOperand | FrozenView | Table | None
    blamed: Site | None
    """The node that TensorRT named."""

    @property
    def site(self) -> Site | None:
        """None if the flags are at fault whatever the nodes."""
        if self.mistakes or (self.missing and not self.correction.limits):
            return None
        return self.conflict.site if self.conflict else self.blamed


def looks_wrong(given: TracedGraph) -> bool:
    """Whether the profile needs a closer look, though TensorRT may accept it."""
    mistaken = any(Axes(given.graph, given.profile).mistakes())
    return bool(mistaken or given.first_conflict()[1] or _short_table(given))


def explain_correction(
    given: TracedGraph, correction: Correction, blamed: Site | None = None
) -> BadShapes:
    axes = Axes(given.graph, given.profile)
    mistakes = list(axes.mistakes())
    point, conflict = ("", None) if mistakes else given.first_conflict()
    reason: FrozenOperand | FrozenView | Table | None = None
    if conflict:
        reason = frozen_size(given, correction) or _table_behind(given, conflict, correction)
    elif any(limit.is_bound for limit in correction.limits):
        reason = _short_table(given)
    return BadShapes(given, correction, mistakes, axes.missing, point, conflict, reason, blamed)


def _short_table(given: TracedGraph) -> Table | None:
    """The longest table of positions that the profile may outrun. Shapes alone do not show that."""
    graph = given.graph
    longest = max((a.given[-1] for a in Axes(graph, given.profile).axes if a.given), default=0)
    tables = []
    for at, node in enumerate(graph.nodes):
        table = graph.constants.get(node.input[0]) if node.op_type == "Gather" else None
        if table and len(table.dims) == 2 and table.dims[0] < longest + _OFFSET:
            before = reach([at], graph.parents, radius=_COUNTER_RADIUS)
            if any(graph.nodes[other].op_type in ("Range", "CumSum") for other in before):
                tables.append(Table(graph.site(at), table.dims[0]))
    return max(tables, key=lambda table: table.rows, default=None)


def _table_behind(given: TracedGraph, conflict: Conflict, correction: Correction) -> Table | None:
    """An upper limit that is the length of a constant nearby is a table running out."""
    graph = given.graph
    caps = {limit.size for limit in correction.limits if limit.size < limit.asked}
    for site in map(graph.site, reach([conflict.at], graph.parents, radius=_TABLE_RADIUS)):
        is_lookup = site.node.op_type in ("Gather", "Slice") and site.node.input
        table = graph.constants.get(site.node.input[0]) if is_lookup else None
        if table and (rows := caps.intersection(table.dims)):
            return Table(site, max(rows))
    return None
