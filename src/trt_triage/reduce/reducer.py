"""The search for a reproducer, and the checks that come before it is written."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from onnx import NodeProto

from trt_triage.engines import Engine, EngineInfo
from trt_triage.engines.builds import Build, OutOfTime
from trt_triage.engines.command import BuildCommand
from trt_triage.engines.pieces import PieceBuilder
from trt_triage.engines.session import Session
from trt_triage.graph.axes import Axes
from trt_triage.graph.culprits import Culprit, find_culprit
from trt_triage.graph.cutting import Cutter, Piece
from trt_triage.graph.index import Graph, Site
from trt_triage.graph.inlining import can_hoist, hoisted
from trt_triage.graph.locate import locate
from trt_triage.graph.output import new_files
from trt_triage.graph.protos import walk
from trt_triage.graph.source import read_source
from trt_triage.reduce.blanking import blanked
from trt_triage.reduce.fields import keep_allowed_fields, rename
from trt_triage.reduce.isolation import Isolator
from trt_triage.reduce.shrinking import lighter, tidied, without_arithmetic
from trt_triage.reduce.values import Value, telling_values
from trt_triage.shapes import Profile

LARGEST_KEPT = 64
"""More numbers or bytes than this in one value are written only with --keep-weights."""

Reason = Literal[
    "no-verdict",
    "builds",
    "search-timed-out",
    "not-isolated",
    "blanking-timed-out",
    "needs-weights",
    "recheck-no-verdict",
    "recheck-differs",
]


@dataclass(eq=False)
class NotWritten(Exception):
    reason: Reason
    detail: str = ""
    """Why an engine gave no verdict, or the name of the value that may be weights."""


class Reproducer(NamedTuple):
    path: Path
    size: int
    operators: list[str]
    profile: Profile
    kept: list[Value]
    """Read off the finished model, so that the list cannot differ from the file."""
    renamed: int
    build: Build
    """Its failure in a fresh process."""
    minimal: bool
    site: Site | None
    """In the user's model, the node that its error names, or else its last."""
    culprit: Culprit | None


class ReduceResult(NamedTuple):
    path: Path
    whole: Cutter
    engine: EngineInfo
    skipped_engines: list[str]
    target: Build
    keep_weights: bool
    outcome: Reproducer | NotWritten
    builds: int
    command: BuildCommand


def reduce_model(
    session: Session,
    fresh: Engine,
    output: Path,
    keep_weights: bool = False,
    skips: Callable[[NodeProto], bool] | None = None,
) -> ReduceResult:
    """Write `output` only if `fresh`, an engine that has run nothing yet, fails on it alike.

    `skips` tells the nodes that the session's builds go around.
    """
    source = read_source(session.path)
    whole = Cutter(source.graph, session.job.profile)
    whole.opt.visit_until(session.first_run.done)
    target, engine = session.first_build, session.engine
    pieces = PieceBuilder(session, source, keep_weights)
    outcome: Reproducer | NotWritten
    try:
        outcome = _Reducer(pieces, whole, target, skips).run(fresh, output)
    except NotWritten as error:
        outcome = error
    return ReduceResult(
        source.path,
        whole,
        engine.info,
        engine.skipped,
        target,
        keep_weights,
        outcome,
        pieces.builds,
        session.command,
    )


def _size(piece: Piece) -> int:
    return len(list(walk(piece.model.graph.node)))


