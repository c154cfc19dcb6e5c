"""`reduce`: the smallest model that fails the same way, fit to attach to a public issue."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from trt_triage.engines import Engine
from trt_triage.engines.builds import Build, OutOfTime
from trt_triage.engines.pieces import Rig
from trt_triage.engines.session import Session
from trt_triage.graph.axes import Axes
from trt_triage.graph.context import context_of
from trt_triage.graph.culprits import explain
from trt_triage.graph.cutting import Cutter, Piece
from trt_triage.graph.flatten import can_hoist, hoisted, without_functions
from trt_triage.graph.index import Net
from trt_triage.graph.locate import Site, locate, site_at
from trt_triage.graph.output import new_files
from trt_triage.graph.protos import walk
from trt_triage.graph.source import Source, read_source
from trt_triage.reduce.blanking import blanked, kept_values
from trt_triage.reduce.fields import keep_allowed_fields, rename
from trt_triage.reduce.isolation import Isolator
from trt_triage.reduce.shrinking import lighter, tidied, without_arithmetic
from trt_triage.report import Reduction
from trt_triage.shapes import Profile, profile_flags

LARGEST_KEPT = 64
"""More numbers or bytes than this in one value are written only with --keep-weights."""


class _Withheld(Exception):
    """No file is written. The message says why."""


def reduce_model(
    session: Session, fresh: Engine, output: Path, keep_weights: bool = False
) -> Reduction:
    """Write `output` only if `fresh`, an engine that has run nothing yet, fails on it alike."""
    source = read_source(session.path)
    whole = Cutter(Net(without_functions(source.proto)), session.job.profile)
    whole.opt.visit_until(session.first_run.done)
    target = session.first_build
    result = Reduction(
        source=str(session.path),
        engine=str(session.engine.info),
        original_nodes=len(list(walk(whole.net.model.graph.node))),
        error=target.message or None,
        pattern=target.failure.id if target.failure else None,
        notes=session.engine.skipped,
    )
    if not target.conclusive:
        result.detail = f"The build gave no verdict: {target.run.detail}."
    elif not target.failure:
        result.detail = "The model builds with these shapes, so there is no failure to keep."
    else:
        _Reducer(session, source, target, keep_weights).run(whole, fresh, output, result)
    return result


def _size(piece: Piece) -> int:
    return len(list(walk(piece.model.graph.node)))


class _Reducer:
    def __init__(self, session: Session, source: Source, target: Build, keep: bool) -> None:
        self._session, self._source, self._target = session, source, target
        self._rig = Rig(session, source, keep)
        self._piece: Piece | None = None

    def run(self, whole: Cutter, fresh: Engine, output: Path, result: Reduction) -> None:
        with suppress(OutOfTime):
            self._isolate(whole)
            self._polish()
            result.minimal = True
        try:
            if self._piece is None:
                raise _Withheld(self._why_not(timed_out=not result.minimal))
            self._publish(whole, self._blanked(self._piece), fresh, output, result)
        except _Withheld as reason:
            result.detail, result.minimal = str(reason), False
        result.builds = self._rig.builds

    def _blanked(self, piece: Piece) -> Piece:
        """This has time of its own: a search that ran out must not leave values in."""
        self._rig.restart_clock()
        try:
            return piece if self._rig.keep_weights else blanked(piece, self._fails)
        except OutOfTime:
            raise _Withheld("--time-limit ran out before your values were taken out.") from None

    def _publish(
        self, whole: Cutter, piece: Piece, fresh: Engine, output: Path, result: Reduction
    ) -> None:
        model = self._rig.self_contained(piece.model)
        keep_allowed_fields(model)
        names = rename(model, {node.op_type for node in walk(whole.net.model.graph.node)})
        profile = {names.get(name, name): shapes for name, shapes in piece.profile.items()}
        kept = [] if self._rig.keep_weights else kept_values(model)
        if large := next((value for value in kept if value.count > LARGEST_KEPT), None):
            raise _Withheld(
                f"The failure hangs on the values of {large.name}, which may be weights. "
                "--keep-weights writes the model with them."
            )
        data = model.SerializeToString()
        attempt = self._recheck(fresh, data, profile, names)
        with new_files(output):
            output.write_bytes(data)
        nodes = list(walk(model.graph.node))
        result.output, result.size, result.error = str(output), len(data), attempt.message
        result.nodes, result.operators = len(nodes), [node.op_type for node in nodes]
        result.trtexec_args = profile_flags(profile)
        result.kept, result.kept_constants, result.renamed = kept, len(kept), len(names)
        result.has_weights = self._rig.keep_weights or any(v.reason == "failure" for v in kept)
        if site := self._site(whole.net, piece, attempt):
            explanation = explain(whole, site, attempt.message)
            result.in_model = context_of(whole, site, explanation and explanation.culprit)

    def _isolate(self, cutter: Cutter) -> None:
        isolator = Isolator(self._rig, cutter, self._target)
        try:
            isolator.isolate()
        finally:
            if isolator.best:
                self._keep_if_smaller(cutter.cut(isolator.best))
        if not isolator.best:
            return
        # What fails inside an If or a Loop often fails outside it too.
        piece = cutter.cut(isolator.best)
        inner = Cutter(Net(piece.model), piece.profile)
        if places := [at for at, node in enumerate(inner.net.nodes) if can_hoist(node)]:
            flat = Cutter(Net(hoisted(inner.net, places, inner.opt)), piece.profile)
            sound = inner.opt.first_conflict() or not flat.opt.first_conflict()
            if sound and self._fails(flat.cut(range(len(flat.net.nodes)))):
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
        if not self._rig.keep_weights:
            for piece in lighter(self._piece, self._fails, self._source.folder):
                self._piece = piece
        model, profile = self._piece
        # trtexec refuses shape flags unless an input is dynamic, or holds a shape.
        if profile and not Axes(Net(model), profile).axes and self._fails(Piece(model, {})):
            self._piece = Piece(model, {})

    def _fails(self, piece: Piece) -> bool:
        return self._rig.build(piece, self._target.stage).fails_like(self._target)

    def _recheck(
        self, fresh: Engine, data: bytes, profile: Profile, names: dict[str, str]
    ) -> Build:
        """`names` has the new name of each that was replaced."""
        session, run = self._session, self._target.run
        session.progress("rechecking in a fresh process")
        path = session.scratch / "reproducer.onnx"
        path.write_bytes(data)
        attempt = replace(session, engine=fresh).build(path, profile)
        if not attempt.conclusive:
            raise _Withheld(f"The reduced model's recheck gave no verdict: {attempt.run.detail}.")
        for old in sorted(names, key=len, reverse=True):
            run = replace(run, log=run.log.replace(old, names[old]))
        renamed = [session.read(run)] if names else []
        if not any(map(attempt.fails_like, [self._target, *renamed])):
            raise _Withheld("The reduced model did not fail the same way in a fresh process.")
        return attempt

    def _site(self, net: Net, piece: Piece, attempt: Build) -> Site | None:
        """In the user's model, the node that the reproducer's error names, or else its last."""
        if attempt.failure and (site := locate(net, attempt.failure)):
            return site
        at = net.producer.get(piece.model.graph.node[-1].output[0])
        return None if at is None else site_at(net, at)

    def _why_not(self, timed_out: bool) -> str:
        if timed_out:
            return "No smaller model had failed the same way when --time-limit ran out."
        hint = "" if self._rig.keep_weights else " or on its weights (try --keep-weights)"
        return (
            "No part of the model fails that way by itself. The failure hangs on the shape flags, "
            f"on the file as a whole{hint}; see `trt-triage check`."
        )
