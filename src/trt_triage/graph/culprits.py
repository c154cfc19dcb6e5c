"""From the node that fails back to the node or input at fault."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from onnx import TensorProto, defs

from trt_triage.graph.index import Site, reach
from trt_triage.graph.protos import attribute, declared_dims, is_conditional_squeeze, label, walk
from trt_triage.graph.tracing import Conflict, TracedGraph
from trt_triage.graph.tracing.inference import unified
from trt_triage.match import Finding

_HAS_CHANNELS = ("Conv", "ConvTranspose", "BatchNormalization", "InstanceNormalization")
_DATA_DEPENDENT = ("NonZero", "NonMaxSuppression", "Unique", "Compress")
_RESTRICTED_TYPES = {
    *(TensorProto.DOUBLE, TensorProto.INT16, TensorProto.UINT8),
    *(TensorProto.UINT16, TensorProto.UINT32, TensorProto.UINT64),
}
_NEAR = 6


@dataclass
class Culprit:
    source: Site | str | None
    """The node, or the name of the input, at fault. None if the failing node itself is."""

    @property
    def name(self) -> str | None:
        return label(self.source.node) if isinstance(self.source, Site) else self.source


@dataclass
class ShapeConflict(Culprit):
    conflict: Conflict


class DynamicChannels(Culprit):
    """A dynamic input, or a Reshape with -1, hides the count of channels."""


@dataclass
class ConditionalSqueeze(Culprit):
    axis: int | None
    """None unless the profile shows which way the If goes."""
    always: bool


@dataclass
class BareSqueeze(Culprit):
    ones: list[int]
    """The axes that are 1 throughout the profile."""


@dataclass
class RestrictedType(Culprit):
    type_name: str
    constant: str
    """The tensor that brings the type in, if no node or input does."""
    late_cast: Site | None


class MixedTypes(Culprit):
    """Operands that must share a type do not."""


@dataclass
class ComputedOperand(Culprit):
    index: int
    basis: Literal["constants", "shapes", "data"]


class DataDependentSize(Culprit):
    """A node such as NonZero makes the sizes unknown."""


def find_culprit(traced: TracedGraph, site: Site, failure: Finding) -> Culprit | None:
    """What the model shows about the failure of this node, if anything."""
    return next(filter(None, (rule(traced, site, failure) for rule in _RULES)), None)


def _conditional_squeeze(traced: TracedGraph, site: Site, failure: Finding) -> Culprit | None:
    node = traced.graph.nodes[site.at]
    if not is_conditional_squeeze(node):
        return None
    conditions = {bool(v) for trace in traced.traces for v in trace[node.input[0]].values}
    squeeze = next(inner for inner in walk([node]) if inner.op_type == "Squeeze")
    _ = traced.opt[node.output[0]]  # Visits the branches, where the axes are.
    axes = attribute(squeeze, "axes") or traced.opt[squeeze.input[-1]].values
    return ConditionalSqueeze(
        None, axes[0] if conditions and len(axes) == 1 else None, all(conditions)
    )


def _bare_squeeze(traced: TracedGraph, site: Site, failure: Finding) -> Culprit | None:
    node = site.node
    if node.op_type != "Squeeze" or any(node.input[1:]) or attribute(node, "axes"):
        return None
    shapes = {dims for trace in traced.traces if (dims := trace[node.input[0]].dims)}
    if len(shapes) < 2 or not failure.may_be_about("unknown-sizes"):
        return None
    columns = enumerate(zip(*shapes, strict=False))
    return BareSqueeze(None, [axis for axis, sizes in columns if set(sizes) == {1}])


def _shape_conflict(traced: TracedGraph, site: Site, failure: Finding) -> Culprit | None:
    conflict = traced.opt.first_conflict(reach([site.at], traced.graph.parents))
    if conflict is None or not failure.may_be_about("sizes"):
        return None
    return ShapeConflict(None if conflict.node is site.node else conflict.site, conflict)


def _dynamic_channels(traced: TracedGraph, site: Site, failure: Finding) -> Culprit | None:
    if site.node.op_type not in _HAS_CHANNELS or "channels" not in failure.about:
        return None
    graph, name = traced.graph, site.node.input[0]
    for _ in range(_NEAR):
        if name in graph.inputs and isinstance([*declared_dims(graph.inputs[name]), 0, 0][1], str):
            return DynamicChannels(name)
        if name not in graph.producer:
            return None
        source = graph.site(graph.producer[name])
        op, inputs = source.node.op_type, source.node.input
        if op == "Reshape" and traced.opt[inputs[-1]].values[1:2] == [-1]:
            return DynamicChannels(source)
        if op in ("Conv", "ConvTranspose") or not inputs:
            return None
        name = inputs[0]
    return None


def _restricted_type(traced: TracedGraph, site: Site, failure: Finding) -> Culprit | None:
    graph, trace = traced.graph, traced.opt
    name = next((n for n in site.node.input[:2] if trace[n].dtype in _RESTRICTED_TYPES), None)
    if name is None or "types" not in failure.about or "uantize" in site.node.op_type:
        return None
    info, source = trace[name], None
    while name in graph.producer:
        source = graph.site(graph.producer[name])
        name = next((n for n in graph.reads[source.at] if trace[n].dtype == info.dtype), "")
    later = map(graph.site, reach([site.at], graph.children, radius=_NEAR)[1:])
    cast = next((other for other in later if other.node.op_type == "Cast"), None)
    origin = name if name in graph.inputs else None if name else source
    return RestrictedType(origin, info.type_name, name, cast)


def _mixed_types(traced: TracedGraph, site: Site, failure: Finding) -> Culprit | None:
    inputs = [traced.opt[name] for name in site.node.input]
    opset = traced.graph.opsets.get(site.node.domain, 1)
    with suppress(defs.SchemaError):
        if "types" in failure.about and unified(site.node, inputs, opset) != inputs:
            return MixedTypes(None)
    return None


def _computed_operand(traced: TracedGraph, site: Site, failure: Finding) -> Culprit | None:
    graph, inputs = traced.graph, list(site.node.input)
    name = next((n for n in inputs[1:] if n in graph.producer or n in graph.inputs), None)
    if name is None or "constants" not in failure.about:
        return None
    source = name if name in graph.inputs else graph.site(graph.producer[name])
    if graph.is_constant(name):
        return ComputedOperand(source, inputs.index(name), "constants")
    from_data = traced.opt[name].data is None
    return ComputedOperand(source, inputs.index(name), "data" if from_data else "shapes")


def _data_dependent_size(traced: TracedGraph, site: Site, failure: Finding) -> Culprit | None:
    graph = traced.graph
    if "unknown-sizes" not in failure.about:
        return None

    def unsure_parents(at: int) -> list[int]:
        names = (n for n in graph.reads[at] if n in graph.producer and traced.depends_on_data(n))
        return [graph.producer[name] for name in names]

    before = map(graph.site, reach([site.at], unsure_parents)[1:])
    source = next((other for other in before if other.node.op_type in _DATA_DEPENDENT), None)
    return source and DataDependentSize(source)


_RULES: tuple[Callable[[TracedGraph, Site, Finding], Culprit | None], ...] = (
    _conditional_squeeze,
    _bare_squeeze,
    _shape_conflict,
    _dynamic_channels,
    _restricted_type,
    _mixed_types,
    _computed_operand,
    _data_dependent_size,
)
