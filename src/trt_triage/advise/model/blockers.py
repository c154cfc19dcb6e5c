"""Blockers as diagnoses: the catalogue's account of the error, led by what the model shows."""

from collections import Counter
from dataclasses import replace

from trt_triage.advise.diagnosis import describe
from trt_triage.advise.model.context import in_model
from trt_triage.advise.model.culprits import add_culprit
from trt_triage.advise.model.predictions import describe_prediction
from trt_triage.advise.model.shapes import describe_shapes
from trt_triage.advise.model.terms import named
from trt_triage.catalog.kb.tables import Operator
from trt_triage.check.bad_shapes import BadShapes
from trt_triage.check.findings import (
    Blocker,
    CheckResult,
    RecursiveFunction,
    RtxOnly,
    RuntimeQuantization,
)
from trt_triage.check.prediction import Prediction
from trt_triage.engines import EngineInfo
from trt_triage.graph.protos import label
from trt_triage.report import Confirmation, Diagnosis, Environment, Fix, InModel


def describe_blocker(
    blocker: Blocker, result: CheckResult, environment: Environment, fixes: list[Fix] | None = None
) -> Diagnosis:
    """`fixes` are a log's for the same failure, to use where the model suggests none."""
    cause, site = blocker.cause, blocker.site
    if isinstance(cause, RuntimeQuantization):
        diagnosis = describe_blocker(cause.parts[0], result, environment)
        _quantization(diagnosis, cause.parts)
    elif isinstance(cause, Prediction):
        diagnosis = describe_prediction(cause, result.build.catalog.kb)
        diagnosis.node, diagnosis.op = site and label(site.node), blocker.op
        diagnosis.in_model = in_model(blocker.traced, site) if site else InModel()
        diagnosis.in_model.kind = "predicted"
    else:
        diagnosis = _describe_error(blocker, result.engine, environment)
        if isinstance(cause, BadShapes):
            return _bad_shapes(cause, diagnosis, result.engine)
        if fixes is not None and not isinstance(cause, RtxOnly):
            diagnosis.fixes = fixes
        _add_model(diagnosis, blocker)
    if diagnosis.in_model and not isinstance(cause, RecursiveFunction):
        diagnosis.in_model.nodes = [label(node) for node in blocker.nodes]
        diagnosis.in_model.count = len(blocker.nodes)
    return diagnosis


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
    diagnosis.missing = []
    diagnosis.confirmation = Confirmation(
        status="reproduced",
        engine=engine.name,
        version=engine.version,
        device=engine.device,
        detail=detail,
        output=build.message,
    )
    return diagnosis


def _bad_shapes(shapes: BadShapes, error: Diagnosis, engine: EngineInfo) -> Diagnosis:
    diagnosis = describe_shapes(shapes, engine)
    diagnosis.pattern, diagnosis.evidence = error.pattern, error.evidence
    diagnosis.confirmation = error.confirmation
    code_at_fault = not all(limit.is_bound for limit in shapes.correction.limits)
    if code_at_fault and not any(fix.after for fix in diagnosis.fixes):
        diagnosis.fixes += [fix for fix in error.fixes if fix.after or fix.code]
    return diagnosis


def _add_model(diagnosis: Diagnosis, blocker: Blocker) -> None:
    cause, site, count = blocker.cause, blocker.site, len(blocker.nodes)
    if isinstance(cause, RecursiveFunction):
        diagnosis.title, diagnosis.guesses = f"The function {cause.name} calls itself", []
        diagnosis.cause = f"{diagnosis.title}, which ONNX forbids and TensorRT cannot expand."
        diagnosis.in_model = InModel(kind="model", count=0)
    elif site:
        if diagnosis.pattern is None:
            crashed = blocker.build and blocker.build.run.status == "crashed"
            diagnosis.title = f"TensorRT {'crashes on' if crashed else 'refuses'} {named(site)}"
            diagnosis.cause = "No known pattern explains the error above."
        add_culprit(diagnosis, blocker.traced, site, blocker.culprit)
        if isinstance(cause, RtxOnly):
            _rtx_only(diagnosis, cause.operator, count)
        elif count > 1 and not (blocker.culprit and blocker.culprit.source):
            diagnosis.cause += f" {count} {blocker.op} nodes fail this way."


def _rtx_only(diagnosis: Diagnosis, operator: Operator, count: int) -> None:
    assert diagnosis.in_model
    op, since = operator.name, operator.since
    diagnosis.in_model.kind, diagnosis.guesses = "rtx-only", []
    diagnosis.title = f"TensorRT-RTX lacks {op}; TensorRT has had it since {since}"
    diagnosis.cause = (
        f"The model has {count} {op} node{'s' * (count > 1)}. This is a limit of TensorRT-RTX "
        f"alone: mainline TensorRT has had {op} since {since}, so it is no blocker there."
    )
    if operator.rtx_needs_gpu:
        diagnosis.pattern, diagnosis.fixes = None, []
        diagnosis.title = f"TensorRT-RTX cannot check {op} without a GPU"
        diagnosis.cause = (
            f"The plugin for {op} asks CUDA about the GPU while the model is parsed, so this says "
            f"nothing against the model. Mainline TensorRT has had {op} since {since}."
        )
    mainline = Fix(
        summary=f"Build with mainline TensorRT {since} or later, not TensorRT-RTX",
        versions=f">={since}",
        command="trt-triage check MODEL --python PYTHON_WITH_TENSORRT  # or --trtexec PATH",
    )
    diagnosis.fixes = [mainline, *(fix for fix in diagnosis.fixes if fix.after)]


def _quantization(diagnosis: Diagnosis, parts: list[Blocker]) -> None:
    assert diagnosis.in_model
    counts = Counter(part.op for part in parts for _ in part.nodes)
    how = "dynamically " * any(str(op).startswith("Dynamic") for op in counts)
    diagnosis.title = f"The model is {how}quantized for ONNX Runtime, in a form that TensorRT lacks"
    diagnosis.cause = (
        f"The model was {how}quantized for ONNX Runtime, and the first error hides the rest: "
        f"{counts.total()} nodes fail ({', '.join(f'{n} {op}' for op, n in counts.items())}). "
        "TensorRT takes only static, symmetric QuantizeLinear/DequantizeLinear pairs. Use the "
        "float model: no rewrite of this one gives the same outputs."
    )
    diagnosis.in_model.kind, diagnosis.guesses = "model", []
    diagnosis.evidence = [part.failure.evidence[0] for part in parts if part.failure]
    summary = "Build from the float model that this one was quantized from"
    detail = "For INT8, quantize that model statically and symmetrically, in the QDQ format."
    diagnosis.fixes = [Fix(summary=summary, applies=True, detail=detail)]
