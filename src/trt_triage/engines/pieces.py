"""Builds the pieces of one model on an engine, with stand-ins for its weights."""

import time
from pathlib import Path

from onnx import ModelProto
from onnx.external_data_helper import uses_external_data

from trt_triage.engines.builds import Build, OutOfTime
from trt_triage.engines.session import Session
from trt_triage.errors import InputError
from trt_triage.graph import weights
from trt_triage.graph.cutting import Piece
from trt_triage.graph.protos import copy_of, tensors
from trt_triage.graph.source import Source, inline
from trt_triage.graph.wire import INLINE_BYTES
from trt_triage.stages import Stage

_ONE_FILE_BYTES = 2_000_000_000
_NEEDLESS_SHAPES = "trtexec-shapes-for-static-model"


class PieceBuilder:
    def __init__(self, session: Session, source: Source, keep_weights: bool = False) -> None:
        self.session, self.source, self.keep_weights = session, source, keep_weights
        self.builds = 0
        self.restart_clock()

    def restart_clock(self) -> None:
        self._deadline = time.monotonic() + self.session.job.time_limit

    def build(self, piece: Piece, stage: Stage = "build", real: bool = False) -> Build:
        """`real` asks for the true weights, which are then copied: keep such pieces small."""
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise OutOfTime
        self.builds += 1
        session = self.session
        session.progress(f"trial {self.builds}: building {len(piece.model.graph.node)} nodes")
        path = session.scratch / "piece.onnx"
        path.write_bytes(self._filled(piece.model, session.scratch, real).SerializeToString())
        build = session.build_piece(path, piece.profile, stage, left)
        if build.run.status == "timeout":
            raise OutOfTime
        if piece.profile and build.failure and build.failure.id == _NEEDLESS_SHAPES:
            return self.build(Piece(piece.model, {}), stage, real)  # The cut left nothing dynamic.
        return build

    def self_contained(self, model: ModelProto) -> ModelProto:
        """The model as `build` gives it to the engine, but in one file."""
        return self._filled(model, None)

    def _filled(self, original: ModelProto, scratch: Path | None, real: bool = False) -> ModelProto:
        real = real or self.keep_weights
        if (real or not scratch) and weights.weight_bytes(original) > _ONE_FILE_BYTES:
            raise InputError(
                "the failing part has over 2 GB of weights, which one file cannot hold"
            )
        model = copy_of(original)
        if not real:
            weights.fill_lists(model)
        for place, tensor in enumerate(tensors(model)):
            if real:
                if uses_external_data(tensor):
                    inline(tensor, self.source.folder)
            elif weights.is_weight(tensor):
                filler = weights.filler_for(tensor, self.source.folder)
                if scratch and weights.byte_size(tensor) > INLINE_BYTES:
                    weights.fill_from_file(tensor, place, filler, scratch)
                else:
                    weights.fill(tensor, filler)
        return model
