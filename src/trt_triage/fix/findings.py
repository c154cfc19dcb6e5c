"""What `fix` did and found."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from onnx import NodeProto

from trt_triage.check.bad_shapes import BadShapes
from trt_triage.check.deployment import Deployment
from trt_triage.check.findings import CheckResult
from trt_triage.check.profiles.gaps import Gaps
from trt_triage.fix.compare import Comparison
from trt_triage.fix.drafts import Draft
from trt_triage.fix.editing.rewrite import Edited
from trt_triage.fix.obstacles import Candidate
from trt_triage.graph.runtime.reference import ReferenceFailure
from trt_triage.graph.source import Source
from trt_triage.graph.symbolic.batching import Dependency
from trt_triage.report import Grade, RepairOutcome
from trt_triage.shapes import Profile


class Step(NamedTuple):
    """A rewrite that was applied, with the obstacle that it cleared."""

    candidate: Candidate
    grade: Grade
    allowed: bool
    assumptions: list[str]
    nodes: list[str]
    first: NodeProto | None
    """The first of them, as it was."""
    profile: Profile
    """What its conditions were proved for."""


class Oversized(NamedTuple):
    tensor_bytes: int


Rejection = Comparison | Dependency | Edited | Oversized | Exception
"""The outputs changed, the samples mix, the edit needs consent, it is too large, or it crashed."""


@dataclass
class FixResult:
    source: Source
    deployment: Deployment
    skipped_engines: list[str]
    draft: Draft
    steps: list[Step]
    rejected: dict[str, Rejection]
    frozen_batch: int | None
    """The only batch size that the original takes, if the draft was freed of it."""
    mended: bool
    """The original is not valid ONNX, so the first step's result stood in for it."""
    widened: bool
    """The original goes wrong in FP16, so its float32 form stood in for it."""
    compared_at: Profile
    sizes_guessed: bool
    out_of_time: bool
    outcome: RepairOutcome = "not-fixed"
    output: Path | None = None
    bad_shapes: BadShapes | None = None
    remaining: CheckResult | None = None
    runtime: str | ReferenceFailure | None = None
    """What the two models were compared on, or why the original does not run."""
    comparisons: list[Comparison] = field(default_factory=list)
    behind_plugins: set[str] = field(default_factory=set)
    """The nodes that ONNX Runtime could not reach, and so were not compared."""
    shows_nothing: bool = False
    """The outputs were empty or NaN."""
    ran: list[str] = field(default_factory=list)
    """With new shapes and no rewrite, the points at which ONNX Runtime ran the model."""
    gaps: Gaps | None = None
