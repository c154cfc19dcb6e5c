"""The node that a failure names. Logs name layers and tensors, which only resemble nodes."""

import re

from trt_triage.graph.index import Graph, Site
from trt_triage.graph.protos import walk
from trt_triage.match import Finding

_INLINED = re.compile(r"(?:__\d+)+$")
"""What inlining adds to the names in a function."""


def locate(graph: Graph, finding: Finding) -> Site | None:
    text = " ".join(evidence.text for evidence in finding.evidence)
    by_name: dict[str, Site] = {}
    for site in graph.sites():
        # The parser calls a node with no name after its output.
        names = (site.node.name or f"node_of_{''.join(site.node.output[:1])}", *site.node.output)
        for name in filter(None, names):
            by_name.setdefault(name, site)
            by_name.setdefault(_INLINED.sub("", name), site)
    report = finding.report
    for name in (finding.node, *(report.outputs if report else ()), report and report.name):
        if name and name in by_name:
            return inner_site(by_name[name], finding.op)
    mentions = [
        (found.start(), -len(name), name)
        for name in by_name
        if name in text and _distinctive(name)
        if (found := re.search(rf"(?<![\w/.]){re.escape(name)}(?![A-Za-z0-9/])", text))
    ]
    if mentions:
        return by_name[min(mentions)[2]]
    nodes = graph.model.graph.node
    if report and report.index is not None and 0 <= report.index < len(nodes):
        numbered = nodes[report.index]
        outer = by_name.get("".join(numbered.output[:1]))
        if outer and any(node.op_type == report.op for node in walk([numbered])):
            return inner_site(outer, report.op)
    return None


def inner_site(site: Site, op: str | None) -> Site:
    """The node of this operator inside an If or a Loop that stands for it."""
    return next((Site(site.at, node) for node in walk([site.node]) if node.op_type == op), site)


def _distinctive(name: str) -> bool:
    """A plain word or number could be part of the message itself."""
    return not name.isalpha() and not name.isdigit() and len(name) > 2