class _Reducer:
    def __init__(
        self,
        pieces: PieceBuilder,
        whole: Cutter,
        target: Build,
        skips: Callable[[NodeProto], bool] | None,
    ) -> None:
        self._pieces, self._whole, self._target, self._skips = pieces, whole, target, skips
        self._piece: Piece | None = None
        self._minimal = False

    def run(self, fresh: Engine, output: Path) -> Reproducer:
        if not self._target.failure:
            reason: Reason = "builds" if self._target.conclusive else "no-verdict"
            raise NotWritten(reason, self._target.run.detail)
        with suppress(OutOfTime):
            self._isolate(self._whole)
            self._polish()
            self._minimal = True
        if self._piece is None:
            raise NotWritten("not-isolated" if self._minimal else "search-timed-out")
        self._pieces.restart_clock()  # A search that ran out of time must not leave values in.
        try:
            piece = self._piece if self._pieces.keep_weights else blanked(self._piece, self._fails)
        except OutOfTime:
            raise NotWritten("blanking-timed-out") from None
        return self._publish(piece, fresh, output)

    def _publish(self, piece: Piece, fresh: Engine, output: Path) -> Reproducer:
        model, graph = self._pieces.self_contained(piece.model), self._whole.graph
        keep_allowed_fields(model)
        names = rename(model, {node.op_type for node in walk(graph.model.graph.node)})
        profile = {names.get(name, name): shapes for name, shapes in piece.profile.items()}
        kept = [] if self._pieces.keep_weights else telling_values(model)
        if large := next((value for value in kept if value.count > LARGEST_KEPT), None):
            raise NotWritten("needs-weights", large.name)
        data = model.SerializeToString()
        build = self._recheck(fresh, data, profile, names)
        with new_files(output):
            output.write_bytes(data)
        assert build.failure
        last = graph.producer.get(piece.model.graph.node[-1].output[0])
        site = locate(graph, build.failure) or (None if last is None else graph.site(last))
        culprit = site and find_culprit(self._whole, site, build.failure)
        ops = [node.op_type for node in walk(model.graph.node)]
        return Reproducer(
            output, len(data), ops, profile, kept, len(names), build, self._minimal, site, culprit
        )

    def _isolate(self, cutter: Cutter) -> None:
        skips = self._skips
        without = {s.at for s in cutter.graph.sites() if skips(s.node)} if skips else set()
        isolator = Isolator(self._pieces, cutter, self._target, without)
        try:
            isolator.isolate()
        finally:
            if isolator.best:
                self._keep_if_smaller(cutter.cut(isolator.best))
        if not isolator.best:
            return
        # What fails inside an If or a Loop often fails outside it too.
        piece = cutter.cut(isolator.best)
        inner = piece.cutter()
        if places := [at for at, node in enumerate(inner.graph.nodes) if can_hoist(node)]:
            flat = Cutter(hoisted(inner, places), piece.profile)
            sound = inner.opt.first_conflict() or not flat.opt.first_conflict()
            if sound and self._fails(flat.cut(range(len(flat.graph.nodes)))):
                self._isolate(flat)

    def _keep_if_smaller(self, piece: Piece) -> None:
        pieces = filter(None, (piece, self._piece))
        self._piece = min(pieces, key=_size)

    def _polish(self) -> None:
        if self._piece is None:
            return
        for simplified in (tidied, without_arithmetic):
            piece = simplified(self._piece)
            if _size(piece) < _size(self._piece) and self._fails(piece):
                self._piece = piece
        if not self._pieces.keep_weights:
            for piece in lighter(self._piece, self._fails, self._pieces.source.folder):
                self._piece = piece
        model, profile = self._piece
        # trtexec refuses shape flags unless an input is dynamic, or holds a shape.
        if profile and not Axes(Graph(model), profile).axes and self._fails(Piece(model, {})):
            self._piece = Piece(model, {})

    def _fails(self, piece: Piece) -> bool:
        return self._pieces.build(piece, self._target.stage).fails_like(self._target)

    def _recheck(
        self, fresh: Engine, data: bytes, profile: Profile, names: dict[str, str]
    ) -> Build:
        """`names` has the new name of each that was replaced."""
        session, run = self._pieces.session, self._target.run
        session.progress("rechecking in a fresh process")
        path = session.scratch / "reproducer.onnx"
        path.write_bytes(data)
        build = replace(session, engine=fresh).build_piece(path, profile)
        if not build.conclusive:
            raise NotWritten("recheck-no-verdict", build.run.detail)
        for old in sorted(names, key=len, reverse=True):
            run = replace(run, log=run.log.replace(old, names[old]))
        renamed = [session.read(run)] if names else []
        if not any(map(build.fails_like, [self._target, *renamed])):
            raise NotWritten("recheck-differs")
        return build
