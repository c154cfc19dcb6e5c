"""What a draft is compared with, and at which shapes. The original's outputs are cached."""

from collections.abc import Callable, Collection

from trt_triage.fix.before_plugins import IsPlugin, before_plugins
from trt_triage.fix.compare import Baseline, Comparison
from trt_triage.fix.drafts import Draft
from trt_triage.fix.frozen_batch import Batch
from trt_triage.fix.rewrites import bfloat16_as_float
from trt_triage.graph.points import Point, bounds
from trt_triage.graph.runtime.reference import LARGEST_RUN, ReferenceFailure
from trt_triage.graph.source import Source
from trt_triage.graph.tracing import Tracer
from trt_triage.report import Grade
from trt_triage.shapes import Profile, ShapeRange


class Verifier:
    def __init__(
        self, original: Source, normal: Source, progress: Callable[[str], None], is_plugin: IsPlugin
    ) -> None:
        """`normal` is the original as the first draft has it."""
        self.original = self.standard = original
        """What the next step must equal: the original, until a step has changed the numbers."""
        self.batch: Batch | None = None
        """The only batch that the original takes, once the draft has been freed of it."""
        self._normal, self._progress = normal, progress
        self._is_plugin = is_plugin
        self._made_for: tuple[Source, Profile, Batch | None] | None = None
        self._baseline: Baseline | ReferenceFailure | None = None
        self._compared: tuple[Source, list[Comparison]] | None = None

    @property
    def numbers_changed(self) -> bool:
        return self.standard is not self.original

    def _runnable(self, source: Source) -> Source:
        return bfloat16_as_float.widened(before_plugins(source, self._is_plugin))

    def affordable(self, draft: Draft) -> Profile:
        """The shapes that both the original and the draft have the memory for."""
        return _affordable(draft.source, _affordable(self._normal, draft.profile))

    def baseline(self, draft: Draft, source: Source | None = None) -> Baseline | ReferenceFailure:
        """The outputs of `source`, by default the standard, at shapes that suit the draft."""
        wanted = source, profile, batch = (
            source or self.standard,
            self.affordable(draft),
            self.batch,
        )
        if self._baseline is None or self._made_for != wanted:
            self._progress("running the model on ONNX Runtime")
            self._made_for, self._baseline, self._compared = wanted, None, None
            try:
                # Only a model that was freed of its batch can show which sizes to try.
                self._baseline = Baseline(
                    self._runnable(source), profile, batch, batch and draft.source
                )
            except ReferenceFailure as failure:
                self._baseline = failure
        return self._baseline

    def compare(
        self, baseline: Baseline, draft: Draft, grades: Collection[Grade]
    ) -> list[Comparison]:
        """`baseline` is the one that was asked for last."""
        if not self._compared or self._compared[0] is not draft.source:
            runnable = self._runnable(draft.source)
            self._compared = draft.source, baseline.compare(runnable, Grade.INTERFACE in grades)
        return self._compared[1]

    def glance(
        self, baseline: Baseline, draft: Draft, grades: Collection[Grade]
    ) -> list[Comparison]:
        return baseline.glance(self._runnable(draft.source), Grade.INTERFACE in grades)


def _affordable(source: Source, profile: Profile) -> Profile:
    """The profile, with its larger points pulled in until ONNX Runtime has the memory for them."""
    tracer = Tracer(source.graph)
    low, *others = bounds(profile).values()
    points, trace = [low], tracer.at(low)
    layers = (node for node in source.graph.nodes if node.op_type.startswith("Conv"))
    if any(trace[node.output[0]].size is None for node in layers):
        others = others[:1] * 2  # Data decides their sizes, so no estimate vouches for the maximum.
    for point in others:
        while point != points[-1] and tracer.at(point).peak_bytes() > LARGEST_RUN:
            point = _halved(point, points[-1])
        points.append(point)
    return {name: ShapeRange(*(point[name] for point in points)) for name in profile}


def _halved(point: Point, floor: Point) -> Point:
    """Halve the batch before the other axes, and by halving keep sizes divisible."""
    batch_only = any(shape[:1] != floor[name][:1] for name, shape in point.items())
    return {
        name: tuple(
            size if axis and batch_only else max(size // 2, least)
            for axis, (size, least) in enumerate(zip(shape, floor[name], strict=True))
        )
        for name, shape in point.items()
    }
