"""The report of `fix`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from onnx import ValueInfoProto

from trt_triage import report
from trt_triage.advise.diagnosis import describe
from trt_triage.advise.model.check import check_report
from trt_triage.advise.model.commands import build_command
from trt_triage.advise.model.context import origin_of
from trt_triage.advise.model.deployment import untried_flags, what_was_built
from trt_triage.advise.model.half import fault_title, float32_example
from trt_triage.advise.model.offers import REPAIR_REMEDY
from trt_triage.advise.model.predictions import opset_notes, prediction_title
from trt_triage.advise.model.shapes import describe_shapes, view_fix
from trt_triage.advise.model.terms import gap_phrases, gaps_text
from trt_triage.check.findings import CheckResult
from trt_triage.check.half import HalfFault
from trt_triage.check.prediction import Prediction
from trt_triage.fix.compare import Comparison, Difference
from trt_triage.fix.editing.rewrite import Edited
from trt_triage.fix.findings import FixResult, Oversized, Rejection, Step
from trt_triage.fix.frozen_batch import Batch
from trt_triage.fix.obstacles import Obstacle
from trt_triage.fix.rewrites.bfloat16_as_float import can_widen
from trt_triage.graph.symbolic.batching import Dependency
from trt_triage.graph.tracing import TensorInfo
from trt_triage.match import Finding
from trt_triage.shapes import Profile, format_shape, profile_flags


def fix_report(result: FixResult) -> report.Repair:
    deployment, draft, model = result.deployment, result.draft, result.source.path
    repair = report.Repair(
        source=str(result.source.path),
        outcome=result.outcome,
        output=str(result.output) if result.output else None,
        engine=str(deployment.engine),
        predicted_for=deployment.predicted,
        rewrites=[_step(step, result.steps[:at]) for at, step in enumerate(result.steps)],
        rejected=[report.Rejection(rewrite=n, problem=_why(r)) for n, r in result.rejected.items()],
        interface=list(_interface_changes(result)) if result.runtime else [],
        compared_on=result.runtime if isinstance(result.runtime, str) else None,
        comparisons=list(map(_comparison, result.comparisons)),
        trtexec_args=profile_flags(result.draft.profile),
        command=build_command(result.output or model, draft.profile, deployment),
        built=what_was_built(draft.build, deployment.engine) * draft.build.passed,
        size_rules=list(gap_phrases(result.gaps)) if result.gaps else [],
        ran=result.ran,
        notes=[*_search_notes(result), *_comparison_notes(result)],
    )
    if result.bad_shapes:
        shapes = describe_shapes(result.bad_shapes, model, deployment)
        repair.shape_change = shapes.cause if result.outcome == "shapes" else f"{shapes.title}."
    if result.remaining:
        repair.remaining = _remaining(result.remaining, model)
    else:
        repair.notes += [f"{title}. {detail}" for title, detail in untried_flags(deployment)]
        if lacking := [flag.name for flag in deployment.lacking_flags]:
            names = ", ".join(lacking)
            repair.notes.append(f"That release's trtexec has no {names}, so the command differs.")
    return repair


def _remaining(checked: CheckResult, model: Path) -> report.Report:
    """By the name of the user's file, since the draft that was checked is gone."""
    left = check_report(replace(checked, source=replace(checked.source, path=model)))
    for diagnosis in left.diagnoses:
        diagnosis.fixes = [fix for fix in diagnosis.fixes if fix.remedy != REPAIR_REMEDY]
    return left.model_copy(update={"source": None})


def _step(step: Step, earlier: list[Step]) -> report.Step:
    rewrite, obstacle, first = step.candidate.rewrite, step.candidate.obstacle, step.first
    before, after = rewrite.example(first.op_type if first else None)
    if isinstance(obstacle.cause, HalfFault):
        before, after = float32_example(obstacle.cause)
    if step.candidate.view:
        edit = view_fix(step.candidate.view)
        before, after = edit.before, edit.after
    # A node that an earlier rewrite made is in nobody's source.
    made = tuple(f"{name}/" for other in earlier for name in other.nodes)
    if all(name.startswith(made) for name in step.nodes):
        before, after, first = "", "", None
    holds = f"Holds for {_profile_text(step.profile)}. " * (rewrite.grade is report.Grade.RANGE)
    return report.Step(
        rewrite=step.candidate.name,
        summary=rewrite.summary,
        grade=step.grade,
        caveat=(holds + rewrite.caveat).strip(),
        assumptions=[f"{assumption}." for assumption in step.assumptions],
        allowed=step.allowed,
        nodes=step.nodes,
        origin=first and origin_of(first),
        pattern=obstacle.pattern,
        error=_error(obstacle),
        predicted=obstacle.predicted,
        before=before,
        after=after,
    )


