"""What `check` finds."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from onnx import NodeProto

from trt_triage.check.bad_shapes import BadShapes
from trt_triage.check.deployment import Deployment, RtxOnly
from trt_triage.check.half import HalfCheck
from trt_triage.check.prediction import Prediction
from trt_triage.check.profiles.gaps import Gaps
from trt_triage.engines import EngineInfo
from trt_triage.engines.builds import Build
from trt_triage.graph.culprits import Culprit
from trt_triage.graph.index import Site
from trt_triage.graph.protos import label
from trt_triage.graph.source import Source
from trt_triage.graph.tracing import TracedGraph
from trt_triage.match import Finding
from trt_triage.report import Grade
from trt_triage.shapes import Profile


class RecursiveFunction(NamedTuple):
    name: str


class BadFlags(NamedTuple):
    """The model builds without these."""

    names: list[str]


@dataclass
class Group:
    """Blockers that have one origin."""

    parts: "list[Blocker]"


class RuntimeQuantization(Group):
    """ONNX Runtime's integer operators, and the Q/DQ nodes around them."""


class UnfitQuantization(Group):
    """Q/DQ nodes that a quantizer wrote for another runtime."""


class RuntimeFusion(Group):
    """The operators that ONNX Runtime's optimizer writes."""


class OneSource(Group):
    """The operators that one construct is exported as, or that meet one limit."""


@dataclass
class MixedFloats(Group):
    stale_casts: list[Site]
    """Those to float that a converter left in a model which it made half."""


@dataclass
class NewerOpset(Group):
    opset: int
    """The newest at which an export has none of them."""


class Offer(NamedTuple):
    """A rewrite of `fix` whose conditions hold at a blocker."""

    rewrite: str
    summary: str
    grade: Grade
    before: str = ""
    after: str = ""


@dataclass
class Blocker:
    """One reason why the model does not build."""

    traced: TracedGraph
    build: Build | None
    """The build that showed it. None for a prediction."""
    site: Site | None = None
    nodes: list[NodeProto] = field(default_factory=list)
    """All that fail this way."""
    cause: BadShapes | BadFlags | Prediction | RtxOnly | RecursiveFunction | Group | None = None
    """What the model shows to be wrong, in place of what the error's pattern says."""
    culprit: Culprit | None = None
    offer: Offer | None = None

    @property
    def parts(self) -> "list[Blocker]":
        return self.cause.parts if isinstance(self.cause, Group) else [self]

    @property
    def op(self) -> str | None:
        return self.site.node.op_type if self.site else None

    @property
    def failure(self) -> Finding | None:
        """The build's error, at the node that was found for it."""
        failure = self.build.failure if self.build else None
        if failure and self.site and not isinstance(self.cause, BadShapes):
            return replace(failure, node=label(self.site.node), op=self.op)
        return failure


@dataclass
class CheckResult:
    source: Source
    profile: Profile
    deployment: Deployment
    skipped_engines: list[str]
    build: Build
    """That of the model as it is."""
    blockers: list[Blocker] = field(default_factory=list)
    tolerated: list[Blocker] = field(default_factory=list)
    """Faults of the model that fail on the engine, and that the release asked for puts up with."""
    complete: bool = True
    """The rest of the model was seen to build."""
    untried: int = 0
    """Nodes that were never parsed, since a blocker hides the types of their inputs."""
    corrected: bool = False
    """Other shapes were found to work better than those given."""
    bad_shapes: BadShapes | None = None
    """Shapes that are wrong, though no build failed for them."""
    gaps: Gaps | None = None
    runtime_problem: str | None = None
    """Why ONNX Runtime could not try the shapes."""
    half: HalfCheck | None = None

    @property
    def engine(self) -> EngineInfo:
        return self.deployment.engine
