"""What the knowledge base says of a release that is not at hand."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from onnx import NodeProto

from trt_triage.catalog.kb import KnowledgeBase
from trt_triage.catalog.kb.tables import Limit
from trt_triage.graph.index import Site
from trt_triage.graph.protos import attribute, subgraphs, walk
from trt_triage.graph.tracing import TensorInfo, TracedGraph
from trt_triage.versions import in_range


class Prediction(NamedTuple):
    version: str
    kind: Literal["operator", "plugin", "refused", "misread", "input", "output", "weight", "idiom"]
    subject: str
    """An operator or, for an input, output or weight, its type."""
    detail: str = ""
    """The limit, as kb/ or a rewrite states it; or the name of that tensor."""
    cure: str | None = None
    """The first release without it."""

    @property
    def is_of_type(self) -> bool:
        return self.kind in ("input", "output", "weight")


def predict(traced: TracedGraph, kb: KnowledgeBase, version: str) -> dict[Prediction, list[Site]]:
    """Each kind of problem, with the nodes that have it."""
    predictor = _Predictor(traced, kb, version)
    found = defaultdict[Prediction, list[Site]](list, {p: [] for p in predictor.of_interface()})
    for site in traced.graph.sites():
        for prediction in predictor.of_node(site):
            found[prediction].append(site)
    return found


class _Predictor:
    def __init__(self, traced: TracedGraph, kb: KnowledgeBase, version: str) -> None:
        self._graph, self._trace, self._kb, self._version = traced.graph, traced.opt, kb, version
        self._functions = {(f.domain, f.name) for f in self._graph.model.functions}
        self._constants, self._dequantized = set(self._graph.constants), set[str]()
        for node in walk(self._graph.nodes):
            self._constants.update(t.name for graph in subgraphs(node) for t in graph.initializer)
            # Exporters share equal weights by an Identity, and the parser sees through that.
            if node.op_type in ("Constant", "Identity") and self._constants.issuperset(node.input):
                self._constants.update(node.output)
            if node.op_type == "DequantizeLinear":
                self._dequantized.update(node.output)

    def of_interface(self) -> Iterator[Prediction]:
        graph = self._graph
        for name, value in (graph.outputs | graph.inputs).items():
            type_name = TensorInfo.of_type(value.type).type_name
            known = self._kb.data_type(type_name)
            if known and not (known.since and in_range(self._version, f">={known.since}")):
                side: Literal["input", "output"] = "input" if name in graph.inputs else "output"
                yield Prediction(self._version, side, type_name, name, known.since)
        weights = {TensorInfo(t.data_type).type_name: n for n, t in graph.constants.items()}
        for type_name, name in weights.items():
            known = self._kb.data_type(type_name)
            # The parser reads weights of the older types, such as uint8, whatever a tensor may be.
            since = known.since if known and in_range(known.since or "0", ">=9") else None
            if since and not in_range(self._version, f">={since}"):
                yield Prediction(self._version, "weight", type_name, name, since)

    def of_node(self, site: Site) -> Iterator[Prediction]:
        node, kb, version = site.node, self._kb, self._version
        op, operator = node.op_type, kb.operator(node.op_type)
        if operator and not operator.exists(version):
            yield Prediction(version, "operator", op, cure=operator.since)
        elif operator:
            _ = self._trace[self._graph.nodes[site.at].output[0]]  # Traces its subgraphs too.
            for limit in kb.limits:
                if op in limit.ops and limit.applies(version) and self._breaks(node, limit):
                    kind: Literal["misread", "refused"] = "misread" if limit.ignored else "refused"
                    yield Prediction(version, kind, op, limit.summary, limit.lifted)
        elif (node.domain, op) not in self._functions:
            custom = kb.custom_operator(op)
            if custom is None or custom.kind != "bundled" or not custom.exists(version):
                yield Prediction(version, "plugin", op)

    def _breaks(self, node: NodeProto, limit: Limit) -> bool:
        if not limit.opsets[0] <= self._graph.opsets.get("", 1) <= limit.opsets[1]:
            return False
        if limit.kind == "attribute":
            return breaks_attribute(node, limit)
        if limit.kind == "output":
            return any(node.output[limit.output :][:1])
        name = "".join(node.input[limit.input :][:1])
        if not name or (limit.dequantized and name in self._dequantized):
            return False
        info, maximum = self._trace[name], limit.maximum or 0
        return {
            "input": True,
            "initializer": name not in self._constants,
            "type": info.type_name.upper() in limit.values,
            "rank": len(info.shape or ()) > maximum,
            "value": any(value > maximum for value in info.values),
        }[limit.kind]


def breaks_attribute(node: NodeProto, limit: Limit) -> bool:
    return any(
        value in limit.values if limit.values else value not in limit.allowed
        for value in _elements(attribute(node, limit.attribute or "", []))
    )


def _elements(value: object) -> list[object]:
    values = value if isinstance(value, list) else [value]
    return [v.decode(errors="replace") if isinstance(v, bytes) else v for v in values]
