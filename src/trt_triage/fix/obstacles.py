"""What stands between a model and an engine, and which rewrites may clear it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby

from trt_triage.advise import describe
from trt_triage.catalog.kb import KnowledgeBase
from trt_triage.check.prediction import Predictor
from trt_triage.engines.builds import Build
from trt_triage.fix.editing.facts import Facts
from trt_triage.fix.editing.rewrite import Grade, Rewrite, Target, apply
from trt_triage.graph.cutting import Cutter
from trt_triage.graph.index import Net
from trt_triage.graph.locate import locate
from trt_triage.graph.protos import walk
from trt_triage.graph.source import Source
from trt_triage.match import Finding
from trt_triage.shapes import Profile
from trt_triage.versions import in_range


@dataclass(frozen=True)
class Obstacle:
    message: str
    target: Target
    finding: Finding | None = None
    predicted: bool = False
    culprit: Target | None = None
    """The node that `check` found, where the log names none or another."""

    @property
    def aim(self) -> Target:
        return self.culprit or self.target

    @property
    def pattern(self) -> str | None:
        return self.finding.id if self.finding else None

    def lives_on_in(self, other: "Obstacle") -> bool:
        """The same failure at the same node, or at one that a rewrite made from it."""
        mine, theirs = self.target.node, other.target.node
        if mine != theirs and not (theirs or "").startswith(f"{mine}/"):
            return False
        if self.finding and other.finding:
            # A node that was made from ours may be another operator.
            later = other.finding if mine == theirs else replace(other.finding, op=None)
            return self.finding.same_failure(later)
        return self.message == other.message


def observed(attempt: Build, source: Source) -> Iterator[Obstacle]:
    """The root errors of a build, each with the node that it names, by the model's own name."""
    if attempt.failure is None:
        return
    net = Net(source.proto)
    findings = attempt.analysis.findings
    for finding in findings if attempt.failure in findings else [attempt.failure]:
        site = locate(net, finding)
        target = Target(site.node.op_type, site.node.name) if site else Target(finding.op)
        title = finding.id and describe(finding, attempt.analysis).title
        yield Obstacle(title or finding.evidence[0].text, target, finding)


def predicted(
    source: Source,
    profile: Profile,
    release: str,
    kb: KnowledgeBase,
    rewrites: Mapping[str, Rewrite],
) -> Iterator[Obstacle]:
    """What kb/ says that a release refuses, and the idioms that rewrites know it to."""
    ops = {node.name: node.op_type for node in walk(source.proto.graph.node)}
    facts = Facts(source, profile)
    for rewrite in rewrites.values():
        for releases, problem in rewrite.needed_by.items():
            edited = in_range(release, releases) and apply(rewrite, facts, Target())
            for node in edited.nodes if edited else ():
                yield Obstacle(
                    f"TensorRT {release} {problem}", Target(ops[node], node), predicted=True
                )
    for diagnosis in Predictor(Cutter(Net(source.proto), profile), kb, release).diagnoses():
        nodes = diagnosis.in_model.nodes if diagnosis.in_model else []
        for target in [Target(diagnosis.op, node) for node in nodes] or [Target()]:
            yield Obstacle(diagnosis.title, target, predicted=True)


@dataclass(frozen=True)
class Idea:
    """A rewrite to try on an obstacle."""

    name: str
    rewrite: Rewrite
    obstacle: Obstacle
    grade: Grade
    """It is applied at the nodes where it is at least as safe as this."""

    @property
    def guess(self) -> bool:
        """Neither the pattern nor the operator points to it, but logs often blame a bystander."""
        op, ops = self.obstacle.aim.op, self.rewrite.ops
        fits_node = op is not None and (ops is None or op in ops)
        return not fits_node and self.obstacle.pattern not in self.rewrite.patterns


def ideas(
    obstacles: Collection[Obstacle], rewrites: Mapping[str, Rewrite], allowed: Collection[Grade]
) -> Iterator[list[Idea]]:
    """Groups of equally good ideas, best first. Those that are not allowed come last."""

    def rank(idea: Idea) -> tuple[object, ...]:
        grade = idea.grade
        answers = idea.obstacle.pattern in idea.rewrite.patterns
        safety = [list(Grade).index(g) for g in (grade, idea.rewrite.grade)]
        return (grade not in allowed, safety[0], idea.guess, safety[1], not answers)

    # A thousand nodes that fail alike need one try, not a thousand.
    kinds = {(o.pattern or o.message, o.target.op): o for o in reversed(list(obstacles))}
    every = [
        Idea(name, rewrite, obstacle, grade)
        for obstacle in reversed(kinds.values())
        for name, rewrite in rewrites.items()
        for grade in list(Grade)[list(Grade).index(rewrite.grade) :]
    ]
    for _, group in groupby(sorted(every, key=rank), rank):
        yield list(group)
