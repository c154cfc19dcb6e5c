"""What lies behind each blocker, and which blockers have one cause."""

from collections.abc import Callable, Hashable
from dataclasses import replace

from onnx import TensorProto, defs

from trt_triage.check.deployment import Deployment
from trt_triage.check.findings import (
    Blocker,
    Group,
    MixedFloats,
    NewerOpset,
    OneSource,
    RecursiveFunction,
    RuntimeFusion,
    RuntimeQuantization,
    UnfitQuantization,
)
from trt_triage.check.prediction import Prediction
from trt_triage.graph.culprits import MixedTypes, find_culprit
from trt_triage.graph.index import Graph
from trt_triage.graph.inlining import recursive_function
from trt_triage.graph.protos import attribute, label

_RUNTIME_QUANTIZATION = (
    "DynamicQuantize",
    "QLinear",
    "MatMulInteger",
    "ConvInteger",
    "QGemm",
    "QAttention",
    "MatMulNBits",
)
_QDQ = ("QuantizeLinear", "DequantizeLinear")
_HALVES = {TensorProto.FLOAT16, TensorProto.BFLOAT16}
_STACK_TRACE = "pkg.torch.onnx.stack_trace"


def with_cause(blocker: Blocker, deployment: Deployment) -> Blocker:
    if function := recursive_function(blocker.traced.graph.model):
        return replace(blocker, cause=RecursiveFunction(function))
    if blocker.site and blocker.failure:
        blocker.culprit = find_culprit(blocker.traced, blocker.site, blocker.failure)
        blocker.cause = deployment.rtx_only(blocker.site.node)
    return blocker


def grouped(blockers: list[Blocker], deployment: Deployment) -> list[Blocker]:
    """Nodes that fail for one origin are one problem, however TensorRT words each."""
    quantized = any(str(b.op).startswith(_RUNTIME_QUANTIZATION) for b in blockers)
    related = (*_RUNTIME_QUANTIZATION, *_QDQ)
    blockers = _joined(
        blockers, lambda b: quantized and str(b.op).startswith(related), RuntimeQuantization
    )
    blockers = _joined(blockers, lambda b: b.build and b.op in _QDQ, _unfit_quantization, least=2)
    blockers = _joined(blockers, lambda b: _is_fused(b, deployment), RuntimeFusion)
    blockers = _joined(blockers, _mixes_floats, _mixed_floats)
    blockers = _joined(blockers, _is_newer_spelling, lambda parts: _newer_opset(parts, deployment))
    blockers = _joined(blockers, lambda b: b.culprit and b.culprit.name, None)
    blockers = _joined(blockers, lambda b: "Sequence" in str(b.op), OneSource, least=2)
    blockers = _joined(blockers, _same_limit, OneSource, least=2)
    blockers = _joined(blockers, _same_nodes, OneSource, least=2)
    return _joined(blockers, _source_line, OneSource, least=2)


def _joined(
    blockers: list[Blocker],
    origin: Callable[[Blocker], Hashable],
    cause: Callable[[list[Blocker]], Group] | None,
    least: int = 1,
) -> list[Blocker]:
    """Those with one `origin` become one, in the place of the first."""
    keys = [None if isinstance(b.cause, Group) else origin(b) or None for b in blockers]
    joined = []
    for blocker, key in zip(blockers, keys, strict=True):
        parts = [other for other, its in zip(blockers, keys, strict=True) if its == key]
        if key is None or len(parts) < least:
            joined.append(blocker)
        elif blocker is parts[0]:
            nodes = list({label(node): node for part in parts for node in part.nodes}.values())
            shared = cause(parts) if cause else blocker.cause
            joined.append(replace(blocker, nodes=nodes, cause=shared))
    return joined


def _unfit_quantization(parts: list[Blocker]) -> UnfitQuantization:
    return UnfitQuantization(sorted(parts, key=lambda part: -len(part.nodes)))


