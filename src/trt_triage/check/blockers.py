"""Every failure in a model, not just the first: take out what fails, and build the rest."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from onnx import NodeProto

from trt_triage.check.findings import Blocker
from trt_triage.check.pruning import PrunedGraph
from trt_triage.engines import Run
from trt_triage.engines.builds import Build, OutOfTime, Part
from trt_triage.engines.pieces import PieceBuilder
from trt_triage.graph.cutting import Cutter
from trt_triage.graph.index import Graph, Site, reach
from trt_triage.graph.locate import inner_site, locate
from trt_triage.graph.protos import walk
from trt_triage.reduce.isolation import Isolator

MAX_KINDS = 20


class BlockerSearch:
    def __init__(
        self, pieces: PieceBuilder, cutter: Cutter, skips: Callable[[NodeProto], bool]
    ) -> None:
        """`skips` tells the nodes that are no blockers, though the engine fails on them."""
        self._pruned, self._session = PrunedGraph(pieces, cutter), pieces.session
        self._skipped = list(filter(skips, walk(cutter.graph.nodes)))
        self._pruned.remove_all(skips)
        self._doubted = False
        self.blockers: list[Blocker] = []
        self.complete = False
        """The rest of the model was seen to build."""

    def first_build(self) -> Build:
        """What stands for a build of the whole model: the first failure that is the model's own."""
        pruned = self._pruned
        given, inputs = pruned.cutter.profile, pruned.graph.inputs
        strangers = {name: given[name] for name in given if name not in inputs and "*" not in name}
        build = pruned.build_rest(strangers)
        while build.failure and not strangers and not self._is_before_any_cut(build):
            if not self._remove(build):
                if pruned.blames_a_cut(build):
                    why = "the rest of the model cannot be built without the nodes that it lacks"
                    build = self._session.read(Run("unsupported", build.run.log, why))
                break
            if self.blockers:
                break
            build = pruned.build_rest()
        counts = map(len, (pruned.built, pruned.parsed, pruned.graph.nodes))
        return replace(build, part=Part(self._skipped, *counts))

    def _is_before_any_cut(self, build: Build) -> bool:
        pruned = self._pruned
        site = locate(pruned.graph, build.failure) if build.failure else None
        if site is None or pruned.blames_a_cut(build):
            return False
        return pruned.removed.isdisjoint(reach([site.at], pruned.graph.parents))

    def run(self, build: Build) -> None:
        """Start from a failed build of the whole model."""
        pruned = self._pruned
        suspects = filter(self._is_lacking, {node.op_type for node in walk(pruned.graph.nodes)})
        self.blockers.append(Blocker(pruned.cutter, build))
        with suppress(OutOfTime):
            while build.failure and len(self.blockers) <= MAX_KINDS and self._remove(build):
                build = pruned.build_rest()
            for op in sorted(suspects) if pruned.removed else ():
                self._try_alone(op)
            self.complete = build.passed and not self._doubted

    @property
    def untried(self) -> int:
        pruned = self._pruned
        seen = pruned.rest() | pruned.removed
        return len(list(walk(n for at, n in enumerate(pruned.graph.nodes) if at not in seen)))

    def _is_lacking(self, op: str) -> bool:
        operator, rtx = self._session.catalog.kb.operator(op), self._session.engine.info.rtx
        return not (operator and operator.since) or (rtx and operator.fails_on_rtx_alone)

    def _try_alone(self, op: str) -> None:
        """Nodes behind a blocker may never have been built, or even parsed."""
        pruned = self._pruned

        def first(graph: Graph) -> Site | None:
            left = (site for site in graph.sites() if site.at not in pruned.removed)
            return next((site for site in left if site.node.op_type == op), None)

        site = pruned.find_hoisting(first)
        if site is None:
            return
        nodes = pruned.cutter.close([site.at], pruned.removed)
        build = pruned.pieces.build(pruned.cutter.cut(nodes | {site.at}))
        if site.at in nodes and build.failure:
            self._take_out(site, build)
        elif build.failure and "operator" in build.failure.about:  # Guessed inputs do not matter.
            same = [other for other in pruned.graph.sites() if other.node.op_type == op]
            self.blockers.append(Blocker(pruned.cutter, build, site, [s.node for s in same]))
            pruned.removed.update(other.at for other in same)

    def _remove(self, build: Build) -> bool:
        """Record the failure and take its nodes out. False if it has none to take."""
        pruned = self._pruned
        site = self._find(build)
        before = len(pruned.removed)
        if site and site.at in pruned.removed:  # Its output was refused as an input.
            pruned.removed.update(pruned.graph.children(site.at))
        elif site:
            self._take_out(site, build)
        return len(pruned.removed) > before

    def _find(self, build: Build) -> Site | None:
        pruned, failure = self._pruned, build.failure
        assert failure
        if site := pruned.find_hoisting(lambda graph: locate(graph, failure)):
            return site
        nodes = Isolator(pruned.pieces, pruned.cutter, build, pruned.removed).isolate()
        if not nodes:
            return None
        last = max(nodes)
        node = pruned.graph.nodes[last]
        others = sorted(
            at for at in pruned.rest() if pruned.graph.nodes[at].op_type != node.op_type
        )
        # What unrelated nodes fail with too is wrong with the model as a whole.
        if others and all(pruned.fails(at, 0, build) for at in (others[0], others[-1])):
            return None
        return inner_site(Site(last, node), failure.op)

    def _take_out(self, site: Site, build: Build) -> None:
        pruned = self._pruned
        radius = pruned.radius_of(site.at, build)
        like = [] if radius is None else list(pruned.like(site.at, radius, build))
        nodes = [site.node, *(pruned.graph.nodes[at] for at in like)]
        if self.blockers and self.blockers[0].build is build:
            self.blockers[0] = Blocker(pruned.cutter, build, site, nodes)
        elif known := self._known_as(site, build):
            known.nodes += nodes
        elif not pruned.is_made_by_cutting(site.at, build):
            if self._is_genuine(site, radius, build):
                self.blockers.append(Blocker(pruned.cutter, build, site, nodes))
            else:
                self._doubted = True
        pruned.removed.update([site.at, *like])

    def _known_as(self, site: Site, build: Build) -> Blocker | None:
        same_op = (blocker for blocker in self.blockers if blocker.op == site.node.op_type)
        return next((b for b in same_op if b.build and b.build.fails_like(build)), None)

    def _is_genuine(self, site: Site, radius: int | None, build: Build) -> bool:
        """It fails with its real weights too, or else has nothing upstream that was cut."""
        pruned = self._pruned
        if build.failure and not build.failure.id and pruned.mentions_removed(build.message):
            return False  # An unknown error may be about the input that replaced a node.
        if radius is None:
            return pruned.removed.isdisjoint(reach([site.at], pruned.graph.parents))
        return pruned.fails(site.at, radius, build, real=True)
