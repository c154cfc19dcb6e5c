"""Blockers as diagnoses: the catalogue's account of the error, led by what the model shows."""

from dataclasses import replace

from trt_triage.advise.diagnosis import describe
from trt_triage.advise.model.commands import build_command
from trt_triage.advise.model.context import in_model
from trt_triage.advise.model.culprits import add_culprit
from trt_triage.advise.model.deployment import add_bad_flags, add_rtx_only
from trt_triage.advise.model.groups import add_group, telling_line
from trt_triage.advise.model.offers import with_offer
from trt_triage.advise.model.predictions import describe_prediction
from trt_triage.advise.model.shapes import describe_shapes
from trt_triage.advise.model.terms import named
from trt_triage.check.bad_shapes import BadShapes
from trt_triage.check.deployment import RtxOnly
from trt_triage.check.findings import (
    BadFlags,
    Blocker,
    CheckResult,
    Group,
    RecursiveFunction,
    UnfitQuantization,
)
from trt_triage.check.prediction import Prediction
from trt_triage.engines import EngineInfo
from trt_triage.graph.protos import label
from trt_triage.report import Confirmation, Diagnosis, Environment, Evidence, Fix, InModel
from trt_triage.versions import in_range


def describe_blocker(
    blocker: Blocker, result: CheckResult, environment: Environment, fixes: list[Fix] | None = None
) -> Diagnosis:
    """`fixes` are a log's for the same failure, to use where the model suggests none."""
    diagnosis = _describe(blocker, result, environment, fixes)
    diagnosis.evidence = unnumbered(diagnosis.evidence)
    if not isinstance(blocker.cause, RtxOnly) or result.deployment.version:
        diagnosis.fixes = with_offer(diagnosis.fixes, blocker, result)
    else:  # Most likely the user deploys on a release that needs no repair.
        diagnosis.fixes[1:] = with_offer(diagnosis.fixes[1:], blocker, result)
    offers = [part.offer for part in blocker.parts]
    if diagnosis.in_model and all(offers):
        diagnosis.in_model.rewrites = list({offer.rewrite: 0 for offer in offers if offer})
    return diagnosis


def unnumbered(evidence: list[Evidence]) -> list[Evidence]:
    return [line.model_copy(update={"line": 0}) for line in evidence]


def _describe(
    blocker: Blocker, result: CheckResult, environment: Environment, fixes: list[Fix] | None
) -> Diagnosis:
    cause, site = blocker.cause, blocker.site
    if isinstance(cause, Group):
        first = cause.parts[0]
        # The group counts the nodes itself.
        lead = (
            replace(first, nodes=first.nodes[:1]) if isinstance(cause, UnfitQuantization) else first
        )
        diagnosis = _describe(lead, result, environment, fixes)
        add_group(diagnosis, cause, blocker, result)
    elif isinstance(cause, Prediction):
        diagnosis = describe_prediction(cause, result.build.catalog.kb)
        diagnosis.node, diagnosis.op = site and label(site.node), blocker.op
        diagnosis.in_model = in_model(blocker.traced, site) if site else InModel()
        diagnosis.in_model.kind = "predicted"
    else:
        diagnosis = _describe_error(blocker, result.engine, environment)
        if isinstance(cause, BadShapes):
            return _bad_shapes(cause, diagnosis, result)
        if fixes is not None and not isinstance(cause, RtxOnly):
            diagnosis.fixes = fixes
        _add_model(diagnosis, blocker, result)
    if _needs_plugin(blocker, result) and fixes is None:
        diagnosis.fixes.insert(0, _name_the_plugin(blocker, result))
    if diagnosis.in_model and not isinstance(cause, RecursiveFunction):
        diagnosis.in_model.nodes = [label(node) for node in blocker.nodes]
        diagnosis.in_model.count = len(blocker.nodes)
    return diagnosis


def _needs_plugin(blocker: Blocker, result: CheckResult) -> bool:
    kb, site = result.deployment.kb, blocker.site
    if site is None or isinstance(blocker.cause, Group) or kb.operator(blocker.op):
        return False
    custom = kb.custom_operator(blocker.op)
    return custom.kind == "plugin" if custom else site.node.domain != "com.microsoft"


