"""One diagnosis for the blockers that have one origin."""

from collections import Counter
from collections.abc import Sequence

from onnx import NodeProto

from trt_triage.advise.model.context import in_model
from trt_triage.advise.model.predictions import prediction_title, upgrade_fix
from trt_triage.check.findings import (
    Blocker,
    CheckResult,
    Group,
    MixedFloats,
    NewerOpset,
    RuntimeFusion,
    RuntimeQuantization,
    UnfitQuantization,
)
from trt_triage.check.prediction import Prediction
from trt_triage.graph.protos import label
from trt_triage.match import Finding
from trt_triage.report import Diagnosis, Evidence, Fix

_NAMED = 4


def counted(nodes: Sequence[NodeProto]) -> str:
    return ", ".join(f"{n} {op}" for op, n in Counter(node.op_type for node in nodes).items())


def telling_line(failure: Finding) -> Evidence:
    """The parser says each thing several times, and once with the node's name."""
    named = (line for line in failure.evidence if failure.node and failure.node in line.text)
    first = failure.evidence[0]
    return next(named, first) if "operator" in failure.about else first


def add_group(diagnosis: Diagnosis, group: Group, whole: Blocker, result: CheckResult) -> None:
    """`diagnosis` is that of the group's first part."""
    assert diagnosis.in_model
    diagnosis.in_model.kind, diagnosis.guesses = diagnosis.in_model.kind or "model", []
    match group:
        case RuntimeQuantization():
            _quantization(diagnosis, whole.nodes)
            diagnosis.evidence = _a_line_each(group.parts)
        case RuntimeFusion():
            _fusion(diagnosis, whole.nodes)
        case MixedFloats():
            _mixed_floats(diagnosis, group, whole)
        case NewerOpset():
            _newer_opset(diagnosis, group, whole, result)
        case UnfitQuantization():
            _unfit_quantization(diagnosis, whole, result)
        case _:
            _one_source(diagnosis, group)


def _one_source(diagnosis: Diagnosis, group: Group) -> None:
    first, *others = group.parts
    causes = [part.cause for part in group.parts if isinstance(part.cause, Prediction)]
    if isinstance(first.cause, Prediction) and first.cause.is_of_type:
        names = [cause.detail for cause in causes[1:]]
        diagnosis.cause += f" The same goes for {', '.join(names[:_NAMED])}"
        diagnosis.cause += " and more." if names[_NAMED:] else "."
        return
    limit = first.cause.detail if isinstance(first.cause, Prediction) else None
    alike = []
    for part in others:
        if isinstance(part.cause, Prediction) and part.cause.detail not in (limit, ""):
            diagnosis.cause += f" Also, {prediction_title(part.cause)}."
        else:
            alike += part.nodes
    diagnosis.cause += f" The same goes for {counted(alike)}." * bool(alike)
    if len(causes) == len(group.parts):
        kept = [fix for fix in diagnosis.fixes if not fix.upgrade]
        diagnosis.fixes = kept + upgrade_fix([cause.cure for cause in causes])


def _quantization(diagnosis: Diagnosis, nodes: list[NodeProto]) -> None:
    how = "dynamically " * any(node.op_type.startswith("Dynamic") for node in nodes)
    diagnosis.title = f"The model is {how}quantized for ONNX Runtime, in a form that TensorRT lacks"
    diagnosis.cause = (
        f"The model was {how}quantized for ONNX Runtime, and the first error hides the rest: "
        f"{len(nodes)} nodes fail ({counted(nodes)}). TensorRT takes only static, symmetric "
        "QuantizeLinear/DequantizeLinear pairs. Use the float model: no rewrite of this one gives "
        "the same outputs."
    )
    summary = "Build from the float model that this one was quantized from"
    detail = "For INT8, quantize that model statically and symmetrically, in the QDQ format."
    diagnosis.fixes = [Fix(summary=summary, applies=True, detail=detail)]


def _unfit_quantization(diagnosis: Diagnosis, whole: Blocker, result: CheckResult) -> None:
    by_runtime = result.source.proto.producer_name == "onnx.quantize"
    who = "ONNX Runtime's quantizer" if by_runtime else "The quantizer"
    diagnosis.title = f"{who} wrote Q/DQ nodes in a form that TensorRT lacks"
    diagnosis.cause += f" In all, these fail: {counted(whole.nodes)}."
    diagnosis.evidence = _a_line_each(whole.parts)


def _a_line_each(parts: list[Blocker]) -> list[Evidence]:
    return list({p.failure.wording: telling_line(p.failure) for p in parts if p.failure}.values())


def _fusion(diagnosis: Diagnosis, nodes: list[NodeProto]) -> None:
    diagnosis.title = "ONNX Runtime's optimizer left operators in the model that only it can run"
    diagnosis.cause = (
        f"The optimizer fused parts of the model into operators of its own: {counted(nodes)}. "
        "They are not standard ONNX, and TensorRT does its own fusing."
    )
    summary = "Build from the model as it was before ONNX Runtime's optimizer"
    diagnosis.fixes = [Fix(summary=summary, applies=True)]


def _mixed_floats(diagnosis: Diagnosis, group: MixedFloats, whole: Blocker) -> None:
    casts, count = group.stale_casts, len(whole.nodes)
    if not casts:
        others = f" In all, {count} nodes mix the two types ({counted(whole.nodes)})."
        diagnosis.cause += others * (len(group.parts) > 1)
        return
    assert whole.site
    several = len(casts) > 1
    diagnosis.in_model = in_model(whole.traced, whole.site, casts[0])
    diagnosis.in_model.kind = "model"
    diagnosis.title = f"An FP16 conversion left {len(casts)} Cast{'s' * several} to float32"
    diagnosis.cause = (
        f"The converter made the model float16, but {label(casts[0].node)}"
        + f" and {len(casts) - 1} more" * several
        + f" still cast{'s' * (not several)} to float32, so float32 and float16 meet at {count} "
        f"node{'s' * (count > 1)}. ONNX forbids that, and a strongly typed build refuses it."
    )
    # No source code is at fault, so an edit of it would not help.
    diagnosis.fixes = [fix for fix in diagnosis.fixes if not fix.after]


def _newer_opset(
    diagnosis: Diagnosis, group: NewerOpset, whole: Blocker, result: CheckResult
) -> None:
    causes = [part.cause for part in group.parts if isinstance(part.cause, Prediction)]
    release, opset = causes[0].version, whole.traced.graph.opsets.get("", 1)
    lacks, misreads = (
        ", ".join(dict.fromkeys(cause.subject for cause in causes if cause.kind == kind))
        for kind in ("operator", "misread")
    )
    if len({cause.subject for cause in causes}) > 1:
        diagnosis.title = (
            f"The export uses operators of opset {opset} that are too new for {release}"
        )
        problems = [f"lacks {lacks}"] * bool(lacks) + [f"misreads {misreads}"] * bool(misreads)
        diagnosis.cause = (
            f"TensorRT {release} {'; it also '.join(problems)}. Older operators can do "
            f"the work of these {len(whole.nodes)} nodes."
        )
    export = Fix(
        summary=f"Export again at opset {group.opset}, which has other ways to write this",
        applies=True,
        code=f"torch.onnx.export(model, args, path, opset_version={group.opset}, dynamo=False)"
        * (result.source.proto.producer_name == "pytorch"),
    )
    diagnosis.fixes = [export, *upgrade_fix([cause.cure for cause in causes])]
