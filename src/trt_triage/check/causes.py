"""What lies behind each blocker, and which blockers have one cause."""

from dataclasses import replace

from trt_triage.check.findings import Blocker, RecursiveFunction, RtxOnly, RuntimeQuantization
from trt_triage.engines.session import Session
from trt_triage.graph.culprits import find_culprit
from trt_triage.graph.inlining import recursive_function

_RUNTIME_QUANTIZATION = ("DynamicQuantize", "QLinear", "MatMulInteger", "ConvInteger", "QGemm")


def with_cause(blocker: Blocker, session: Session) -> Blocker:
    if function := recursive_function(blocker.traced.graph.model):
        return replace(blocker, cause=RecursiveFunction(function))
    if blocker.site and blocker.failure:
        blocker.culprit = find_culprit(blocker.traced, blocker.site, blocker.failure)
        operator = session.catalog.kb.operator(blocker.site.node.op_type)
        if session.engine.info.rtx and operator and operator.fails_on_rtx_alone:
            blocker.cause = RtxOnly(operator)
    return blocker


def grouped(blockers: list[Blocker]) -> list[Blocker]:
    """Nodes that fail for one culprit are one problem, however TensorRT words each."""
    groups: dict[object, Blocker] = {}
    for blocker in _quantization_as_one(blockers):
        key = (blocker.culprit and blocker.culprit.name) or id(blocker)
        if (first := groups.setdefault(key, blocker)) is not blocker:
            first.nodes = first.nodes + blocker.nodes
    return list(groups.values())


def _quantization_as_one(blockers: list[Blocker]) -> list[Blocker]:
    ops = {blocker.op for blocker in blockers if blocker.op}
    integer_ops = {op for op in ops if op.startswith(_RUNTIME_QUANTIZATION)}
    if not integer_ops:
        return blockers
    related = integer_ops | {"QuantizeLinear", "DequantizeLinear"}
    parts = [blocker for blocker in blockers if blocker.op in related]
    nodes = [node for part in parts for node in part.nodes]
    whole = replace(parts[0], nodes=nodes, cause=RuntimeQuantization(parts))
    return [whole if b is parts[0] else b for b in blockers if b is parts[0] or b.op not in related]
