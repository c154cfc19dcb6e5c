"""Rewrite, rebuild, compare, and repeat."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from operator import le

from trt_triage.check.profiles.correction import Correction, correct_profile
from trt_triage.fix import frozen_batch
from trt_triage.fix.blocking import Fitting, Trial, only_blocking
from trt_triage.fix.compare import Baseline
from trt_triage.fix.editing.facts import Facts
from trt_triage.fix.editing.rewrite import Edited, Grade, Rewrite, Target, apply, worst
from trt_triage.fix.editing.snapshots import normalized
from trt_triage.fix.obstacles import Idea, Obstacle, ideas
from trt_triage.fix.workbench import Draft, Workbench
from trt_triage.graph.axes import Axes
from trt_triage.graph.context import origin_of
from trt_triage.graph.index import Net
from trt_triage.graph.points import affordable, describe_profile, oversized
from trt_triage.graph.protos import walk
from trt_triage.graph.runtime.reference import Reference, ReferenceFailure
from trt_triage.graph.source import Source
from trt_triage.report import Comparison, Rejection, Report, Step
from trt_triage.shapes import Profile

MOST_STEPS = 40


@dataclass
class Search:
    original: Source
    """What the result is compared with."""
    draft: Draft
    bench: Workbench
    allowed: Collection[Grade]
    deadline: float
    steps: list[Step] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    corrections: list[Correction] = field(default_factory=list)
    mended: bool = False
    """The original is not valid ONNX, so the first step's result stands in for it."""
    batch: frozen_batch.Batch | None = None
    """The only batch that the original takes, once the draft has been freed of it."""

    def __post_init__(self) -> None:
        self.progress = self.bench.session.progress
        self._start = self.original, self.draft.source
        self._standard = self.original
        """What the next step must equal: the original, until a step has changed the numbers."""
        self._baseline: tuple[Source, Profile, Baseline | ReferenceFailure] | None = None
        self._compared: tuple[Baseline, Source, list[Comparison]] | None = None
        self._proved_for: list[Profile] = []
        self._move_to(self.draft)

    def _move_to(self, draft: Draft) -> None:
        """Nothing has been tried on a new draft yet."""
        self.draft = draft
        self._facts = Facts(draft.source, self._proof_profile(draft.profile))
        self._fits: dict[tuple[str, Target], Edited | None] = {}
        self._tried: set[tuple[str, frozenset[str]]] = set()
        self._shapes_searched = False
        self._report: Report | None = None

    def _proof_profile(self, profile: Profile) -> Profile:
        """Sizes that the user did not give were made up, so a proof must not rest on them."""
        net = Net(self.draft.source.proto)
        given, axes = Axes(net, self.bench.session.job.profile), Axes(net, profile)
        return given.widened(axes.wanted) if given.missing else profile

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    @property
    def numbers_changed(self) -> bool:
        return self._standard is not self.original

    def run(self) -> None:
        if self.draft.attempt.failure:
            self._mend()
        while self.draft.obstacles and len(self.steps) < MOST_STEPS and not self.out_of_time:
            shapes_first = self.draft.attempt.blames_profile and self.correct_impossible_shapes()
            if not (shapes_first or self._rewrite() or self.correct_shapes() or self._ask_check()):
                return

    def correct_shapes(self) -> bool:
        """Move to the nearest profile that works, if there is one. Once for each draft."""
        source = self.draft.source
        if self._shapes_searched:
            return False
        self._shapes_searched = True
        self.progress("searching for shapes that work")
        correction = correct_profile(self.bench.session, source, self.draft.profile)
        if correction is None:
            return False
        if self._free_batch(correction):
            return True
        self.corrections.append(correction)
        if all(_covers(proved, correction.profile) for proved in self._proved_for):
            self._move_to(self.bench.judge(source, correction.profile, correction.attempt))
        else:
            self._start_again(correction.profile)
        self._shapes_searched = True
        return True

    def _start_again(self, profile: Profile) -> None:
        """What was proved for the old shapes may be false at the new ones."""
        self.original, source = self._start
        self._standard, self.mended, self.batch = self.original, False, None
        self.steps, self._proved_for = [], []
        self._move_to(self.bench.build(source, profile))
        self._mend()

    def _free_batch(self, correction: Correction) -> bool:
        """The user asked for a range of batches, so a rewrite beats narrowing it to one."""
        batch, name = frozen_batch.frozen_batch(correction), frozen_batch.NAME
        if batch is None or not correction.ran:
            return False
        source, profile = normalized(self.draft.source), self.draft.profile
        facts = Facts(source, self._proof_profile(correction.profile))
        if (freed := frozen_batch.freed(facts, batch, self._facts.profile)) is None:
            return False
        edited, doubt = freed
        if doubt and doubt.mixes:
            self._reject(name, f"the samples of a batch meet at {doubt.node}")
            return False
        if doubt:
            assumption = f"The samples of a batch stay apart from {doubt.node} on."
            grades = dict.fromkeys(edited.grades, Grade.ASSUMED)
            edited = Edited(edited.source, grades, [*edited.assumptions, assumption])
        if edited.grade not in self.allowed:
            self._reject(
                name, f"it needs --allow assumed, to assume this: {edited.assumptions[-1][:-1]}"
            )
            return False
        obstacle = Obstacle(f"The model takes only a batch of {batch.size}", Target())
        rewrite = frozen_batch.in_own_numbers(source, profile, correction)
        idea = Idea(name, rewrite, obstacle, edited.grade)
        self.batch, self._baseline = batch, None
        trial = Trial(edited, self.bench.build(edited.source, profile))
        comparable = isinstance(self.baseline(self._standard, trial.draft), Baseline)
        if (
            comparable
            and trial.draft.reach >= self.draft.reach
            and self._keeps_outputs(idea, trial)
        ):
            self._accept(replace(idea, obstacle=self._cleared(trial.draft) or obstacle), trial)
            return True
        self.batch, self._baseline = None, None
        self.bench.discard(trial.draft)
        return False

    def correct_impossible_shapes(self) -> bool:
        """Where ONNX Runtime can run the profile, a rewrite that keeps it beats narrowing it."""
        if self._shapes_searched:
            return False
        return isinstance(self.baseline(self._standard), ReferenceFailure) and self.correct_shapes()

    def blockers(self) -> Report:
        """What `check` says of the model as far as it has been repaired."""
        self._report = self._report or self.bench.check(self.draft)
        return self._report

    def _ask_check(self) -> bool:
        """A crash or an internal error names no node, but cutting the model down finds one."""
        first, *others = self.draft.obstacles
        found = next((d for d in self.blockers().diagnoses if d.op and d.node), None)
        if (
            found is None
            or first.predicted
            or first.aim == (culprit := Target(found.op, found.node))
        ):
            return False
        self.draft = replace(self.draft, obstacles=[replace(first, culprit=culprit), *others])
        return True

    def compared_at(self, draft: Draft | None = None) -> Profile:
        """The shapes that both the original and the draft have the memory for."""
        draft = draft or self.draft
        return affordable(draft.source, affordable(self._start[1], draft.profile))

    def baseline(self, source: Source, draft: Draft | None = None) -> Baseline | ReferenceFailure:
        draft = draft or self.draft
        profile = self.compared_at(draft)
        if not self._baseline or self._baseline[0] is not source or self._baseline[1] != profile:
            self.progress("running the model on ONNX Runtime")
            self._baseline = self._compared = None
            try:
                # Only a model that was freed of its batch can show which sizes to try.
                baseline = Baseline(source, profile, self.batch, self.batch and draft.source)
                self._baseline = source, profile, baseline
            except ReferenceFailure as failure:
                self._baseline = source, profile, failure
        return self._baseline[2]

    def compare(self, baseline: Baseline, draft: Draft, *grades: Grade) -> list[Comparison]:
        known = self._compared
        if not known or known[0] is not baseline or known[1] is not draft.source:
            grades += tuple(step.grade for step in self.steps)
            results = baseline.compare(draft.source, Grade.INTERFACE in grades)
            known = self._compared = baseline, draft.source, results
        return known[2]

    def _mend(self) -> None:
        """Nothing can be compared until ONNX Runtime accepts the model, so this comes first."""
        for name, rewrite in self.bench.rewrites.items():
            edited = rewrite.mends_onnx and self._apply(name, rewrite, Target())
            if edited and not _loads(self.original) and _loads(edited.source):
                draft = self.bench.build(edited.source, self.draft.profile)
                invalid = Obstacle("ONNX Runtime refuses to load the model", Target())
                idea = Idea(name, rewrite, self._cleared(draft) or invalid, edited.grade)
                self._accept(idea, Trial(edited, draft))
                self.original = self._standard = draft.source
                self.mended = True
                return

    def _rewrite(self) -> bool:
        """Take the safest step that clears an obstacle and keeps the outputs."""
        for idea, fitting in self._edits():
            if self.correct_impossible_shapes():
                return True  # The edit was made for shapes at which the model cannot run.
            build, advances = partial(self._build, idea), partial(self._advances, idea)
            trial = only_blocking(
                idea, fitting, self.draft, self._facts, build, advances, self.bench.discard
            )
            if trial and self._keeps_outputs(idea, trial):
                self._accept(idea, trial)
                return True
            if trial:
                self.bench.discard(trial.draft)
        return False

    def _edits(self) -> Iterator[tuple[Idea, Fitting]]:
        """Each idea with the nodes that it fits. Among equals, the smallest result comes first."""
        for group in ideas(self.draft.obstacles, self.bench.rewrites, self.allowed):
            found = []
            for idea in group:
                key = (idea.name, idea.obstacle.aim.within(idea.rewrite.scope))
                if key not in self._fits and not self.out_of_time:
                    self._fits[key] = self._apply(idea.name, idea.rewrite, key[1])
                if edited := self._fits.get(key):
                    nodes = [
                        n for n, g in edited.grades.items() if worst(g, idea.grade) is idea.grade
                    ]
                    found.append(
                        (len(edited.source.proto.graph.node), idea, Fitting(nodes, edited.alike))
                    )
            for _, idea, fitting in sorted(found, key=lambda entry: entry[0]):
                if fitting.nodes and (idea.name, frozenset(fitting.nodes)) not in self._tried:
                    self._tried.add((idea.name, frozenset(fitting.nodes)))
                    yield idea, fitting

    def _build(self, idea: Idea, nodes: Collection[str]) -> Trial | None:
        target = idea.obstacle.aim.within(idea.rewrite.scope)
        edited = self._fits[idea.name, target]
        if edited and edited.grades.keys() != set(nodes):
            edited = self._apply(idea.name, idea.rewrite, target, nodes)
        if edited is None or self.out_of_time:
            return None
        if size := oversized(edited.source, self.draft.source, self.draft.profile):
            self._reject(
                idea.name, f"it needs a tensor of {size / 2**30:.1f} GiB at the largest shapes"
            )
            return None
        self.progress(f"building with {idea.name}")
        return Trial(edited, self.bench.build(edited.source, self.draft.profile))

    def _apply(
        self, name: str, rewrite: Rewrite, target: Target, only: Collection[str] | None = None
    ) -> Edited | None:
        self.progress(f"trying {name}")
        try:
            return apply(rewrite, self._facts, target, only)
        except Exception as error:  # A failing model is often malformed, in any way at all.
            self._reject(name, f"it could not be applied ({repr(error)[:200]})")
            return None

    def _reject(self, name: str, problem: str) -> None:
        if all(rejection.rewrite != name for rejection in self.rejected):
            self.rejected.append(Rejection(rewrite=name, problem=problem))

    def _cleared(self, draft: Draft, *aimed_at: Obstacle) -> Obstacle | None:
        """An obstacle that the new draft is rid of: the one that was aimed at, if possible."""
        candidates = (*aimed_at, *self.draft.obstacles)
        return next((o for o in candidates if not any(map(o.lives_on_in, draft.obstacles))), None)

    def _advances(self, idea: Idea, draft: Draft) -> bool:
        """An obstacle is gone, and not merely hidden behind one that the rewrite brought."""
        if not draft.attempt.conclusive or draft.reach < self.draft.reach:
            return False
        if not self._cleared(draft, idea.obstacle):
            return False
        names = {node.name for node in walk(self.draft.source.proto.graph.node)}
        on_new_node = any(o.target.node and o.target.node not in names for o in draft.obstacles)
        return not (idea.guess and on_new_node)

    def _keeps_outputs(self, idea: Idea, trial: Trial) -> bool:
        baseline = self.baseline(self._standard, trial.draft)
        if isinstance(baseline, ReferenceFailure):
            return True  # Worth knowing whether it would build, though it cannot be written.
        self.progress(f"comparing outputs after {idea.name}")
        assumed = bool(trial.edited.assumptions) or any(step.assumptions for step in self.steps)
        for result in self.compare(baseline, trial.draft, trial.edited.grade):
            if refutes(result, assumed, not idea.rewrite.same_numbers):
                where = result.point + f", on {result.data} inputs" * (result.data != "typical")
                self._reject(idea.name, f"it changed the outputs: at {where}, {result.problem}")
                return False
        return True

    def _accept(self, idea: Idea, trial: Trial) -> None:
        (edited, draft), rewrite = trial, idea.rewrite
        obstacle = self._cleared(draft, idea.obstacle) or idea.obstacle
        nodes = {node.name: node for node in walk(self.draft.source.proto.graph.node)}
        first = nodes.get(edited.nodes[0])
        example = first and rewrite.examples.get(first.op_type)
        before, after = example or (rewrite.before, rewrite.after)
        if rewrite.grade is Grade.RANGE:
            self._proved_for.append(self._facts.profile)
        self.steps.append(
            Step(
                rewrite=idea.name,
                summary=rewrite.summary,
                grade=edited.grade,
                caveat=rewrite.caveat.replace("{profile}", describe_profile(self._facts.profile)),
                assumptions=edited.assumptions,
                allowed=edited.grade in self.allowed,
                nodes=edited.nodes,
                origin=first and origin_of(first),
                pattern=obstacle.pattern,
                error=obstacle.message,
                predicted=obstacle.predicted,
                before=before,
                after=after,
            )
        )
        if not any(
            self.draft.source is kept for kept in (*self._start, self.original, self._standard)
        ):
            self.bench.discard(self.draft)
        self._move_to(draft)
        if not rewrite.same_numbers:
            self._standard = draft.source


def refutes(result: Comparison, assumed: bool, lossy: bool) -> bool:
    """Awkward data may break what was assumed of the data. That is reported, and no surprise."""
    expected = lossy or (assumed and result.data != "typical")
    return bool(result.problem) and not (expected and result.ran)


def _covers(outer: Profile, inner: Profile) -> bool:
    return all(
        name in outer and all(map(le, (*outer[name].min, *s.max), (*s.min, *outer[name].max)))
        for name, s in inner.items()
    )


def _loads(source: Source) -> bool:
    try:
        Reference(source)
    except ReferenceFailure:
        return False
    return True