def _is_fused(blocker: Blocker, deployment: Deployment) -> bool:
    custom = deployment.kb.custom_operator(blocker.op)
    if blocker.site is None or blocker.op == "Inverse":  # PyTorch's exporter writes that one.
        return False
    of_runtime = custom is not None and custom.project == "ONNX Runtime"
    return of_runtime or blocker.site.node.domain == "com.microsoft"


def _mixes_floats(blocker: Blocker) -> bool:
    graph, site = blocker.traced.graph, blocker.site
    if not (site and blocker.failure and "types" in blocker.failure.about):
        return False
    types = {blocker.traced.opt[name].dtype for name in site.node.input}
    if isinstance(blocker.culprit, MixedTypes):
        return bool(types & _HALVES) and TensorProto.FLOAT in types
    # Behind the first clash, inference and TensorRT may each have kept another of the two types.
    return bool(types & {TensorProto.FLOAT, *_HALVES} and _stale_casts(graph))


def _mixed_floats(parts: list[Blocker]) -> MixedFloats:
    graph = parts[0].traced.graph
    return MixedFloats(parts, [graph.site(at) for at in _stale_casts(graph)])


def _stale_casts(graph: Graph) -> list[int]:
    """Casts to float whose output the model records as half, as a converter leaves them."""
    recorded = (*graph.model.graph.value_info, *graph.outputs.values())
    half = {value.name for value in recorded if value.type.tensor_type.elem_type in _HALVES}
    return [
        at
        for at, node in enumerate(graph.nodes)
        if node.op_type == "Cast" and node.output[0] in half
        if attribute(node, "to") == TensorProto.FLOAT
    ]


def _is_newer_spelling(blocker: Blocker) -> bool:
    """What a later opset says in one node, and an earlier one spells out."""
    cause = blocker.cause
    if not isinstance(cause, Prediction):
        return False
    if cause.kind == "misread":
        return not cause.subject.startswith("Scatter")
    return cause.kind == "operator" and bool(cause.cure) and _first_opset(cause.subject) is not None


def _first_opset(op: str) -> int | None:
    """Of an operator that ONNX defines by others."""
    schemas = [s for s in defs.get_all_schemas_with_history() if s.name == op and not s.domain]
    composite = any(s.has_function or s.has_context_dependent_function for s in schemas)  # type: ignore[attr-defined]
    return min(schema.since_version for schema in schemas) if composite else None


def _newer_opset(parts: list[Blocker], deployment: Deployment) -> NewerOpset:
    kb = deployment.kb
    release = kb.release(deployment.predicted)
    ceilings = [parts[0].traced.graph.opsets.get("", 1), release.max_opset if release else None]
    # Others, such as CastLike, are only the dynamo exporter's way to write something.
    layers = (op for op in map(kb.operator, (part.op for part in parts)) if op and op.torch)
    lacking = (op.name for op in layers if not op.exists(deployment.predicted or kb.newest))
    ceilings += [first - 1 for first in map(_first_opset, lacking) if first]
    return NewerOpset(parts, min(filter(None, ceilings)))


def _same_limit(blocker: Blocker) -> Hashable:
    cause = blocker.cause
    if isinstance(cause, Prediction):
        return cause.subject if cause.is_of_type else cause.kind == "misread" and cause.detail
    failure = blocker.failure
    # Each missing operator has advice of its own, and an internal error may have any cause.
    if cause or blocker.culprit or not (failure and failure.pattern) or "operator" in failure.about:
        return None
    return failure.pattern.role == "cause" and failure.id


def _same_nodes(blocker: Blocker) -> Hashable:
    return blocker.build is None and frozenset(map(label, blocker.nodes))


def _source_line(blocker: Blocker) -> Hashable:
    """One statement is often exported as several operators."""
    if blocker.site is None or not (blocker.cause is None or isinstance(blocker.cause, Prediction)):
        return None
    return next((e.value for e in blocker.site.node.metadata_props if e.key == _STACK_TRACE), None)
