"""What the knowledge base says of a release that is not at hand."""

from collections.abc import Iterable, Iterator

from onnx import NodeProto

from trt_triage.catalog.kb import KnowledgeBase
from trt_triage.catalog.kb.tables import Limit
from trt_triage.graph.context import context_of
from trt_triage.graph.cutting import Cutter
from trt_triage.graph.locate import Site, sites
from trt_triage.graph.protos import attribute, label, subgraphs
from trt_triage.graph.tracing import Fact
from trt_triage.report import Confirmation, Diagnosis, Fix, InModel, Note
from trt_triage.versions import in_range

_MISREAD = "The node parses, so the build may fail further on or compute something else."


class Predictor:
    def __init__(self, cutter: Cutter, kb: KnowledgeBase, version: str) -> None:
        self._cutter, self._kb, self._version = cutter, kb, version
        net = cutter.net
        self._opset = cutter.tracer.opsets.get("", 1)
        self._sites = list(sites(net))
        self._dequantized = {
            s.node.output[0] for s in self._sites if s.node.op_type == "DequantizeLinear"
        }
        self._constants = {
            *net.constants,
            *(
                t.name
                for s in self._sites
                for graph in subgraphs(s.node)
                for t in graph.initializer
            ),
            *(name for s in self._sites if s.node.op_type == "Constant" for name in s.node.output),
        }
        for (
            _,
            node,
        ) in self._sites:  # Exporters share equal weights so, and the parser sees through.
            if node.op_type == "Identity" and self._constants.issuperset(node.input):
                self._constants.update(node.output)

    def diagnoses(self) -> list[Diagnosis]:
        """One for each kind of problem."""
        groups: dict[tuple[str, str | None, str], list[Site]] = {}
        for site in self._sites:
            for problem in self._problems(site):
                groups.setdefault(problem, []).append(site)
        return [*self._interface(), *(self._diagnosis(*p, found) for p, found in groups.items())]

    def notes(self) -> Iterator[Note]:
        release = self._kb.release(self._version)
        if release and release.max_opset and self._opset > release.max_opset:
            yield Note(
                title=f"The model's opset, {self._opset}, is newer than TensorRT {self._version}'s",
                detail=f"That release is documented up to opset {release.max_opset}. Operators "
                "that changed since may fail or be misread; export with that opset.",
                harmless=False,
            )

    def _problems(self, site: Site) -> Iterator[tuple[str, str | None, str]]:
        """What is wrong, the release that cures it, and advice."""
        node, kb, version = site.node, self._kb, self._version
        op, operator = node.op_type, kb.operator(node.op_type)
        if operator and not operator.exists(version):
            source = operator.torch and f"PyTorch exports it for {operator.torch}."
            yield f"lacks the operator {op}", operator.since, f"{source} {operator.note}".strip()
        elif operator:
            self._cutter.opt[self._cutter.net.nodes[site.at].output[0]]  # Traces its subgraphs too.
            for limit in kb.limits:
                if op in limit.ops and limit.applies(version) and self._breaks(node, limit):
                    verb, advice = ("misreads", _MISREAD) if limit.ignored else ("refuses", "")
                    yield f"{verb} this {op}: {limit.summary}", limit.lifted, advice
        elif not self._is_function(node):
            custom = kb.custom_operator(op)
            if custom is None or custom.kind != "bundled" or not custom.exists(version):
                yield f"needs a plugin for {op}", None, custom.advice if custom else ""

    def _is_function(self, node: NodeProto) -> bool:
        functions = self._cutter.net.model.functions
        return any((f.domain, f.name) == (node.domain, node.op_type) for f in functions)

    def _breaks(self, node: NodeProto, limit: Limit) -> bool:
        if not limit.opsets[0] <= self._opset <= limit.opsets[1]:
            return False
        if limit.kind == "attribute":
            return any(
                value in limit.values if limit.values else value not in limit.allowed
                for value in _elements(attribute(node, limit.attribute or "", []))
            )
        if limit.kind == "output":
            return any(node.output[limit.output :][:1])
        name = "".join(node.input[limit.input :][:1])
        if limit.dequantized and name in self._dequantized:
            return False
        fact = self._cutter.opt[name] if name else Fact()
        maximum = limit.maximum or 0
        return {
            "input": bool(name),
            "initializer": bool(name) and name not in self._constants,
            "type": fact.type_name.upper() in limit.values,
            "rank": len(fact.shape or ()) > maximum,
            "value": any(value > maximum for value in fact.values),
        }[limit.kind]

    def _interface(self) -> Iterator[Diagnosis]:
        net = self._cutter.net
        for name, value in (net.outputs | net.inputs).items():
            type_name = Fact.of_type(value.type).type_name
            known = self._kb.data_type(type_name)
            if known and not (known.since and in_range(self._version, f">={known.since}")):
                side = "input" if name in net.inputs else "output"
                problem = f"takes no {type_name} {side}, such as {name}"
                yield self._diagnosis(problem, known.since, known.note, [])

    def _diagnosis(
        self, problem: str, cure: str | None, advice: str, found: list[Site]
    ) -> Diagnosis:
        in_model = context_of(self._cutter, found[0]) if found else InModel()
        in_model.kind, in_model.count = "predicted", len(found)
        in_model.nodes = [label(site.node) for site in found]
        title = f"TensorRT {self._version} {problem}"
        later = f"That changes in {cure}." if cure else f"That still holds in {self._kb.newest}."
        upgrade = Fix(
            summary=f"Upgrade to TensorRT {cure} or later",
            versions=f"<{cure}",
            applies=True,
            upgrade=cure,
        )
        return Diagnosis(
            pattern=None,
            title=title,
            cause=f"{title}. {later} {advice}".strip(),
            node=label(found[0].node) if found else None,
            op=found[0].node.op_type if found else None,
            confirmation=Confirmation(
                detail=f"A prediction from the knowledge base: {self._version} itself was not run."
            ),
            fixes=[upgrade] if cure else [],
            in_model=in_model,
        )


def _elements(value: object) -> Iterable[object]:
    values = value if isinstance(value, list) else [value]
    return [v.decode(errors="replace") if isinstance(v, bytes) else v for v in values]
