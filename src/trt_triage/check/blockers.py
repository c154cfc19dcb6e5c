"""Every failure in a model, not just the first: take out what fails, and build the rest."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from onnx import NodeProto

from trt_triage.check.remains import Remains
from trt_triage.engines.builds import Build, OutOfTime
from trt_triage.engines.pieces import Rig
from trt_triage.graph.cutting import Cutter
from trt_triage.graph.index import Net, reach
from trt_triage.graph.locate import Site, inner_site, locate, sites
from trt_triage.graph.protos import walk
from trt_triage.reduce.isolation import Isolator

MAX_KINDS = 20
_NO_SUCH_OPERATOR = re.compile(r"Plugin not found|No importer registered|\] false$")


@dataclass
class Blocker:
    """One kind of failure."""

    attempt: Build
    cutter: Cutter
    site: Site | None = None
    nodes: list[NodeProto] = field(default_factory=list)


class Survey:
    def __init__(self, rig: Rig, cutter: Cutter) -> None:
        self._remains = Remains(rig, cutter)
        self._doubted = False
        self.blockers: list[Blocker] = []
        self.complete = False
        """The rest of the model was seen to build."""

    def run(self, attempt: Build, suspects: Collection[str]) -> None:
        """Start from a failed build of the whole model. `suspects` are operators to try anyway."""
        remains = self._remains
        self.blockers.append(Blocker(attempt, remains.cutter))
        with suppress(OutOfTime):
            while attempt.failure and len(self.blockers) <= MAX_KINDS and self._remove(attempt):
                attempt = remains.build_rest()
            for op in sorted(suspects) if remains.removed else ():
                self._try_alone(op)
            self.complete = attempt.passed and not self._doubted

    @property
    def unreached(self) -> list[NodeProto]:
        """Nodes that were never parsed, since a blocker hides the types of their inputs."""
        remains = self._remains
        seen = remains.rest() | remains.removed
        return list(walk(node for at, node in enumerate(remains.net.nodes) if at not in seen))

    def _try_alone(self, op: str) -> None:
        """Nodes behind a blocker may never have been built, or even parsed."""
        remains = self._remains

        def first(net: Net) -> Site | None:
            left = (site for site in sites(net) if site.at not in remains.removed)
            return next((site for site in left if site.node.op_type == op), None)

        site = remains.in_the_open(first)
        if site is None:
            return
        nodes = remains.cutter.close([site.at], remains.removed)
        attempt = remains.rig.build(remains.cutter.cut(nodes | {site.at}))
        if site.at in nodes and attempt.failure:
            self._take_out(site, attempt)
        elif _NO_SUCH_OPERATOR.search(attempt.message):  # Its inputs were guessed, to no effect.
            same = [other for other in sites(remains.net) if other.node.op_type == op]
            self.blockers.append(Blocker(attempt, remains.cutter, site, [s.node for s in same]))
            remains.removed.update(other.at for other in same)

    def _remove(self, attempt: Build) -> bool:
        """Record the failure and take its nodes out. False if it has none to take."""
        remains = self._remains
        site = self._find(attempt)
        before = len(remains.removed)
        if site and site.at in remains.removed:  # Its output was refused as an input.
            remains.removed.update(remains.net.children(site.at))
        elif site:
            self._take_out(site, attempt)
        return len(remains.removed) > before

    def _find(self, attempt: Build) -> Site | None:
        remains, failure = self._remains, attempt.failure
        assert failure
        if site := remains.in_the_open(lambda net: locate(net, failure)):
            return site
        nodes = Isolator(remains.rig, remains.cutter, attempt, remains.removed).isolate()
        if not nodes:
            return None
        last = max(nodes)
        node = remains.net.nodes[last]
        others = sorted(
            at for at in remains.rest() if remains.net.nodes[at].op_type != node.op_type
        )
        # What unrelated nodes fail with too is wrong with the model as a whole.
        if others and all(remains.fails(at, 0, attempt) for at in (others[0], others[-1])):
            return None
        return inner_site(Site(last, node), failure.op)

    def _take_out(self, site: Site, attempt: Build) -> None:
        remains = self._remains
        radius = remains.radius_of(site.at, attempt)
        like = [] if radius is None else list(remains.like(site.at, radius, attempt))
        nodes = [site.node, *(remains.net.nodes[at] for at in like)]
        if not remains.removed:
            self.blockers[0] = Blocker(attempt, remains.cutter, site, nodes)
        elif known := self._known_as(site, attempt):
            known.nodes += nodes
        elif not remains.is_made_by_cutting(site.at, attempt):
            if self._is_genuine(site, radius, attempt):
                self.blockers.append(Blocker(attempt, remains.cutter, site, nodes))
            else:
                self._doubted = True
        remains.removed.update([site.at, *like])

    def _known_as(self, site: Site, attempt: Build) -> Blocker | None:
        same_op = (b for b in self.blockers if b.nodes[0].op_type == site.node.op_type)
        return next((blocker for blocker in same_op if blocker.attempt.fails_like(attempt)), None)

    def _is_genuine(self, site: Site, radius: int | None, attempt: Build) -> bool:
        """It fails with its real weights too, or else has nothing upstream that was cut."""
        remains = self._remains
        if radius is None:
            return remains.removed.isdisjoint(reach([site.at], remains.net.parents))
        return remains.fails(site.at, radius, attempt, real=True)