def _error(obstacle: Obstacle) -> str:
    match obstacle.cause:
        case Finding() as finding if finding.id and obstacle.build:
            return describe(finding, obstacle.build.analysis).title
        case Finding(evidence=evidence):
            return evidence[0].text
        case Prediction() as prediction:
            return prediction_title(prediction)
        case HalfFault() as fault:
            return fault_title(fault)
        case Batch(size=size):
            return f"The model takes only a batch of {size}"
    return "ONNX Runtime refuses to load the model"


def _why(rejection: Rejection) -> str:
    match rejection:
        case Comparison(point=point, data=data, problem=Difference() as problem):
            where = point + f", on {data} inputs" * (data != "typical")
            return f"it changed the outputs: at {where}, {_difference(problem)}"
        case Dependency(node=node):
            return f"the samples of a batch meet at {node}"
        case Edited(assumptions=assumptions):
            return f"it needs --allow assumed, to assume this: {assumptions[-1]}"
        case Oversized(size):
            return f"it needs a tensor of {size / 2**30:.1f} GiB at the largest shapes"
    return f"it could not be applied ({repr(rejection)[:200]})"


def _comparison(comparison: Comparison) -> report.Comparison:
    problem = comparison.problem and _difference(comparison.problem)
    return report.Comparison.model_validate(
        vars(comparison) | {"problem": problem, "ran": comparison.ran}
    )


def _difference(difference: Difference) -> str:
    kind, name, got, expected = difference
    if kind == "values":
        return f"{name} differs by up to {got:.2g}"
    if kind == "shape":
        return f"{name} is {format_shape(got)}, not {format_shape(expected)}"
    return {
        "error": f"the rewritten model does not run: {got}",
        "outputs": "the outputs are not the same ones",
        "type": f"{name} is {got}, not {expected}",
    }[kind]


def _search_notes(result: FixResult) -> Iterator[str]:
    draft = result.draft
    if result.gaps:
        yield gaps_text(result.gaps)
    yield from result.skipped_engines
    if result.frozen_batch:
        yield f"The original was run in batches of {result.frozen_batch}, the only size it takes."
    if result.mended:
        first = result.steps[0].candidate.name
        yield (
            "The original breaks ONNX's type rules, so no runtime loads it. Outputs are compared "
            f"with the model after {first}, which only adds casts."
        )
    if result.widened:
        yield "The original goes wrong in FP16, so outputs are compared with its FP32 form's."
    if result.compared_at != draft.profile:
        shapes = _profile_text(result.compared_at)
        yield f"To stay within memory, outputs were compared only for {shapes}."
    if result.sizes_guessed:
        yield "Sizes that you did not give are typical ones that work: run again with your own."
    if result.out_of_time:
        yield "Time ran out before every rewrite was tried: raise --time-limit."
    if (release := result.deployment.predicted) and not draft.obstacles:
        opset, kb = draft.source.graph.opsets.get("", 1), draft.build.catalog.kb
        yield from (f"{n.title}. {n.detail}" for n in opset_notes(opset, release, kb))


def _comparison_notes(result: FixResult) -> Iterator[str]:
    if result.runtime and result.source.proto.functions:
        yield "The model's functions were inlined."
    elif result.runtime and not result.steps:
        yield "Its nodes were sorted, and each node and tensor given a name of its own."
    if isinstance(result.runtime, Exception):
        yield f"ONNX Runtime cannot run the original model: {result.runtime}"
    if result.comparisons and can_widen(result.source):
        yield "ONNX Runtime cannot compute in bfloat16, so both models were compared in float32."
    if result.behind_plugins:
        edited = any(result.behind_plugins.intersection(step.nodes) for step in result.steps)
        yield (
            "ONNX Runtime cannot run a plugin, so the models were compared up to the plugins' "
            f"inputs. {'Some' if edited else 'None'} of the rewritten nodes lie past them."
        )
    if result.shows_nothing:
        yield "On random inputs the outputs are empty or NaN, so they show nothing."


def _interface_changes(result: FixResult) -> Iterator[str]:
    def types(values: Iterable[ValueInfoProto]) -> dict[str, str]:
        return {value.name: TensorInfo.of_type(value.type).type_name for value in values}

    old, new = result.source.graph, result.draft.source.graph
    for side, before, after in (
        ("input", old.inputs, new.inputs),
        ("output", old.outputs, new.outputs),
    ):
        now = types(after.values())
        for name, was in types(before.values()).items():
            if name not in now:
                yield f"{side} {name} is gone"
            elif now[name] != was:
                yield f"{side} {name} is {now[name]}, not {was}"


def _profile_text(profile: Profile) -> str:
    parts = [
        f"{name} of {format_shape(low)}"
        if low == high
        else f"{name} from {format_shape(low)} to {format_shape(high)}"
        for name, (low, _, high) in profile.items()
    ]
    return ", ".join(parts) or "the model's fixed shapes"
