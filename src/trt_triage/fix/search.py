"""Rewrite, rebuild, compare, and repeat."""

import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from operator import le

from trt_triage.check.bad_shapes import looks_wrong
from trt_triage.check.checker import check_build
from trt_triage.check.findings import CheckResult
from trt_triage.check.half import check_half, is_half
from trt_triage.check.profiles.correction import Correction, correct_profile
from trt_triage.fix import frozen_batch, keep_in_fp32
from trt_triage.fix.blocking import Matches, Trial, only_blocking
from trt_triage.fix.compare import Baseline, Comparison, refutes
from trt_triage.fix.drafts import Draft, DraftBuilder
from trt_triage.fix.editing.facts import Facts
from trt_triage.fix.editing.loading import normalized
from trt_triage.fix.editing.rewrite import Edited, Rewrite, Target, apply, worst
from trt_triage.fix.findings import Oversized, Rejection, Step
from trt_triage.fix.obstacles import Candidate, Obstacle, candidates
from trt_triage.fix.verifier import Verifier
from trt_triage.graph.axes import Axes
from trt_triage.graph.protos import label, walk
from trt_triage.graph.runtime.reference import Reference, ReferenceFailure
from trt_triage.graph.runtime.widening import in_float32
from trt_triage.graph.source import Source
from trt_triage.graph.tracing import TracedGraph, Tracer
from trt_triage.report import Grade
from trt_triage.shapes import Profile, shapes_at

MOST_STEPS = 40
_LARGEST_NEW_TENSOR = 1 << 31


