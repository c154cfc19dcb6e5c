"""The fewest nodes that still fail a given way."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import count

from trt_triage.engines.builds import Build
from trt_triage.engines.pieces import PieceBuilder
from trt_triage.graph.cutting import Cutter
from trt_triage.graph.index import reach
from trt_triage.graph.locate import locate

Nodes = frozenset[int]


class Isolator:
    """Looks among the nodes of one graph, except those in `without`."""

    def __init__(
        self, pieces: PieceBuilder, cutter: Cutter, target: Build, without: Collection[int] = ()
    ) -> None:
        self._pieces, self._cutter, self._target, self._without = pieces, cutter, target, without
        self._graph = cutter.graph
        self._tried: dict[Nodes, bool] = {frozenset(): False}
        self._built: list[Nodes] = []
        self.best: Nodes | None = None
        """The smallest set that has failed so far, which is kept if time runs out."""

    def isolate(self) -> Nodes | None:
        """Grow outwards from the node to blame until it fails, then drop what is not needed."""
        site = locate(self._graph, self._target.failure) if self._target.failure else None
        start = site.at if site else self._first_to_fail()
        if start is None:
            return None
        if site:
            any(map(self.fails, self._surroundings(start)))
        else:  # Its ancestors are known to fail. Narrowing them takes one slow build, not several.
            all(map(self.fails, reversed(list(self._widening(start, self._graph.parents)))))
        if self.best:
            self._minimize(start)
        return self.best

    def fails(self, nodes: Iterable[int]) -> bool:
        closed = self._cutter.close(nodes, self._without)
        if any(closed <= harmless for harmless in self._built):
            return False  # Builds that succeed are the slow ones.
        if closed not in self._tried:
            build = self._pieces.build(self._cutter.cut(closed), self._target.stage)
            self._tried[closed] = build.fails_like(self._target)
            self._built += [closed] * build.passed
            if self._tried[closed] and (self.best is None or len(closed) < len(self.best)):
                self.best = closed
        return self._tried[closed]

    def _surroundings(self, start: int) -> Iterator[list[int]]:
        """Ever more of what feeds the node; then of what it feeds too; then everything."""
        yield from self._widening(start, self._graph.parents)
        yield from self._widening(start, self._graph.neighbours)
        yield self._up_to(len(self._graph.nodes))

    def _widening(self, start: int, step: Callable[[int], list[int]]) -> Iterator[list[int]]:
        size = 0
        for radius in (2**power // 2 for power in count()):
            nodes = reach([start], step, self._without, radius)
            if len(nodes) == size:
                return
            size = len(nodes)
            yield nodes

    def _first_to_fail(self) -> int | None:
        """Bisect the graph, first at the operators that the message seems to speak of."""
        everything = self._up_to(len(self._graph.nodes))
        for places in (self._suspects(everything), everything):
            index = bisect_left(places, True, key=lambda at: self.fails(self._up_to(at)))
            if index < len(places):
                return places[index]
        return None

    def _suspects(self, places: Sequence[int]) -> list[int]:
        words = re.findall(r"[a-z]+", self._target.message.lower())
        named = self._target.failure and self._target.failure.op
        ops = {self._graph.nodes[at].op_type for at in places}
        hinted = {op for op in ops if len(op) > 3 and any(w.startswith(op.lower()) for w in words)}
        return [at for at in places if self._graph.nodes[at].op_type in ({named} & ops or hinted)]

    def _up_to(self, last: int) -> list[int]:
        return [at for at in range(len(self._graph.nodes))[: last + 1] if at not in self._without]

    def _minimize(self, needed: int) -> None:
        """Delta debugging: try without each half, then each quarter, down to single nodes."""
        assert self.best is not None
        size = len(self.best)
        while True:
            size = max(size // 2, 1)
            before = self.best
            order = sorted(before - {needed})
            for start in range(0, len(order), size):
                rest = self.best.difference(order[start : start + size])
                self.fails(self._joined(needed, self._cutter.close(rest, self._without)))
            if size == 1 and self.best == before:
                return

    def _joined(self, start: int, nodes: Nodes) -> list[int]:
        """Those that feed `start`. What it feeds counts only if the failure needed that before."""
        assert self.best is not None

        def within(among: Nodes, step: Callable[[int], list[int]]) -> list[int]:
            return reach([start], lambda at: among.intersection(step(at)))

        only_ancestors = len(within(self.best, self._graph.parents)) == len(self.best)
        return within(nodes, self._graph.parents) if only_ancestors else list(nodes)
