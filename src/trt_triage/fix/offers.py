"""What `fix` would try on each blocker that `check` found. Nothing is built or compared."""

import time
from collections.abc import Iterator
from contextlib import suppress

from trt_triage.check.bad_shapes import BadShapes
from trt_triage.check.causes import grouped
from trt_triage.check.deployment import RtxOnly
from trt_triage.check.findings import Blocker, CheckResult, Offer
from trt_triage.check.prediction import Prediction, predict
from trt_triage.errors import InputError
from trt_triage.fix import frozen_batch
from trt_triage.fix.editing.facts import Facts
from trt_triage.fix.editing.loading import Malformed, normalized
from trt_triage.fix.editing.rewrite import Edited, Rewrite, Target, all_rewrites, apply
from trt_triage.fix.obstacles import idioms, rewrites_for
from trt_triage.graph.axes import Axes
from trt_triage.graph.index import reach
from trt_triage.graph.protos import walk
from trt_triage.graph.tracing import TracedGraph
from trt_triage.report import Grade

SECONDS = 30.0
"""After this, the blockers that are left get no offer."""


def add_offers(result: CheckResult) -> None:
    """Also adds the blockers that only a rewrite knows a release to have."""
    profile = result.profile
    for blocker in result.blockers:
        if isinstance(blocker.cause, BadShapes):
            profile = blocker.cause.correction.profile
    axes = Axes(result.source.graph, profile)
    with suppress(Malformed, InputError):
        facts = Facts(normalized(result.source), axes.widened(axes.wanted))
        if result.deployment.predicted:
            _add_idioms(result, facts, result.deployment.predicted)
        search = _OfferSearch(result, facts)
        parts = [part for each in (*result.blockers, *result.tolerated) for part in each.parts]
        for part in parts:
            part.offer = search.offer(part)
        # One rewrite may wait on another, as a change of opset does on the newer operators.
        if left := [part for part in parts if not part.offer and part.build is None]:
            for part in left if search.take([p for p in parts if p.offer]) else ():
                part.offer = search.offer(part)


def _add_idioms(result: CheckResult, facts: Facts, release: str) -> None:
    known = {op for blocker in result.blockers for op in (part.op for part in blocker.parts)}
    rewrites = {n: r for n, r in all_rewrites().items() if known.isdisjoint(r.ops or ())}
    traced = TracedGraph(facts.source.graph, result.profile)
    for prediction, names in idioms(facts, release, rewrites):
        if sites := [site for site in traced.graph.sites() if site.node.name in names]:
            nodes = [site.node for site in sites]
            result.blockers.append(Blocker(traced, None, sites[0], nodes, prediction))
    result.blockers = grouped(result.blockers, result.deployment)


class _OfferSearch:
    def __init__(self, result: CheckResult, facts: Facts) -> None:
        self._result, self._facts, deployment = result, facts, result.deployment
        self._rewrites = rewrites_for(deployment.predicted or deployment.engine.version)
        self._names = {node.output[0]: node.name for node in walk(facts.source.proto.graph.node)}
        self._edits: dict[tuple[str, Target], Edited | None] = {}
        self._deadline = time.monotonic() + SECONDS

    def offer(self, blocker: Blocker) -> Offer | None:
        """The safest rewrite that takes the blocker's nodes on."""
        if isinstance(blocker.cause, BadShapes):
            return self._free_batch(blocker.cause)
        rank, found = list(Grade).index, []
        for name, rewrite in sorted(self._candidates(blocker), key=lambda c: rank(c[1].grade)):
            edited = self._edited(name, rewrite, blocker)
            if edited and self._clears(edited, rewrite, blocker):
                offer = Offer(name, rewrite.summary, edited.grade, *rewrite.example(blocker.op))
                if not edited.grade.needs_consent:
                    return offer
                found.append((rank(edited.grade), len(edited.source.graph.nodes), offer))
        return min(found)[-1] if found else None  # Of equals, `fix` too takes the smallest.

    def take(self, blockers: list[Blocker]) -> bool:
        """Go on from the model with these blockers' rewrites applied. False if none was."""
        start = self._facts
        for blocker in blockers:
            name = blocker.offer.rewrite if blocker.offer else ""
            if name in self._rewrites and (
                edit := self._edited(name, self._rewrites[name], blocker)
            ):
                self._facts, self._edits = Facts(edit.source, start.profile), {}
        return self._facts is not start

    def _candidates(self, blocker: Blocker) -> Iterator[tuple[str, Rewrite]]:
        graph, site, failure = blocker.traced.graph, blocker.site, blocker.failure
        near = reach([site.at], graph.neighbours, radius=3) if site else []
        ops = {blocker.op, *(graph.nodes[at].op_type for at in near)}
        for name, rewrite in self._rewrites.items():
            if rewrite.scope == "node":  # It gives up outputs, which is not a repair to suggest.
                continue
            if failure and failure.id:
                fits = failure.id in rewrite.patterns
            elif failure:
                fits = blocker.op in (rewrite.ops or ())
            else:  # A prediction is cheap to make again, so more can be tried.
                fits = rewrite.ops is None or not ops.isdisjoint(rewrite.ops)
            if fits:
                yield name, rewrite

    def _edited(self, name: str, rewrite: Rewrite, blocker: Blocker) -> Edited | None:
        key = name, Target(blocker.op).within(rewrite.scope)
        if key not in self._edits and time.monotonic() < self._deadline:
            self._edits[key] = None
            with suppress(Exception):  # A failing model is often malformed, in any way at all.
                self._edits[key] = apply(rewrite, self._facts, key[1])
        return self._edits.get(key)

    def _clears(self, edited: Edited, rewrite: Rewrite, blocker: Blocker) -> bool:
        cause, failure = blocker.cause, blocker.failure
        if isinstance(cause, Prediction):
            if cause.kind == "idiom":
                return cause.detail in rewrite.needed_by.values()
            traced = TracedGraph(edited.source.graph, self._facts.profile)
            return cause not in predict(traced, self._result.deployment.kb, cause.version)
        if isinstance(cause, RtxOnly) or (failure and "operator" in failure.about):
            left = {(node.name, node.op_type) for node in walk(edited.source.proto.graph.node)}
            return all((self._names.get(n.output[0]), n.op_type) not in left for n in blocker.nodes)
        own = {self._names.get(node.output[0]) for node in blocker.nodes}
        return blocker.op not in (rewrite.ops or ()) or not own.isdisjoint(edited.nodes)

    def _free_batch(self, shapes: BadShapes) -> Offer | None:
        source, asked = self._result.source, self._result.profile
        if (batch := frozen_batch.frozen_batch(source, asked, shapes.correction)) is None:
            return None
        edited = frozen_batch.freed(self._facts, batch, asked)
        summary = frozen_batch.REWRITE.summary
        return (
            Offer(frozen_batch.NAME, summary, edited.grade) if isinstance(edited, Edited) else None
        )
