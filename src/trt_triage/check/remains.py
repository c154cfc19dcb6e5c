"""A model from which failing nodes are being taken out, and the trials that can be made on it."""

import re
from collections.abc import Callable, Iterator

from trt_triage.engines import Run
from trt_triage.engines.builds import Build
from trt_triage.engines.pieces import Rig
from trt_triage.graph.context import is_squeeze
from trt_triage.graph.culprits import WANTS_CONSTANT
from trt_triage.graph.cutting import Cutter
from trt_triage.graph.flatten import can_hoist, hoisted
from trt_triage.graph.index import Net, reach
from trt_triage.graph.locate import Site
from trt_triage.graph.protos import walk
from trt_triage.graph.tracing.trace import signature
from trt_triage.graph.weights import weight_bytes

_RADII = (0, 1, 2, 4, 8)
_REAL_WEIGHT_BYTES = 1 << 28
_EDGE = re.compile(r"(?:network (?:in|out)put(?: tensor)?|(?:in|out)put tensor) (\S+)", re.I)


class Remains:
    """The outputs of a removed node become inputs, so that what follows it can still be built."""

    def __init__(self, rig: Rig, cutter: Cutter) -> None:
        self.rig, self.cutter = rig, cutter
        self.removed: set[int] = set()

    @property
    def net(self) -> Net:
        return self.cutter.net

    def rest(self) -> frozenset[int]:
        return self.cutter.close(set(range(len(self.net.nodes))) - self.removed, self.removed)

    def build_rest(self) -> Build:
        cutter, net, rest = self.cutter, self.net, self.rest()
        if not rest:
            return self.rig.session.read(Run("ok", ""))
        parsed = self.rig.build(cutter.cut(rest), "parse")
        if not parsed.passed:
            return parsed
        # The builder would judge sizes that were made up, and not the model.
        unsure = {
            at
            for at in reach(self.removed, net.children)
            for name in filter(None, (*net.reads[at], *net.nodes[at].output))
            if cutter.depends_on_data(name)
        }
        sure = cutter.close(rest - unsure, self.removed | unsure)
        return self.rig.build(cutter.cut(sure)) if sure else parsed

    def in_the_open(self, find: Callable[[Net], Site | None]) -> Site | None:
        """Find a node, hoisting the subgraphs around it so that it can be tried singly."""
        while (site := find(self.net)) and site.node is not (outer := self.net.nodes[site.at]):
            if is_squeeze(outer):  # The If is what the user wrote, and what has to go.
                return Site(site.at, outer)
            if not can_hoist(outer) or site.at in self.removed:
                break
            self._hoist_all(site.node.op_type)
        return site

    def _hoist_all(self, op: str) -> None:
        net = self.net
        places = [
            at
            for at, node in enumerate(net.nodes)
            if can_hoist(node) and at not in self.removed
            if any(inner.op_type == op and inner is not node for inner in walk([node]))
        ]
        flat = Net(hoisted(net, places, self.cutter.opt))
        self.removed = {flat.producer[net.nodes[at].output[0]] for at in self.removed}
        self.cutter = Cutter(flat, self.cutter.profile)

    def radius_of(self, at: int, attempt: Build) -> int | None:
        """How far back the nodes lie that this one needs in order to fail so."""
        return next((radius for radius in _RADII if self.fails(at, radius, attempt)), None)

    def fails(self, at: int, radius: int, attempt: Build, real: bool = False) -> bool:
        """Whether a node fails with what feeds it, and no other node of its operator."""
        net = self.net
        op = net.nodes[at].op_type
        near = reach([at], net.parents, self.removed, radius)
        nodes = [other for other in near if other == at or net.nodes[other].op_type != op]
        closed = self.cutter.close(nodes, self.removed)
        if at not in closed:
            return False
        piece = self.cutter.cut(closed)
        real = real and weight_bytes(piece.model) <= _REAL_WEIGHT_BYTES
        trial = self.rig.build(piece, attempt.stage, real)
        return trial.fails_like(attempt) and not self._blames_a_cut(trial)

    def _blames_a_cut(self, attempt: Build) -> bool:
        edge = _EDGE.search(attempt.message)
        name = edge[1].rstrip(",.:") if edge else ""
        return name in self.net.producer and name not in self.net.outputs

    def like(self, first: int, radius: int, attempt: Build) -> Iterator[int]:
        """The other nodes of its operator that fail alike. Equal nodes are tried only once."""
        op = self.net.nodes[first].op_type
        verdicts = {self._kind(first, radius): True}
        for at, node in enumerate(self.net.nodes):
            if node.op_type == op and at != first and at not in self.removed:
                kind = self._kind(at, radius)
                if kind not in verdicts:
                    verdicts[kind] = self.fails(at, radius, attempt)
                if verdicts[kind]:
                    yield at

    def _kind(self, at: int, radius: int) -> tuple[object, ...]:
        net = self.net
        operands = [(name in net.constants, self.cutter.opt[name]) for name in net.nodes[at].input]
        before = reach([at], net.parents, radius=min(radius, 1))
        return (signature(net.nodes[at]), *operands, *(net.nodes[p].op_type for p in before))

    def is_made_by_cutting(self, at: int, attempt: Build) -> bool:
        """Whether the complaint is of an input or output that cutting has made or changed."""
        net = self.net
        gone = self.removed.intersection(reach([at], net.parents))
        if self._blames_a_cut(attempt) or (gone and _EDGE.search(attempt.message)):
            return True
        return bool(WANTS_CONSTANT.search(attempt.message)) and any(map(net.is_constant, gone))
