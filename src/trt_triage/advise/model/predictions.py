"""What the knowledge base expects of a release that was not run."""

from collections.abc import Iterator, Sequence

from trt_triage.catalog.kb import KnowledgeBase
from trt_triage.check.prediction import Prediction
from trt_triage.report import Confirmation, Diagnosis, Fix, Note
from trt_triage.versions import parse

_PROBLEMS = {
    "operator": "lacks the operator {subject}",
    "plugin": "needs a plugin for {subject}",
    "refused": "refuses this {subject}: {detail}",
    "misread": "misreads this {subject}: {detail}",
    "input": "takes no {subject} input, such as {detail}",
    "output": "takes no {subject} output, such as {detail}",
    "weight": "takes no {subject} weight, such as {detail}",
    "idiom": "{detail}",
}


def prediction_title(prediction: Prediction) -> str:
    problem = _PROBLEMS[prediction.kind].format_map(prediction._asdict())
    return f"TensorRT {prediction.version} {problem}"


def describe_prediction(prediction: Prediction, kb: KnowledgeBase) -> Diagnosis:
    title, cure = prediction_title(prediction), prediction.cure
    later = f"That changes in {cure}." if cure else f"That still holds in {kb.newest}."
    not_run = f"A prediction from the knowledge base: {prediction.version} itself was not run."
    fixes = [*_own_fixes(prediction, kb), *upgrade_fix([cure])]
    return Diagnosis(
        pattern=None,
        title=title,
        cause=f"{title}. {later} {_advice(prediction, kb)}".strip(),
        confirmation=Confirmation(detail=not_run),
        fixes=fixes,
    )


def upgrade_fix(cures: Sequence[str | None]) -> list[Fix]:
    """To the first release that has all these cures, if each has one."""
    if not all(cures):
        return []
    cure = max(filter(None, cures), key=parse)
    summary = f"Upgrade to TensorRT {cure} or later"
    return [Fix(summary=summary, versions=f"<{cure}", applies=True, upgrade=cure)]


def _own_fixes(prediction: Prediction, kb: KnowledgeBase) -> Iterator[Fix]:
    operator = kb.operator(prediction.subject)
    if prediction.is_of_type and prediction.subject == "bfloat16":
        yield Fix(
            summary="Export in float32, and leave the precision to the builder",
            before="torch.onnx.export(model, args, path)",
            after="torch.onnx.export(model.float(), args, path)",
            detail="Make the float tensors in `args` float32 too.",
        )
    if prediction.kind == "operator" and operator and (edit := operator.rewrite):
        summary = f"Write it without {operator.name}, and export again"
        yield Fix(summary=summary, before=edit.before, after=edit.after, detail=edit.when)


def _advice(prediction: Prediction, kb: KnowledgeBase) -> str:
    kind, subject = prediction.kind, prediction.subject
    if kind == "operator" and (operator := kb.operator(subject)):
        source = operator.torch and f"PyTorch exports it for {operator.torch}."
        return f"{source} {operator.note}".strip()
    if kind == "plugin" and (custom := kb.custom_operator(subject)):
        return custom.advice
    if prediction.is_of_type and (data_type := kb.data_type(subject)):
        return data_type.note
    misread = "The node parses, so the build may fail further on or compute something else."
    return misread if kind == "misread" else ""


def opset_notes(opset: int, version: str, kb: KnowledgeBase) -> list[Note]:
    """For a model in which no blocker is left."""
    release = kb.release(version)
    if not (release and release.max_opset and opset > release.max_opset):
        return []
    title = f"The model's opset, {opset}, is newer than TensorRT {version}'s {release.max_opset}"
    detail = "None of its operators is known to be misread, but compare the engine's outputs."
    return [Note(title=title, detail=detail, harmless=False)]
