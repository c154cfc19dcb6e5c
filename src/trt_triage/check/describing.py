"""Blockers as diagnoses: the catalogue's account of the error, led by what the model shows."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trt_triage.advise import describe
from trt_triage.catalog.kb import KnowledgeBase
from trt_triage.catalog.kb.tables import Operator
from trt_triage.check.blockers import Blocker
from trt_triage.engines import EngineInfo
from trt_triage.engines.builds import Build
from trt_triage.graph.context import context_of
from trt_triage.graph.culprits import explain, named
from trt_triage.graph.cutting import Cutter
from trt_triage.graph.flatten import recursive_function
from trt_triage.graph.locate import Site
from trt_triage.graph.protos import label
from trt_triage.report import Confirmation, Diagnosis, Environment, Fix, InModel, Report
from trt_triage.shapes import Profile, profile_flags

_STOCK_REPAIR = "trt-triage fix model.onnx -o fixed.onnx"
_RUNTIME_QUANTIZATION = ("DynamicQuantize", "QLinear", "MatMulInteger", "ConvInteger", "QGemm")


def describe_attempt(attempt: Build, environment: Environment, engine: EngineInfo) -> Diagnosis:
    """A failed build of the user's model, which is its own confirmation."""
    assert attempt.failure
    diagnosis = describe(attempt.failure, replace(attempt.analysis, environment=environment))
    verb = "builds but draws this warning" if attempt.run.status == "ok" else "fails this way"
    yours = environment.tensorrt
    other = f", not your {yours}" if yours and not is_release(engine, yours) else ""
    detail = f"Your model {verb} on {engine}{other}."
    if attempt.run.status == "failed" and attempt.run.detail:
        detail = f"{attempt.run.detail} on your model, as parsed by {engine}{other}."
    diagnosis.missing = []
    diagnosis.confirmation = Confirmation(
        status="reproduced",
        engine=engine.name,
        version=engine.version,
        device=engine.device,
        detail=detail,
        output=attempt.message,
    )
    return diagnosis


def is_release(engine: EngineInfo, version: str) -> bool:
    return engine.version.split(".")[:2] == [*version.split("."), "0"][:2]


def describe_blocker(
    blocker: Blocker, environment: Environment, engine: EngineInfo, kb: KnowledgeBase
) -> Diagnosis:
    attempt, site = blocker.attempt, blocker.site
    if attempt.failure and site:  # Patterns choose their words and fixes by the operator.
        attempt.failure.node, attempt.failure.op = label(site.node), site.node.op_type
    diagnosis = describe_attempt(attempt, environment, engine)
    if function := recursive_function(blocker.cutter.net.model):
        diagnosis.title, diagnosis.guesses = f"The function {function} calls itself", []
        diagnosis.cause = f"{diagnosis.title}, which ONNX forbids and TensorRT cannot expand."
        diagnosis.in_model = InModel(kind="model", count=0)
    if function or site is None:
        return diagnosis
    if diagnosis.pattern is None:
        verb = "crashes on" if attempt.run.status == "crashed" else "refuses"
        diagnosis.title = f"TensorRT {verb} {named(site)}"
        diagnosis.cause = "No known pattern explains the error above."
    in_model = add_model(diagnosis, blocker.cutter, site, attempt.message)
    in_model.nodes = [label(node) for node in blocker.nodes]
    in_model.count = len(blocker.nodes)
    operator = kb.operator(site.node.op_type)
    if engine.rtx and operator and operator.fails_on_rtx_alone:
        _only_rtx_fails(diagnosis, in_model, operator)
    elif in_model.count > 1 and not in_model.culprit:  # A culprit's nodes are counted together.
        diagnosis.cause += f" {in_model.count} {site.node.op_type} nodes fail this way."
    return diagnosis


