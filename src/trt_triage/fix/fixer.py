"""The whole of `fix`, from a session to what was done."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from trt_triage.check.around import deployed
from trt_triage.check.bad_shapes import explain_correction, looks_wrong
from trt_triage.check.profiles.gaps import find_gaps
from trt_triage.engines.session import Session
from trt_triage.errors import InputError
from trt_triage.fix.before_plugins import behind_plugins
from trt_triage.fix.compare import refutes
from trt_triage.fix.drafts import Draft, DraftBuilder
from trt_triage.fix.editing.loading import Malformed, normalized
from trt_triage.fix.editing.rewrite import Rewrite
from trt_triage.fix.findings import FixResult
from trt_triage.fix.obstacles import rewrites_for
from trt_triage.fix.search import Search
from trt_triage.graph.axes import Axes
from trt_triage.graph.protos import walk
from trt_triage.graph.runtime.reference import ReferenceFailure, runtime_problem
from trt_triage.graph.source import Source, read_source
from trt_triage.graph.tracing import TracedGraph
from trt_triage.report import Grade, RepairOutcome

SAFE = [grade for grade in Grade if not grade.needs_consent]


def fix_model(
    session: Session,
    output: Path,
    version: str | None = None,
    allow: Collection[Grade] = (),
    rewrites: Mapping[str, Rewrite] | None = None,
) -> FixResult:
    """`version` is a release to rewrite for as well. `allow` adds to the grades that are safe."""
    source = read_source(session.path)
    if problem := runtime_problem():
        raise InputError(f"fix compares outputs, and {problem}")
    allowed = {*SAFE, *allow, *[Grade.ASSUMED] * (Grade.LOSSY in allow)}
    session = deployed(session, source, version)
    rewrites = rewrites_for(session.deployment.predicted or session.engine.info.version, rewrites)
    # Beside the output, so that the checked file can be moved there rather than written again.
    with TemporaryDirectory(prefix=".trt-triage-", dir=output.parent) as folder:
        drafts = DraftBuilder(session, rewrites, Path(folder), output)
        draft = _first_draft(source, drafts)
        # Inlining is checked like any rewrite. Renaming cannot be: repeated names do not load.
        search = Search(source if source.proto.functions else draft.source, draft, drafts, allowed)
        given = TracedGraph(source.graph, session.job.profile)
        axes = Axes(given.graph, given.profile)
        if axes.missing or any(axes.mistakes()):
            search.correct_shapes()
        elif looks_wrong(given):
            search.correct_impossible_shapes()
        search.run()
        search.keep_in_fp32()
        result = _conclude(search, source, given)
        if result.outcome == "fixed":
            drafts.publish(search.draft)
            result.output = output
    return result


def _first_draft(source: Source, drafts: DraftBuilder) -> Draft:
    """Rewrites need a normalized model, and a log that speaks of it by the same names."""
    profile, first = drafts.session.job.profile, drafts.session.first_build
    if not (first.failure or drafts.session.deployment.predicted):
        return drafts.draft_of(source, profile, first)
    try:
        normal = normalized(source)
    except Malformed:
        return replace(drafts, rewrites={}).draft_of(source, profile, first)
    if _outline(normal) == _outline(source) or not first.failure:
        return drafts.draft_of(normal, profile, first)
    return drafts.build(normal, profile)


def _outline(source: Source) -> list[tuple[str, ...]]:
    return [(node.name, node.op_type, *node.output) for node in walk(source.proto.graph.node)]


def _conclude(search: Search, source: Source, given: TracedGraph) -> FixResult:
    draft, session, verifier = search.draft, search.drafts.session, search.verifier
    result = FixResult(
        source=source,
        deployment=session.deployment,
        skipped_engines=session.engine.skipped,
        draft=draft,
        steps=search.steps,
        rejected=search.rejected,
        frozen_batch=verifier.batch.size if verifier.batch else None,
        mended=search.mended,
        widened=search.widened,
        compared_at=verifier.affordable(draft) if search.steps else draft.profile,
        sizes_guessed=bool(Axes(draft.source.graph, given.profile).missing),
        out_of_time=bool(draft.obstacles) and search.out_of_time,
    )
    # Normalizing alone can cure a model, or only rename its nodes while new shapes cure it.
    rewritten = bool(search.steps) or (draft.build.passed and _needs_normalizing(search, source))
    if search.correction and (session.first_build.failure or rewritten or given.profile):
        result.bad_shapes = explain_correction(given, search.correction)
    if draft.obstacles or not draft.build.passed:
        result.remaining = search.check()
    elif rewritten:
        result.outcome = _compare(search, result)
    else:
        result.outcome = "shapes" if result.bad_shapes else "unneeded"
        result.ran = search.correction.ran if search.correction else []
    if result.outcome in ("fixed", "shapes", "unneeded"):
        gaps = find_gaps(draft.source.graph, draft.profile)
        if gaps and (gaps.exist or (search.correction and not gaps.complete)):
            result.gaps = gaps
    return result


def _needs_normalizing(search: Search, source: Source) -> bool:
    if search.draft.source.path == source.path:
        return False
    session, profile = search.drafts.session, search.draft.profile
    return not search.correction or session.build(source.path, profile).failure is not None


def _compare(search: Search, result: FixResult) -> RepairOutcome:
    """The last word is with the file that would be written, read back from the disk."""
    verifier, steps = search.verifier, search.steps
    baseline = verifier.baseline(search.draft, verifier.original)
    if isinstance(baseline, ReferenceFailure):
        result.runtime = baseline
        return "unchecked"
    graph = verifier.original.graph
    behind = [graph.nodes[at] for at in behind_plugins(graph, result.deployment.is_plugin)]
    result.behind_plugins = {node.name for node in walk(behind)}
    search.progress("comparing the result with the original")
    result.runtime = baseline.runtime
    result.comparisons = verifier.compare(baseline, search.draft, [step.grade for step in steps])
    lossy, assumed = verifier.numbers_changed, any(step.assumptions for step in steps)
    if any(refutes(comparison, assumed, lossy) for comparison in result.comparisons):
        return "unchecked"
    if any(result.behind_plugins.intersection(step.nodes) for step in steps):
        return "unchecked"
    if not lossy and not any(comparison.elements for comparison in result.comparisons):
        result.shows_nothing = True
        return "unchecked"
    return "fixed" if all(step.allowed for step in steps) else "needs-consent"
