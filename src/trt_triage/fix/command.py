"""The whole of `fix`, from a session to the record of what was done."""

import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from onnx import GraphProto, ValueInfoProto

from trt_triage.check.bad_shapes import describe_bad_shapes, first_conflict, short_table
from trt_triage.check.describing import is_release
from trt_triage.check.prediction import Predictor
from trt_triage.check.profiles.gaps import find_gaps
from trt_triage.engines.builds import Build
from trt_triage.engines.session import Session
from trt_triage.errors import InputError
from trt_triage.fix.editing.rewrite import Rewrite, all_rewrites
from trt_triage.fix.editing.snapshots import Malformed, normalized
from trt_triage.fix.search import Search, refutes
from trt_triage.fix.workbench import Draft, Workbench
from trt_triage.graph.axes import Axes
from trt_triage.graph.cutting import Cutter
from trt_triage.graph.flatten import without_functions
from trt_triage.graph.index import Net
from trt_triage.graph.points import describe_profile
from trt_triage.graph.protos import runtime_inputs, walk
from trt_triage.graph.runtime.reference import ReferenceFailure, runtime_problem
from trt_triage.graph.source import Source, read_source
from trt_triage.graph.tracing import Fact
from trt_triage.report import Grade, Repair, RepairOutcome
from trt_triage.shapes import profile_flags
from trt_triage.versions import is_rtx

SAFE = (Grade.EXACT, Grade.RANGE)


def repair_model(
    session: Session,
    output: Path,
    version: str | None = None,
    allow: Collection[Grade] = (),
    rewrites: Mapping[str, Rewrite] | None = None,
) -> Repair:
    """`version` is a release to rewrite for as well. `allow` adds to the grades that are safe."""
    source = read_source(session.path)
    if problem := runtime_problem():
        raise InputError(f"fix compares outputs, and {problem}")
    allowed = {*SAFE, *allow, *[Grade.ASSUMED] * (Grade.LOSSY in allow)}
    first = session.first_build
    engine = session.engine.info
    is_other = version and not is_rtx(version) and not is_release(engine, version)
    # Beside the output, so that the checked file can be moved there rather than written again.
    with TemporaryDirectory(prefix=".trt-triage-", dir=output.parent) as folder:
        bench = Workbench(
            session, version if is_other else None, rewrites or all_rewrites(), Path(folder), output
        )
        deadline = time.monotonic() + session.job.time_limit
        draft = _first_draft(source, first, bench)
        # Inlining is checked like any rewrite. Renaming cannot be: repeated names do not load.
        original = source if source.proto.functions else draft.source
        search = Search(original, draft, bench, allowed, deadline)
        given = Cutter(Net(without_functions(source.proto)), session.job.profile)
        axes = Axes(given.net, session.job.profile)
        if axes.missing or any(axes.mistakes()):
            search.correct_shapes()
        elif first_conflict(given) or short_table(given):
            # TensorRT accepts some shapes at which a model cannot run.
            search.correct_impossible_shapes()
        search.run()
        result = _conclude(search, source, given, first)
        if result.outcome == "fixed":
            bench.publish(search.draft)
            result.output = str(output)
    return result


def _first_draft(source: Source, first: Build, bench: Workbench) -> Draft:
    """Rewrites need a normalized model, and a log that speaks of it by the same names."""
    profile = bench.session.job.profile
    if not (first.failure or bench.release):
        return bench.judge(source, profile, first)
    try:
        normal = normalized(source)
    except Malformed:
        return replace(bench, rewrites={}).judge(source, profile, first)
    if _outline(normal) == _outline(source) or not first.failure:
        return bench.judge(normal, profile, first)
    return bench.build(normal, profile)


def _outline(source: Source) -> list[tuple[str, ...]]:
    return [(node.name, node.op_type, *node.output) for node in walk(source.proto.graph.node)]


