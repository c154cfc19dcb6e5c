"""One build of a model, and the failure that its log shows."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from trt_triage.catalog import Catalog
from trt_triage.engines.base import Run
from trt_triage.match import Analysis, Finding, examine
from trt_triage.report import Evidence
from trt_triage.stages import Stage

if TYPE_CHECKING:
    from onnx import NodeProto


class OutOfTime(Exception):
    """A search has used its time, and has to answer with what it has."""


class Part(NamedTuple):
    """How many of a model's nodes a build had, when it went around some."""

    skipped: "list[NodeProto]"
    built: int
    parsed: int
    total: int


@dataclass(frozen=True)
class Build:
    run: Run
    catalog: Catalog
    part: Part | None = None

    @cached_property
    def analysis(self) -> Analysis:
        return examine(self.run.log, self.catalog)

    @property
    def conclusive(self) -> bool:
        return self.run.status not in ("timeout", "unsupported")

    @property
    def passed(self) -> bool:
        return self.conclusive and self.failure is None

    @property
    def stage(self) -> Stage:
        """How far a job has to go to meet this failure."""
        return "parse" if self.run.status == "failed" and self.analysis.reports else "build"

    @cached_property
    def failure(self) -> Finding | None:
        """The root error. A bad minimum or maximum counts, though TensorRT only warns of it."""
        run = self.run
        if run.status == "ok":
            return next((f for f in self.analysis.everything if "profile" in f.about), None)
        if not self.conclusive:
            return None
        if run.status == "failed" and self.analysis.findings:
            return self._at_inner_node(self.analysis.findings[0])
        silent = "TensorRT failed without giving a reason"
        text = f"TensorRT crashed: {run.detail}" if run.status == "crashed" else silent
        return Finding(None, None, 0, [Evidence(line=run.log.count("\n") + 1, text=text)])

    @property
    def message(self) -> str:
        return self.failure.message if self.failure else ""

    @property
    def blames_profile(self) -> bool:
        """Whether it failed at one point of the profile, rather than on the model as such."""
        return self.failure is not None and "profile" in self.failure.about

    def fails_like(self, other: "Build") -> bool:
        mine, theirs = self.failure, other.failure
        return bool(mine and theirs and mine.same_failure(theirs, in_words=True))

    def _at_inner_node(self, finding: Finding) -> Finding:
        """In a subgraph or a function, only the parser's error object names the node itself."""
        inner = next((r for r in self.analysis.reports if r.one_line and r.op), None)
        by_report = finding.report is not None and finding.op == finding.report.op
        if inner and by_report and (finding.op != inner.op or not finding.node):
            finding.node, finding.op = inner.name, inner.op
        return finding