def _name_the_plugin(blocker: Blocker, result: CheckResult) -> Fix:
    deployment, custom = result.deployment, result.deployment.kb.custom_operator(blocker.op)
    flag = "--plugins" if in_range(deployment.mainline or "99", "<8.6") else "--staticPlugins"
    words = (*deployment.command.words, f"{flag}={(custom and custom.library) or 'libplugin.so'}")
    named_there = replace(deployment, command=replace(deployment.command, words=words))
    lacking = f"The name {blocker.op} is in none of the libraries that you gave. "
    return Fix(
        summary=f"Load the plugin library that has {blocker.op}",
        remedy="load-plugin",
        applies=True,
        command=build_command(result.source.path, result.profile, named_there),
        detail=lacking * bool(deployment.unused_libraries)
        + "Give `check` that flag too, and it goes past these nodes.",
    )


def _describe_error(blocker: Blocker, engine: EngineInfo, environment: Environment) -> Diagnosis:
    """A failed build of the user's model, which is its own confirmation."""
    build, failure, yours = blocker.build, blocker.failure, environment.tensorrt
    assert build and failure
    diagnosis = describe(failure, replace(build.analysis, environment=environment))
    on = f"{engine}, not your {yours}" if yours and not engine.is_release(yours) else engine
    verb = "builds but draws this warning" if build.run.status == "ok" else "fails this way"
    detail = f"Your model {verb} on {on}."
    if build.run.status == "failed" and build.run.detail:
        detail = f"{build.run.detail} on your model, as parsed by {on}."
    unexplained = failure.pattern is None or failure.pattern.role == "symptom"
    if on is not engine and unexplained and build.stage == "build":
        detail += " Builders differ between releases, so yours may get past it."
    diagnosis.evidence = [telling_line(failure)]
    diagnosis.missing, diagnosis.repeats, diagnosis.follow_on = [], 1, 0
    diagnosis.confirmation = Confirmation(
        status="reproduced",
        engine=engine.name,
        version=engine.version,
        device=engine.device,
        detail=detail,
        output=build.message,
    )
    return diagnosis


def _bad_shapes(shapes: BadShapes, error: Diagnosis, result: CheckResult) -> Diagnosis:
    diagnosis = describe_shapes(shapes, result.source.path, result.deployment)
    diagnosis.pattern, diagnosis.evidence = error.pattern, error.evidence
    diagnosis.confirmation = error.confirmation
    code_at_fault = not all(limit.is_bound for limit in shapes.correction.limits)
    if code_at_fault and not any(fix.after for fix in diagnosis.fixes):
        diagnosis.fixes += [fix for fix in error.fixes if fix.after or fix.code]
    return diagnosis


def _add_model(diagnosis: Diagnosis, blocker: Blocker, result: CheckResult) -> None:
    cause, site, count = blocker.cause, blocker.site, len(blocker.nodes)
    if isinstance(cause, RecursiveFunction):
        diagnosis.title, diagnosis.guesses = f"The function {cause.name} calls itself", []
        diagnosis.cause = f"{diagnosis.title}, which ONNX forbids and TensorRT cannot expand."
        diagnosis.in_model = InModel(kind="model", count=0)
    elif isinstance(cause, BadFlags):
        add_bad_flags(diagnosis, cause.names, result)
    elif site:
        if diagnosis.pattern is None:
            crashed = blocker.build and blocker.build.run.status == "crashed"
            diagnosis.title = f"TensorRT {'crashes on' if crashed else 'refuses'} {named(site)}"
            diagnosis.cause = "No known pattern explains the error above."
        add_culprit(diagnosis, blocker.traced, site, blocker.culprit)
        if isinstance(cause, RtxOnly):
            add_rtx_only(diagnosis, cause, count, result)
        elif count > 1 and not (blocker.culprit and blocker.culprit.source):
            diagnosis.cause += f" {count} {blocker.op} nodes fail this way."
