"""What stands between a model and an engine, and which rewrites may clear it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby

from trt_triage.check.deployment import Deployment
from trt_triage.check.frozen import FrozenView
from trt_triage.check.half import HalfFault
from trt_triage.check.prediction import Prediction, predict
from trt_triage.engines.builds import Build
from trt_triage.fix.editing.facts import Facts
from trt_triage.fix.editing.rewrite import Rewrite, Target, all_rewrites, apply
from trt_triage.fix.frozen_batch import Batch
from trt_triage.graph.locate import locate
from trt_triage.graph.protos import label, walk
from trt_triage.graph.source import Source
from trt_triage.graph.tracing import TracedGraph
from trt_triage.match import Finding
from trt_triage.report import Grade
from trt_triage.versions import bounds, in_range


@dataclass(frozen=True)
class Obstacle:
    cause: Finding | Prediction | Batch | HalfFault | None
    """None for a model that ONNX Runtime refuses to load."""
    target: Target = field(default_factory=Target)
    build: Build | None = None
    """The one that gave the finding."""
    culprit: Target | None = None
    """The node that `check` found, where the log names none or another."""

    @property
    def aim(self) -> Target:
        return self.culprit or self.target

    @property
    def pattern(self) -> str | None:
        return self.cause.id if isinstance(self.cause, Finding) else None

    @property
    def predicted(self) -> bool:
        return isinstance(self.cause, Prediction)

    @property
    def kind(self) -> object:
        """Equal for obstacles that the same rewrites would be tried on."""
        cause = self.cause
        return (cause.id or cause.wording) if isinstance(cause, Finding) else cause, self.target.op

    def persists_in(self, other: "Obstacle") -> bool:
        """The same failure at the same node, or at one that a rewrite made from it."""
        mine, theirs = self.target.node, other.target.node
        if mine != theirs and not (theirs or "").startswith(f"{mine}/"):
            return False
        if isinstance(self.cause, Finding) and isinstance(other.cause, Finding):
            # A node that was made from ours may be another operator.
            later = other.cause if mine == theirs else replace(other.cause, op=None)
            return self.cause.same_failure(later)
        return self.cause == other.cause


def observed(build: Build, source: Source) -> Iterator[Obstacle]:
    """The root errors of a build, each with the node that it names, by the model's own name."""
    if build.failure is None:
        return
    findings = build.analysis.findings
    for finding in findings if build.failure in findings else [build.failure]:
        site = locate(source.graph, finding)
        target = Target(site.node.op_type, site.node.name) if site else Target(finding.op)
        yield Obstacle(finding, target, build)


def rewrites_for(release: str, rewrites: Mapping[str, Rewrite] | None = None) -> dict[str, Rewrite]:
    """Those whose result the release takes."""
    every = (rewrites or all_rewrites()).items()
    return {name: rewrite for name, rewrite in every if in_range(release, rewrite.releases)}


def idioms(
    facts: Facts, release: str, rewrites: Mapping[str, Rewrite]
) -> Iterator[tuple[Prediction, list[str]]]:
    """What only a rewrite knows a release to refuse, with the names of those nodes."""
    for rewrite in rewrites.values():
        for releases, problem in rewrite.needed_by.items():
            if edited := in_range(release, releases) and apply(rewrite, facts, Target()):
                cure = str(bounds(releases)[1])
                yield Prediction(release, "idiom", "", problem, cure), edited.nodes


def predicted(
    facts: Facts, deployment: Deployment, rewrites: Mapping[str, Rewrite]
) -> Iterator[Obstacle]:
    """What kb/ says that a release refuses, and the idioms that rewrites know it to."""
    if not (release := deployment.predicted):
        return
    ops = {node.name: node.op_type for node in walk(facts.source.proto.graph.node)}
    for prediction, names in idioms(facts, release, rewrites):
        yield from (Obstacle(prediction, Target(ops[name], name)) for name in names)
    traced = TracedGraph(facts.source.graph, facts.profile)
    for prediction, sites in predict(traced, deployment.kb, release).items():
        targets = [Target(site.node.op_type, label(site.node)) for site in sites] or [Target()]
        if not deployment.supplies(prediction.subject):
            yield from (Obstacle(prediction, target) for target in targets)


@dataclass(frozen=True)
class Candidate:
    """A rewrite to try on an obstacle."""

    name: str
    rewrite: Rewrite
    obstacle: Obstacle
    grade: Grade
    """It is applied at the nodes where it is at least as safe as this."""
    view: FrozenView | None = None
    """For `free-batch`, a view of the model's to show the change on."""

    @property
    def guess(self) -> bool:
        """Neither the pattern nor the operator points to it, but logs often blame a bystander."""
        op, ops = self.obstacle.aim.op, self.rewrite.ops
        fits_node = op is not None and (ops is None or op in ops)
        return not fits_node and self.obstacle.pattern not in self.rewrite.patterns


def candidates(
    obstacles: Collection[Obstacle], rewrites: Mapping[str, Rewrite], allowed: Collection[Grade]
) -> Iterator[list[Candidate]]:
    """Groups of equally good candidates, best first. Those that are not allowed come last."""

    def rank(candidate: Candidate) -> tuple[object, ...]:
        grade = candidate.grade
        answers = candidate.obstacle.pattern in candidate.rewrite.patterns
        safety = [list(Grade).index(g) for g in (grade, candidate.rewrite.grade)]
        return (grade not in allowed, safety[0], candidate.guess, safety[1], not answers)

    # A thousand nodes that fail alike need one try, not a thousand.
    kinds = {o.kind: o for o in reversed(list(obstacles))}
    every = [
        Candidate(name, rewrite, obstacle, grade)
        for obstacle in reversed(kinds.values())
        for name, rewrite in rewrites.items()
        # One that only mends what an old release misreads cannot clear an engine's error.
        if obstacle.predicted or rewrite.patterns or not rewrite.needed_by
        for grade in list(Grade)[list(Grade).index(rewrite.grade) :]
    ]
    for _, group in groupby(sorted(every, key=rank), rank):
        yield list(group)