def _conclude(search: Search, source: Source, given: Cutter, first: Build) -> Repair:
    draft, bench = search.draft, search.bench
    result = Repair(
        source=str(source.path),
        outcome="not-fixed",
        engine=str(bench.session.engine.info),
        predicted_for=bench.release,
        rewrites=search.steps,
        rejected=search.rejected,
        trtexec_args=profile_flags(draft.profile),
        notes=list(_notes(search)),
    )
    # Normalizing alone can cure a model, or only rename its nodes while new shapes cure it.
    rewritten = bool(search.steps) or (draft.attempt.passed and _needs_normalizing(search, source))
    if search.corrections and (first.failure or rewritten or given.profile):
        shapes = describe_bad_shapes(given, search.corrections[-1], bench.session.engine.info, None)
        result.shape_change = f"{shapes.title}." if rewritten or draft.obstacles else shapes.cause
    if draft.obstacles or not draft.attempt.passed:
        result.remaining = search.blockers()
    elif rewritten:
        result.outcome = _compare(search, source, result)
    else:
        result.outcome = "shapes" if result.shape_change else "unneeded"
        result.ran = search.corrections[-1].ran if search.corrections else []
    gaps = result.done and find_gaps(Net(without_functions(draft.source.proto)), draft.profile)
    if gaps and (gaps.rules or (search.corrections and not gaps.complete)):
        result.size_rules = gaps.rules
        result.notes.insert(0, str(gaps))
    return result


def _needs_normalizing(search: Search, source: Source) -> bool:
    if search.draft.source.path == source.path:
        return False
    if not search.corrections:
        return True
    return search.bench.session.build(source.path, search.draft.profile).failure is not None


def _compare(search: Search, source: Source, result: Repair) -> RepairOutcome:
    """The last word is with the file that would be written, read back from the disk."""
    written = search.draft.source
    result.interface = list(_interface_changes(source.proto.graph, written.proto.graph))
    if source.proto.functions:
        result.notes.append("The model's functions were inlined.")
    elif not search.steps:
        result.notes.append(
            "Its nodes were sorted, and each node and tensor given a name of its own."
        )

    baseline = search.baseline(search.original)
    if isinstance(baseline, ReferenceFailure):
        result.notes.append(f"ONNX Runtime cannot run the original model: {baseline}")
        return "unchecked"
    search.bench.session.progress("comparing the result with the original")
    result.compared_on = baseline.runtime
    result.comparisons = search.compare(baseline, search.draft)
    lossy, assumed = search.numbers_changed, any(step.assumptions for step in search.steps)
    if any(refutes(comparison, assumed, lossy) for comparison in result.comparisons):
        return "unchecked"
    if not lossy and not any(comparison.elements for comparison in result.comparisons):
        result.notes.append("On random inputs the outputs are empty or NaN, so they show nothing.")
        return "unchecked"
    return "fixed" if all(step.allowed for step in search.steps) else "needs-consent"


def _notes(search: Search) -> Iterator[str]:
    draft, bench = search.draft, search.bench
    yield from bench.session.engine.skipped
    if search.batch:
        yield f"The original was run in batches of {search.batch.size}, the only size it takes."
    if search.mended:
        yield (
            "The original breaks ONNX's type rules, so no runtime loads it. Outputs are compared"
            f" with the model after {search.steps[0].rewrite}, which only adds widening casts."
        )
    if search.steps and (checked := search.compared_at()) != draft.profile:
        yield f"To stay within memory, outputs were compared only for {describe_profile(checked)}."
    if Axes(Net(draft.source.proto), bench.session.job.profile).missing:
        yield "Sizes that you did not give are typical ones that work: run again with your own."
    if draft.obstacles and search.out_of_time:
        yield "Time ran out before every rewrite was tried: raise --time-limit."
    if bench.release and not draft.obstacles:
        cutter = Cutter(Net(draft.source.proto), draft.profile)
        for note in Predictor(cutter, bench.session.catalog.kb, bench.release).notes():
            yield f"{note.title}. {note.detail}"


def _interface_changes(old: GraphProto, new: GraphProto) -> Iterator[str]:
    def types(values: Collection[ValueInfoProto]) -> dict[str, str]:
        return {value.name: Fact.of_type(value.type).type_name for value in values}

    sides = (
        ("input", runtime_inputs(old), runtime_inputs(new)),
        ("output", old.output, new.output),
    )
    for side, before, after in sides:
        now = types(after)
        for name, was in types(before).items():
            if name not in now:
                yield f"{side} {name} is gone"
            elif now[name] != was:
                yield f"{side} {name} is {now[name]}, not {was}"
