"""What surrounds a node: its neighbours, the idiom that they form, and its place in the source."""

import re
from collections.abc import Iterator

from onnx import NodeProto

from trt_triage.graph.cutting import Cutter
from trt_triage.graph.index import Net, reach
from trt_triage.graph.locate import Site
from trt_triage.graph.protos import label, subgraphs, walk
from trt_triage.report import InModel, Neighbour, Origin

MAX_BEFORE, MAX_AFTER = 4, 3

# torch.export records Python's traceback, outermost first; TorchScript its own, innermost first.
_PYTHON_FRAME = re.compile(
    r'File "(?P<file>[^"\n]+)", line (?P<line>\d{1,9}).*(?:\n +(?P<code>.+))?'
)
_SCRIPT_FRAME = re.compile(r"^(?P<file>\S.*\.py)\((?P<line>\d{1,9})\): ", re.MULTILINE)
_INSIDE_TORCH = re.compile(r"[/\\]torch[/\\]")


def context_of(cutter: Cutter, site: Site, culprit: Site | None = None) -> InModel:
    blamed = culprit or site
    return InModel(
        culprit=culprit and label(culprit.node),
        origin=origin_of(blamed.node) or origin_of(cutter.net.nodes[site.at]),
        idiom=idiom_of(cutter.net, blamed),
        nodes=[label(site.node)],
        neighbourhood=list(_neighbourhood(cutter, site, culprit)),
    )


def origin_of(node: NodeProto) -> Origin | None:
    notes = {entry.key: entry.value for entry in node.metadata_props}
    trace = notes.get("pkg.torch.onnx.stack_trace", node.doc_string)
    frames = [*reversed(list(_PYTHON_FRAME.finditer(trace))), *_SCRIPT_FRAME.finditer(trace)]
    frame = next((f.groupdict() for f in frames if not _INSIDE_TORCH.search(f["file"])), {})
    scopes = re.findall(r"'([^']*)'", notes.get("pkg.torch.onnx.name_scopes", ""))[:-1]
    module = scopes[-1] if scopes else _module_in_name(node.name)
    return Origin.model_validate({"module": module or None, **frame}) if module or frame else None


def _module_in_name(name: str) -> str:
    """/layer1/layer1.0/conv1/Conv is in layer1.0.conv1."""
    path: list[str] = []
    for scope in name.split("/")[1:-1] if name.startswith("/") else name.split("/")[:-1]:
        if path and scope.startswith(f"{path[-1]}."):
            path.pop()
        path.append(scope)
    return ".".join(path)


def is_squeeze(node: NodeProto) -> bool:
    """The If that PyTorch exports to squeeze an axis only when its size is 1."""
    inside = {inner.op_type for graph in subgraphs(node) for inner in walk(graph.node)}
    return node.op_type == "If" and inside - {"Constant"} == {"Squeeze", "Identity"}


def idiom_of(net: Net, site: Site) -> str | None:
    if is_squeeze(site.node):
        return "squeeze(dim) on a dimension that is not known at export"
    if site.node.op_type != "NonZero":
        return None
    after = [net.nodes[at].op_type for at in reach([site.at], net.children, radius=2)]
    if "ScatterND" in after:
        return "assignment through a boolean mask, as in x[mask] = y"
    if "GatherND" in after:
        return "indexing with a boolean mask, as in x[mask]"
    return "torch.where(condition) or torch.nonzero"


def _neighbourhood(cutter: Cutter, site: Site, culprit: Site | None) -> Iterator[Neighbour]:
    net, (low, opt, high) = cutter.net, cutter.traces
    upstream = reach([site.at], net.parents)
    trace = next((trace for trace in (opt, low, high) if trace.first_conflict(upstream)), opt)

    def data_parents(at: int) -> list[int]:
        """Shape arithmetic would crowd out the nodes that a reader knows."""
        parents = net.parents(at)
        return [p for p in parents if trace[net.nodes[p].output[0]].data is None] or parents

    shown = {
        *reach([site.at], data_parents, radius=2)[: MAX_BEFORE + 1],
        *reach([site.at], net.children, radius=2)[: MAX_AFTER + 1],
        *(_path(net, culprit.at, site.at) if culprit else ()),
    }
    names = {name: label(net.nodes[at]) for at in shown for name in net.nodes[at].output}
    for name in dict.fromkeys(n for at in sorted(shown) for n in net.reads[at] if n in net.inputs):
        names[name] = name
        yield Neighbour(name=name, op="input", output=str(trace[name]))
    for at in sorted(shown):
        node = net.nodes[at]
        to_blame = culprit is not None and at == culprit.at
        yield Neighbour(
            name=label(node),
            op=node.op_type,
            output=str(trace[node.output[0]]) if node.output else "",
            inputs=list(dict.fromkeys(names[n] for n in net.reads[at] if n and n in names)),
            role="failing" if at == site.at else "culprit" if to_blame else None,
        )


def _path(net: Net, start: int, end: int) -> list[int]:
    """The nodes between the two, if they are few."""
    between = set(reach([start], net.children, radius=4)) & set(reach([end], net.parents, radius=4))
    return [start, *(between if len(between) <= 2 * MAX_BEFORE else ())]