class Search:
    def __init__(
        self, original: Source, draft: Draft, drafts: DraftBuilder, allowed: Collection[Grade]
    ) -> None:
        self.drafts, self.allowed, self.progress = drafts, allowed, drafts.session.progress
        self.rejected: dict[str, Rejection] = {}
        self.correction: Correction | None = None
        self._deadline = time.monotonic() + drafts.session.job.time_limit
        self._original, self._normal = original, draft.source
        self._thorough = False
        self._start(draft)

    def _start(self, draft: Draft) -> None:
        is_plugin = self.drafts.session.deployment.is_plugin
        self.verifier = Verifier(self._original, self._normal, self.progress, is_plugin)
        self.steps: list[Step] = []
        self.mended = self.widened = False
        self._sound = True
        """The steps before the last one that changed the numbers passed every comparison."""
        self._move_to(draft)

    def _move_to(self, draft: Draft) -> None:
        """Nothing has been tried on a new draft yet."""
        self.draft = draft
        self._facts = Facts(draft.source, self._proof_profile(draft.profile))
        self._fits: dict[tuple[str, Target], Edited | None] = {}
        self._tried: set[tuple[str, frozenset[str]]] = set()
        self._shapes_searched = False
        self._checked: CheckResult | None = None

    def _proof_profile(self, profile: Profile) -> Profile:
        """Sizes that the user did not give were made up, so a proof must not rest on them."""
        graph = self.draft.source.graph
        given, axes = Axes(graph, self.drafts.session.job.profile), Axes(graph, profile)
        return given.widened(axes.wanted) if given.missing else profile

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def run(self) -> None:
        """Steps get one comparison each. Only if the result then fails do they each get all."""
        self._search()
        if not self.draft.obstacles and not (self._sound and self._holds()):
            self._thorough = True
            self._start(self.drafts.build(self._normal, self.draft.profile))
            self._search()

    def _search(self) -> None:
        if self.draft.build.failure:
            self._mend()
        while self.draft.obstacles and len(self.steps) < MOST_STEPS and not self.out_of_time:
            shapes_first = self.draft.build.blames_profile and self.correct_impossible_shapes()
            if not (shapes_first or self._rewrite() or self._try_shapes() or self._ask_check()):
                return

    def _try_shapes(self) -> bool:
        """Only where `check` would, since the search runs the model and builds it again."""
        draft = self.draft
        doubtful = draft.build.blames_profile or looks_wrong(
            TracedGraph(draft.source.graph, draft.profile)
        )
        return doubtful and self.correct_shapes()

    def correct_shapes(self) -> bool:
        """Move to the nearest profile that works, if there is one. Once for each draft."""
        source = self.draft.source
        if self._shapes_searched:
            return False
        self._shapes_searched = True
        correction = correct_profile(self.drafts.session, source, self.draft.profile)
        if correction is None:
            return False
        if self._free_batch(correction):
            return True
        self.correction = correction
        proved = (s.profile for s in self.steps if s.candidate.rewrite.grade is Grade.RANGE)
        if all(_covers(profile, correction.profile) for profile in proved):
            self._move_to(self.drafts.draft_of(source, correction.profile, correction.build))
        else:  # What was proved for the old shapes may be false at the new ones.
            self._start(self.drafts.build(self._normal, correction.profile))
            self._mend()
        self._shapes_searched = True
        return True

    def _free_batch(self, correction: Correction) -> bool:
        """The user asked for a range of batches, so a rewrite beats narrowing it to one."""
        source, profile, name = self.draft.source, self.draft.profile, frozen_batch.NAME
        batch = frozen_batch.frozen_batch(source, profile, correction)
        if batch is None:
            return False
        facts = Facts(normalized(source), self._proof_profile(correction.profile))
        if (edited := frozen_batch.freed(facts, batch, self._facts.profile)) is None:
            return False
        if not isinstance(edited, Edited) or edited.grade not in self.allowed:
            self.rejected.setdefault(name, edited)
            return False
        candidate = Candidate(name, frozen_batch.REWRITE, Obstacle(batch), edited.grade, batch.view)
        self.verifier.batch = batch
        trial = Trial(edited, self.drafts.build(edited.source, profile))
        if (
            isinstance(self.verifier.baseline(trial.draft), Baseline)
            and trial.draft.reach >= self.draft.reach
            and self._keeps_outputs(candidate, trial)
        ):
            self._accept(candidate, trial, self._cleared(trial.draft))
            return True
        self.verifier.batch = None
        self.drafts.discard(trial.draft)
        return False

    def keep_in_fp32(self) -> None:
        """A model in half precision can build, and still give NaN."""
        draft, verifier, name = self.draft, self.verifier, keep_in_fp32.NAME
        if draft.obstacles or verifier.numbers_changed or not is_half(draft.source):
            return
        self.progress("checking the range of FP16")
        source = normalized(draft.source)
        half = check_half(source, draft.profile, self.drafts.session.command)
        edited = half and half.faults and keep_in_fp32.kept(Facts(source, draft.profile), half)
        if not (half and edited):
            return
        if self.steps and edited.grade not in self.allowed:  # The other repairs are not held up.
            self.rejected[name] = edited
            return
        candidate = Candidate(name, keep_in_fp32.REWRITE, Obstacle(half.faults[0]), edited.grade)
        trial, original = (
            Trial(edited, self.drafts.build(edited.source, draft.profile)),
            verifier.original,
        )
        floors = {
            at: index
            for at, index in half.lost_floors.items()
            if source.graph.nodes[at].name in edited.grades
        }
        verifier.original = verifier.standard = in_float32(source, floors)
        if (
            trial.draft.build.passed
            and not trial.draft.obstacles
            and self._keeps_outputs(candidate, trial)
        ):
            self._accept(candidate, trial, None)
            self.widened = True
        else:
            verifier.original = verifier.standard = original

    def correct_impossible_shapes(self) -> bool:
        """Where ONNX Runtime can run the profile, a rewrite that keeps it beats narrowing it."""
        return not self._shapes_searched and self._cannot_run(self.draft) and self.correct_shapes()

    def _cannot_run(self, draft: Draft) -> bool:
        """Whether ONNX Runtime refuses the original at this draft's shapes."""
        return isinstance(self.verifier.baseline(draft), ReferenceFailure)

    def check(self) -> CheckResult:
        """What `check` says of the model as far as it has been repaired."""
        draft, drafts = self.draft, self.drafts
        self._checked = self._checked or check_build(
            drafts.session, draft.source, draft.profile, draft.build
        )
        return self._checked

    def _ask_check(self) -> bool:
        """A crash or an internal error names no node, but cutting the model down finds one."""
        first, *others = self.draft.obstacles
        node = next((b.site.node for b in self.check().blockers if b.site), None)
        culprit = node and Target(node.op_type, label(node))
        if culprit is None or first.predicted or first.aim == culprit:
            return False
        self.draft = replace(self.draft, obstacles=[replace(first, culprit=culprit), *others])
        return True

    def _mend(self) -> None:
        """Nothing can be compared until ONNX Runtime accepts the model, so this comes first."""
        for name, rewrite in self.drafts.rewrites.items():
            edited = rewrite.mends_onnx and self._apply(name, rewrite, Target())
            if edited and not _loads(self.verifier.original) and _loads(edited.source):
                draft = self.drafts.build(edited.source, self.draft.profile)
                candidate = Candidate(name, rewrite, Obstacle(None), edited.grade)
                self._accept(candidate, Trial(edited, draft), self._cleared(draft))
                self.verifier.original = self.verifier.standard = draft.source
                self.mended = True
                return

    def _rewrite(self) -> bool:
        """Take the safest step that clears an obstacle and keeps the outputs."""
        for candidate, fitting in self._edits():
            build, advances = partial(self._build, candidate), partial(self._advances, candidate)
            trial = only_blocking(
                candidate, fitting, self.draft, self._facts, build, advances, self.drafts.discard
            )
            if trial and self._cannot_run(trial.draft) and self.correct_shapes():
                self.drafts.discard(trial.draft)
                return True  # The edit was for shapes at which the model cannot run.
            if trial and self._keeps_outputs(candidate, trial, self._thorough):
                self._accept(candidate, trial, self._cleared(trial.draft, candidate.obstacle))
                return True
            if trial:
                self.drafts.discard(trial.draft)
        return False

    def _edits(self) -> Iterator[tuple[Candidate, Matches]]:
        """Each candidate with the nodes that it fits. Of equals, the smallest result is first."""
        for group in candidates(self.draft.obstacles, self.drafts.rewrites, self.allowed):
            found = []
            for candidate in group:
                key = (candidate.name, candidate.obstacle.aim.within(candidate.rewrite.scope))
                if key not in self._fits and not self.out_of_time:
                    self._fits[key] = self._apply(candidate.name, candidate.rewrite, key[1])
                if edited := self._fits.get(key):
                    nodes = [
                        n
                        for n, g in edited.grades.items()
                        if worst(g, candidate.grade) is candidate.grade
                    ]
                    found.append(
                        (
                            len(edited.source.proto.graph.node),
                            candidate,
                            Matches(nodes, edited.alike),
                        )
                    )
            for _, candidate, fitting in sorted(found, key=lambda entry: entry[0]):
                if fitting.nodes and (candidate.name, frozenset(fitting.nodes)) not in self._tried:
                    self._tried.add((candidate.name, frozenset(fitting.nodes)))
                    yield candidate, fitting

    def _build(self, candidate: Candidate, nodes: Collection[str]) -> Trial | None:
        target = candidate.obstacle.aim.within(candidate.rewrite.scope)
        edited = self._fits[candidate.name, target]
        if edited and edited.grades.keys() != set(nodes):
            edited = self._apply(candidate.name, candidate.rewrite, target, nodes)
        if edited is None or self.out_of_time:
            return None
        if oversized := _oversized(edited.source, self.draft):
            self.rejected.setdefault(candidate.name, oversized)
            return None
        self.progress(f"building with {candidate.name}")
        return Trial(edited, self.drafts.build(edited.source, self.draft.profile))

    def _apply(
        self, name: str, rewrite: Rewrite, target: Target, only: Collection[str] | None = None
    ) -> Edited | None:
        self.progress(f"trying {name}")
        try:
            return apply(rewrite, self._facts, target, only)
        except Exception as error:  # A failing model is often malformed, in any way at all.
            self.rejected.setdefault(name, error)
            return None

    def _cleared(self, draft: Draft, *aimed_at: Obstacle) -> Obstacle | None:
        """An obstacle that the new draft is rid of: the one that was aimed at, if possible."""
        candidates = (*aimed_at, *self.draft.obstacles)
        return next((o for o in candidates if not any(map(o.persists_in, draft.obstacles))), None)

    def _advances(self, candidate: Candidate, draft: Draft) -> bool:
        """An obstacle is gone, and not merely hidden behind one that the rewrite brought."""
        if not draft.build.conclusive or draft.reach < self.draft.reach:
            return False
        if not self._cleared(draft, candidate.obstacle):
            return False
        names = {node.name for node in walk(self.draft.source.proto.graph.node)}
        on_new_node = any(o.target.node and o.target.node not in names for o in draft.obstacles)
        return not (candidate.guess and on_new_node)

    def _keeps_outputs(self, candidate: Candidate, trial: Trial, thorough: bool = True) -> bool:
        self.progress(f"comparing outputs after {candidate.name}")
        lossy = not candidate.rewrite.same_numbers
        if refutation := self._refutation(trial.draft, [trial.edited], lossy, thorough):
            self.rejected.setdefault(candidate.name, refutation)
        return refutation is None

    def _holds(self) -> bool:
        """Whether the draft passes every comparison with the standard."""
        if not self.steps or self.draft.source is self.verifier.standard:
            return True
        self.progress("comparing outputs")
        return self._refutation(self.draft, [], lossy=False, thorough=True) is None

    def _refutation(
        self, draft: Draft, new: list[Edited], lossy: bool, thorough: bool
    ) -> Comparison | None:
        baseline = self.verifier.baseline(draft)
        if isinstance(baseline, ReferenceFailure):
            return None  # Worth knowing whether it would build, though it cannot be written.
        edits: list[Edited | Step] = [*new, *self.steps]
        assumed, grades = any(e.assumptions for e in edits), [edit.grade for edit in edits]
        compare = self.verifier.compare if thorough else self.verifier.glance
        comparisons = compare(baseline, draft, grades)
        return next((each for each in comparisons if refutes(each, assumed, lossy)), None)

    def _accept(self, candidate: Candidate, trial: Trial, cleared: Obstacle | None) -> None:
        (edited, draft), verifier = trial, self.verifier
        nodes = walk(self.draft.source.proto.graph.node)
        step = Step(
            candidate=replace(candidate, obstacle=cleared or candidate.obstacle),
            grade=edited.grade,
            allowed=edited.grade in self.allowed,
            assumptions=edited.assumptions,
            nodes=edited.nodes,
            first=next((node for node in nodes if node.name == edited.nodes[0]), None),
            profile=self._facts.profile,
        )
        if not candidate.rewrite.same_numbers:
            self._sound &= self._holds()
        self.steps.append(step)
        needed = (self._normal, verifier.original, verifier.standard)
        if self.draft.source.path not in [source.path for source in needed]:
            self.drafts.discard(self.draft)
        self._move_to(draft)
        if not candidate.rewrite.same_numbers:
            verifier.standard = draft.source


def _oversized(edited: Source, draft: Draft) -> Oversized | None:
    """A tensor that an edit brings, if no GPU could be expected to hold it."""
    largest = shapes_at(draft.profile, "max")
    after, before = (Tracer(source.graph).at(largest) for source in (edited, draft.source))
    too_large = (new := after.largest_tensor()) > _LARGEST_NEW_TENSOR
    return Oversized(new) if too_large and new > 2 * before.largest_tensor() else None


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
