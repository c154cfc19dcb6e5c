"""Builds for a deployment: around the nodes that only the engine at hand would fail on."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

from onnx import TensorProto

from trt_triage.check.blockers import BlockerSearch
from trt_triage.check.deployment import Deployment
from trt_triage.engines import Run
from trt_triage.engines.builds import Build, OutOfTime
from trt_triage.engines.pieces import PieceBuilder
from trt_triage.engines.session import Session
from trt_triage.graph.cutting import Cutter
from trt_triage.graph.index import Graph
from trt_triage.graph.protos import walk
from trt_triage.graph.source import Source, read_source
from trt_triage.shapes import Profile


@dataclass(frozen=True)
class DeployedSession(Session):
    source: Source
    deployment: Deployment

    @cached_property
    def first_build(self) -> Build:
        whole = self.read(self.first_run.result())
        return whole if whole.passed else self._around(self.source, self.job.profile) or whole

    def build(self, path: Path, profile: Profile) -> Build:
        deployment, around = self.deployment, None
        if deployment.predicted or deployment.unused_libraries:
            around = self._around(self.source if path == self.path else read_source(path), profile)
        return around or super().build(path, profile)

    def _around(self, source: Source, profile: Profile) -> Build | None:
        """None if there is nothing to go around."""
        if not any(map(self.deployment.goes_around, walk(source.graph.nodes))):
            return None
        pieces, cutter = PieceBuilder(self, source), Cutter(source.graph, profile)
        try:
            return BlockerSearch(pieces, cutter, self.deployment.goes_around).first_build()
        except OutOfTime:
            return self.read(Run("timeout", "", f"no answer in {self.job.time_limit:g} s"))


def deployed(session: Session, source: Source, version: str | None) -> DeployedSession:
    """`source` is the session's model, and `version` the release to answer for."""
    left_out = session.first_run.result().left_out
    kb, engine = session.catalog.kb, session.engine.info
    deployment = Deployment(
        version, engine, kb, session.command, left_out, _typed_already(source.graph)
    )
    own = {field.name: getattr(session, field.name) for field in fields(Session)}
    return DeployedSession(**own, source=source, deployment=deployment)


def _typed_already(graph: Graph) -> list[str]:
    weights = {tensor.data_type for tensor in graph.constants.values()}
    quantized = any(node.op_type == "DequantizeLinear" for node in graph.nodes)
    done = {
        "--fp16 --best": TensorProto.FLOAT16 in weights,
        "--bf16": TensorProto.BFLOAT16 in weights,
        "--int8 --fp8 --int4 --calib": quantized,
    }
    return [flag for flags, is_done in done.items() if is_done for flag in flags.split()]
