"""What surrounds a node: its neighbours, the idiom that they form, and its place in the source."""

import re
from collections.abc import Iterator

from onnx import NodeProto

from trt_triage.advise.model.terms import tensor_text
from trt_triage.graph.index import Graph, Site, reach
from trt_triage.graph.protos import is_conditional_squeeze, label
from trt_triage.graph.tracing import TracedGraph
from trt_triage.report import InModel, Neighbour, Origin

MAX_BEFORE, MAX_AFTER = 4, 3

# torch.export records Python's traceback, outermost first; TorchScript its own, innermost first.
_PYTHON_FRAME = re.compile(
    r'File "(?P<file>[^"\n]+)", line (?P<line>\d{1,9}).*(?:\n +(?P<code>.+))?'
)
_SCRIPT_FRAME = re.compile(r"^(?P<file>\S.*\.py)\((?P<line>\d{1,9})\): ", re.MULTILINE)
_INSIDE_TORCH = re.compile(r"(?:^|[/\\])torch[/\\]")


def in_model(traced: TracedGraph, site: Site, culprit: Site | str | None = None) -> InModel:
    """`culprit` is a node, or the name of an input."""
    at_fault = culprit if isinstance(culprit, Site) else None
    blamed = at_fault or site
    return InModel(
        culprit=label(culprit.node) if isinstance(culprit, Site) else culprit,
        origin=origin_of(blamed.node) or origin_of(traced.graph.nodes[site.at]),
        idiom=_idiom(traced.graph, blamed),
        nodes=[label(site.node)],
        neighbourhood=list(_neighbourhood(traced, site, at_fault)),
    )


def origin_of(node: NodeProto) -> Origin | None:
    notes = {entry.key: entry.value for entry in node.metadata_props}
    trace = notes.get("pkg.torch.onnx.stack_trace", node.doc_string)
    frames = [*reversed(list(_PYTHON_FRAME.finditer(trace))), *_SCRIPT_FRAME.finditer(trace)]
    frame = next((f.groupdict() for f in frames if not _INSIDE_TORCH.search(f["file"])), {})
    scopes = re.findall(r"'([^']*)'", notes.get("pkg.torch.onnx.name_scopes", ""))[:-1]
    module = scopes[-1] if scopes else _module_in_name(node.name)
    module = "" if module.startswith("_empty_nn_module_stack") else module  # The exporter's own.
    return Origin.model_validate({"module": module or None, **frame}) if module or frame else None


def _module_in_name(name: str) -> str:
    """/layer1/layer1.0/conv1/Conv is in layer1.0.conv1."""
    path: list[str] = []
    for scope in name.split("/")[1:-1] if name.startswith("/") else name.split("/")[:-1]:
        if path and scope.startswith(f"{path[-1]}."):
            path.pop()
        path.append(scope)
    return ".".join(path)


def _idiom(graph: Graph, site: Site) -> str | None:
    if is_conditional_squeeze(site.node):
        return "squeeze(dim) on a dimension that is not known at export"
    if site.node.op_type != "NonZero":
        return None
    after = [graph.nodes[at].op_type for at in reach([site.at], graph.children, radius=2)]
    if "ScatterND" in after:
        return "assignment through a boolean mask, as in x[mask] = y"
    if "GatherND" in after:
        return "indexing with a boolean mask, as in x[mask]"
    return "torch.where(condition) or torch.nonzero"


def _neighbourhood(traced: TracedGraph, site: Site, culprit: Site | None) -> Iterator[Neighbour]:
    graph = traced.graph
    trace = traced.at[traced.first_conflict(reach([site.at], graph.parents))[0]]

    def data_parents(at: int) -> list[int]:
        """Shape arithmetic would crowd out the nodes that a reader knows."""
        parents = graph.parents(at)
        return [p for p in parents if trace[graph.nodes[p].output[0]].data is None] or parents

    shown = {
        *reach([site.at], data_parents, radius=2)[: MAX_BEFORE + 1],
        *reach([site.at], graph.children, radius=2)[: MAX_AFTER + 1],
        *(_path(graph, culprit.at, site.at) if culprit else ()),
    }
    names = {name: label(graph.nodes[at]) for at in shown for name in graph.nodes[at].output}
    for name in dict.fromkeys(
        n for at in sorted(shown) for n in graph.reads[at] if n in graph.inputs
    ):
        names[name] = name
        yield Neighbour(name=name, op="input", output=tensor_text(trace[name]))
    for at in sorted(shown):
        node = graph.nodes[at]
        to_blame = culprit is not None and at == culprit.at
        yield Neighbour(
            name=label(node),
            op=node.op_type,
            output=tensor_text(trace[node.output[0]]) if node.output else "",
            inputs=list(dict.fromkeys(names[n] for n in graph.reads[at] if n and n in names)),
            role="failing" if at == site.at else "culprit" if to_blame else None,
        )


def _path(graph: Graph, start: int, end: int) -> list[int]:
    """The nodes between the two, if they are few."""
    between = set(reach([start], graph.children, radius=4)) & set(
        reach([end], graph.parents, radius=4)
    )
    return [start, *(between if len(between) <= 2 * MAX_BEFORE else ())]
