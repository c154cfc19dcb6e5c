"""A model from which failing nodes are being taken out, and the trials that can be made on it."""

from collections.abc import Callable, Iterator

from onnx import NodeProto

from trt_triage.engines import Run
from trt_triage.engines.builds import Build
from trt_triage.engines.pieces import PieceBuilder
from trt_triage.graph.cutting import Cutter, Piece
from trt_triage.graph.index import Graph, Site, reach
from trt_triage.graph.inlining import can_hoist, hoisted
from trt_triage.graph.protos import is_conditional_squeeze, signature, walk
from trt_triage.graph.weights import weight_bytes
from trt_triage.shapes import Profile

_RADII = (0, 1, 2, 4, 8)
_REAL_WEIGHT_BYTES = 1 << 28


class PrunedGraph:
    """The outputs of a removed node become inputs, so that what follows it can still be built."""

    def __init__(self, pieces: PieceBuilder, cutter: Cutter) -> None:
        self.pieces, self.cutter = pieces, cutter
        self.removed: set[int] = set()
        self.parsed = self.built = frozenset[int]()
        """The nodes that the last `build_rest` parsed, and those that it built."""

    @property
    def graph(self) -> Graph:
        return self.cutter.graph

    def rest(self) -> frozenset[int]:
        return self.cutter.close(set(range(len(self.graph.nodes))) - self.removed, self.removed)

    def remove_all(self, unwanted: Callable[[NodeProto], bool]) -> None:
        def first(graph: Graph) -> Site | None:
            left = (site for site in graph.sites() if site.at not in self.removed)
            return next((site for site in left if unwanted(site.node)), None)

        self.removed.update(at for at, node in enumerate(self.graph.nodes) if unwanted(node))
        while site := self.find_hoisting(first):
            self.removed.add(site.at)

    def build_rest(self, strangers: Profile | None = None) -> Build:
        """`strangers` are shapes for inputs that the model lacks, which the build is to refuse."""
        cutter, graph, rest = self.cutter, self.graph, self.rest()
        self.parsed, self.built = rest, frozenset()
        if not rest:
            return self.pieces.session.read(Run("ok", ""))
        parsed = self.pieces.build(cutter.cut(rest), "parse")
        if not parsed.passed:
            return parsed
        # The builder would judge sizes that were made up, and not the model.
        unsure = {
            at
            for at in reach(self.removed, graph.children)
            for name in filter(None, (*graph.reads[at], *graph.nodes[at].output))
            if cutter.depends_on_data(name)
        }
        sure = cutter.close(rest - unsure, self.removed | unsure)
        self.built, (model, profile) = sure, cutter.cut(sure)
        return self.pieces.build(Piece(model, profile | (strangers or {}))) if sure else parsed

    def find_hoisting(self, find: Callable[[Graph], Site | None]) -> Site | None:
        """Find a node, hoisting the subgraphs around it so that it can be tried singly."""
        while (site := find(self.graph)) and site.node is not (outer := self.graph.nodes[site.at]):
            if is_conditional_squeeze(outer):  # The If is what the user wrote, and what has to go.
                return Site(site.at, outer)
            if not can_hoist(outer) or site.at in self.removed:
                break
            self._hoist_all(site.node.op_type)
        return site

    def _hoist_all(self, op: str) -> None:
        graph = self.graph
        places = [
            at
            for at, node in enumerate(graph.nodes)
            if can_hoist(node) and at not in self.removed
            if any(inner.op_type == op and inner is not node for inner in walk([node]))
        ]
        flat = hoisted(self.cutter, places)
        self.removed = {flat.producer[graph.nodes[at].output[0]] for at in self.removed}
        self.cutter = Cutter(flat, self.cutter.profile)

    def radius_of(self, at: int, build: Build) -> int | None:
        """How far back the nodes lie that this one needs in order to fail so."""
        return next((radius for radius in _RADII if self.fails(at, radius, build)), None)

    def fails(self, at: int, radius: int, build: Build, real: bool = False) -> bool:
        """Whether a node fails with what feeds it, and no other node of its operator."""
        graph = self.graph
        op = graph.nodes[at].op_type
        near = reach([at], graph.parents, self.removed, radius)
        nodes = [other for other in near if other == at or graph.nodes[other].op_type != op]
        closed = self.cutter.close(nodes, self.removed)
        if at not in closed:
            return False
        piece = self.cutter.cut(closed)
        real = real and weight_bytes(piece.model) <= _REAL_WEIGHT_BYTES
        trial = self.pieces.build(piece, build.stage, real)
        return trial.fails_like(build) and not self.blames_a_cut(trial)

    def blames_a_cut(self, build: Build) -> bool:
        name = _edge(build)
        return name in self.graph.producer and name not in self.graph.outputs

    def mentions_removed(self, message: str) -> bool:
        words = {word.strip("\"'`(),.:") for word in message.split()}
        return any(words.intersection(self.graph.nodes[at].output) for at in self.removed)

    def like(self, first: int, radius: int, build: Build) -> Iterator[int]:
        """The other nodes of its operator that fail alike. Equal nodes are tried only once."""
        op = self.graph.nodes[first].op_type
        verdicts = {self._kind(first, radius): True}
        for at, node in enumerate(self.graph.nodes):
            if node.op_type == op and at != first and at not in self.removed:
                kind = self._kind(at, radius)
                if kind not in verdicts:
                    verdicts[kind] = self.fails(at, radius, build)
                if verdicts[kind]:
                    yield at

    def _kind(self, at: int, radius: int) -> tuple[object, ...]:
        graph = self.graph
        operands = [
            (name in graph.constants, self.cutter.opt[name]) for name in graph.nodes[at].input
        ]
        before = reach([at], graph.parents, radius=min(radius, 1))
        return (signature(graph.nodes[at]), *operands, *(graph.nodes[p].op_type for p in before))

    def is_made_by_cutting(self, at: int, build: Build) -> bool:
        """Whether the complaint is of an input or output that cutting has made or changed."""
        graph = self.graph
        gone = self.removed.intersection(reach([at], graph.parents))
        if self.blames_a_cut(build) or (gone and _edge(build)):
            return True
        wants_constant = build.failure is not None and "constants" in build.failure.about
        return wants_constant and any(graph.is_constant(graph.nodes[n].output[0]) for n in gone)


def _edge(build: Build) -> str | None:
    """The input or output of the network that the error is about."""
    if build.failure is None or "interface" not in build.failure.about:
        return None
    captures = build.failure.captures
    return str(captures.get("input", captures.get("output", ""))) or None