def add_model(diagnosis: Diagnosis, cutter: Cutter, site: Site, message: str) -> InModel:
    """Put the node's surroundings in a diagnosis, and its culprit at the head of the cause."""
    explanation = explain(cutter, site, message)
    in_model = context_of(cutter, site, explanation and explanation.culprit)
    diagnosis.node, diagnosis.op, diagnosis.in_model = label(site.node), site.node.op_type, in_model
    if explanation:
        in_model.kind, in_model.culprit = "model", in_model.culprit or explanation.culprit_input
        diagnosis.guesses = []
        diagnosis.fixes = [explanation.fix] if explanation.fix else diagnosis.fixes
        whole_story = explanation.title or diagnosis.pattern is None
        diagnosis.title = explanation.title or diagnosis.title
        diagnosis.cause = explanation.text + ("" if whole_story else f" {diagnosis.cause}")
    return in_model


def _only_rtx_fails(diagnosis: Diagnosis, in_model: InModel, operator: Operator) -> None:
    op, since, count = operator.name, operator.since, in_model.count
    in_model.kind, diagnosis.guesses = "rtx-only", []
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


def name_the_model(report: Report, path: Path, profile: Profile) -> None:
    """Make the patterns' own `fix` command one that can be pasted."""
    words = ["trt-triage", "fix", str(path), "-o", "fixed.onnx", *profile_flags(profile)]
    for fix in (fix for diagnosis in report.diagnoses for fix in diagnosis.fixes):
        if fix.command == _STOCK_REPAIR:
            fix.command, fix.detail = shlex.join(words), ""


def merge_by_culprit(diagnoses: Sequence[Diagnosis]) -> list[Diagnosis]:
    """Nodes that fail for one culprit are one problem, however TensorRT words each."""
    merged: list[Diagnosis] = []
    by_culprit: dict[str, InModel] = {}
    for diagnosis in diagnoses:
        own = diagnosis.in_model
        first = by_culprit.setdefault(own.culprit, own) if own and own.culprit else own
        if own and first and first is not own:
            first.nodes, first.count = first.nodes + own.nodes, first.count + own.count
        else:
            merged.append(diagnosis)
    return merged


def is_runtime_quantization(op: str | None) -> bool:
    return (op or "").startswith(_RUNTIME_QUANTIZATION)


def merge_quantization(diagnoses: Sequence[Diagnosis]) -> list[Diagnosis]:
    """ONNX Runtime's integer operators and the Q/DQ nodes around them have one cause."""
    if not any(is_runtime_quantization(diagnosis.op) for diagnosis in diagnoses):
        return list(diagnoses)
    related = [d for d in diagnoses if is_runtime_quantization(d.op) or "uantize" in (d.op or "")]
    first, counts = related[0], Counter[str]()
    for diagnosis in related:
        counts[diagnosis.op or ""] += diagnosis.in_model.count if diagnosis.in_model else 1
    how = "dynamically " * any(op.startswith("Dynamic") for op in counts)
    first.title = f"The model is {how}quantized for ONNX Runtime, in a form that TensorRT lacks"
    first.cause = (
        f"The model was {how}quantized for ONNX Runtime, and the first error hides the rest: "
        f"{counts.total()} nodes fail ({', '.join(f'{n} {op}' for op, n in counts.items())}). "
        "TensorRT takes only static, symmetric QuantizeLinear/DequantizeLinear pairs. Use the "
        "float model: no rewrite of this one gives the same outputs."
    )
    first.guesses = []
    first.evidence = [diagnosis.evidence[0] for diagnosis in related if diagnosis.evidence]
    first.fixes = [
        Fix(
            summary="Build from the float model that this one was quantized from",
            applies=True,
            detail="For INT8, quantize that model statically and symmetrically, in the QDQ format.",
        )
    ]
    if first.in_model:
        first.in_model.nodes = [name for d in related if d.in_model for name in d.in_model.nodes]
        first.in_model.count, first.in_model.kind = counts.total(), "model"
    return [d for d in diagnoses if not any(d is other for other in related[1:])]
