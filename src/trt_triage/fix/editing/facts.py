"""What is known about a model's values: proved for the whole profile, or else sampled."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, reduce

import onnx
import onnx_ir as ir

from trt_triage.fix.editing.loading import load_model, normalized
from trt_triage.fix.editing.nodes import Array, DoesNotFit, constant, defined_values, known
from trt_triage.fix.editing.ranges import Range, Ranges, exact_integers
from trt_triage.graph.points import spread
from trt_triage.graph.protos import copy_of, reads, subgraphs, walk
from trt_triage.graph.source import Source
from trt_triage.graph.symbolic.call import Tensor
from trt_triage.graph.symbolic.inference import SymbolicShapes
from trt_triage.graph.tracing import TensorInfo, Trace, Tracer
from trt_triage.shapes import Profile


class Facts:
    """Answers by a value's name, so they hold for any edited copy of `source`, a normalized model.

    A question with no answer raises DoesNotFit. `dtype`, `dims` and `rank` hold at any shape,
    and the rest within `profile`.
    """

    def __init__(self, source: Source, profile: Profile, exported_opset: int | None = None) -> None:
        self.source, self.profile = source, profile
        self.opset = next((o.version for o in source.proto.opset_import if not o.domain), 0)
        self.exported_opset = exported_opset or self.opset
        self._converted: dict[int, Facts | None] = {}

    def at_opset(self, opset: int) -> "Facts | None":
        """Those of the model at this opset or a later one. None if it cannot be converted."""
        if self.opset >= opset:
            return self
        if opset not in self._converted:
            self._converted[opset] = None
            with suppress(RuntimeError, onnx.version_converter.ConvertError):
                proto = onnx.version_converter.convert_version(self.source.proto, opset)
                if self.opset < 11 <= opset:
                    _keep_resizing(proto)
                source = normalized(replace(self.source, proto=proto))
                self._converted[opset] = Facts(source, self.profile, self.opset)
        return self._converted[opset]

    def dtype(self, value: ir.Value) -> ir.DataType | None:
        if dtype := value.dtype or self._values.get(value.name, value).dtype:
            return dtype
        # ONNX's inference stops at an operator that it does not define.
        behind = value.name in self._values and self.symbolic[value.name].dtype
        return ir.DataType(behind) if behind else None

    def dims(self, value: ir.Value) -> list[int | None]:
        """The shape, with None for each dimension that is not provably fixed."""
        shape = self._values.get(value.name, value).shape
        if shape is None:
            return [None] * len(known(self.tensor(value).shape))
        return [dim if isinstance(dim, int) and dim >= 0 else None for dim in shape]

    def rank(self, value: ir.Value) -> int:
        return len(self.dims(value))

    def holds_data(self, value: ir.Value) -> bool:
        """Whether the inputs' elements reach the value, and not only their shapes."""
        return value.name in self._data

    def fixed_value(self, value: ir.Value) -> Array | None:
        """The contents of a constant, or of a small tensor that is the same at any shape."""
        if (stored := constant(value)) is not None:
            return stored
        fact = self._at_any_shape[value.name].info()
        return None if fact.data is None else fact.array()

    @cached_property
    def _at_any_shape(self) -> SymbolicShapes:
        return SymbolicShapes(self.source.graph, {})

    @cached_property
    def symbolic(self) -> SymbolicShapes:
        return SymbolicShapes(self.source.graph, self.profile)

    def tensor(self, value: ir.Value) -> Tensor:
        return self.symbolic[value.name]

    def possible_dims(self, value: ir.Value) -> list[Array | None]:
        """For each axis, all the sizes that it has somewhere in the profile, if that is known."""
        return [self.symbolic.seen(size) for size in known(self.tensor(value).shape)]

    def possible_values(self, value: ir.Value) -> list[Array | None]:
        """The same for each element of a small tensor."""
        if (fixed := constant(value)) is not None:
            return list(fixed.reshape(-1, 1))
        return [self.symbolic.seen(element) for element in known(self.tensor(value).values)]

    def same_sizes(self, first: ir.Value, second: ir.Value, axes: slice) -> bool:
        """Whether these axes of the two are proved equal."""
        a, b = self.tensor(first).shape, self.tensor(second).shape
        if a is None or b is None or len(a[axes]) != len(b[axes]):
            return False
        pairs = zip(a[axes], b[axes], strict=True)
        return all(self.symbolic.always(self.symbolic.grid.equal(*pair)) for pair in pairs)

    def range(self, value: ir.Value) -> Range:
        """No element of an integer tensor is outside it, whatever the inputs hold."""
        return self._ranges[known(self._values.get(value.name))]

    def most_elements(self, value: ir.Value) -> float:
        """Infinite if that is not known."""
        return self._ranges.count(known(self._values.get(value.name))).high

    def sum_fits(self, *factors: ir.Value) -> bool:
        """Whether no sum of these integers, or of their products, can overflow.

        Runtimes differ there: an Add wraps around, and a ReduceSum may saturate.
        """
        count = self._ranges.count(known(self._values.get(factors[0].name)))
        total = reduce(Range.times, map(self.range, factors), count)
        return total.within(
            min(int(known(self.dtype(factors[0])).max), exact_integers(ir.DataType.DOUBLE))
        )

    def sampled(self, value: ir.Value) -> list[TensorInfo]:
        """What the value is at some shapes of the profile. This can refute, and never prove."""
        if not self._traces:
            raise DoesNotFit
        return [trace[str(value.name)] for trace in self._traces]

    @cached_property
    def _traces(self) -> list[Trace]:
        tracer = Tracer(self.symbolic.graph)
        traces = map(tracer.at, spread(self.symbolic))
        return [trace for trace in traces if not trace.first_conflict()]

    @cached_property
    def _model(self) -> ir.Model:
        proto = self.source.proto
        with suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
            proto = onnx.shape_inference.infer_shapes(_without_output_sizes(proto), data_prop=True)
        return load_model(replace(self.source, proto=proto))

    @cached_property
    def _values(self) -> dict[str | None, ir.Value]:
        return {value.name: value for value in defined_values(self._model)}

    @cached_property
    def _data(self) -> set[str]:
        found = set(self.source.graph.inputs)
        for node in walk(self.source.graph.nodes):
            found.update(value.name for body in subgraphs(node) for value in body.input)
            if node.op_type not in ("Shape", "Size") and found.intersection(reads(node)):
                found.update(node.output)
        return found

    @cached_property
    def _ranges(self) -> Ranges:
        return Ranges(self._model.graph, self.symbolic)


def _keep_resizing(model: onnx.ModelProto) -> None:
    """Opset 11 changed Resize's defaults, and older converters do not write out the old ones."""
    old = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    for node in (node for node in walk(model.graph.node) if node.op_type == "Resize"):
        missing = old.keys() - {field.name for field in node.attribute}
        node.attribute.extend(
            onnx.helper.make_attribute(name, old[name]) for name in sorted(missing)
        )


def _without_output_sizes(original: onnx.ModelProto) -> onnx.ModelProto:
    """Inference believes the sizes that outputs declare, which may be the export's example's."""
    model = copy_of(original)
    inner = (graph for node in walk(model.graph.node) for graph in subgraphs(node))
    for graph in (model.graph, *inner):
        for value in (*graph.output, *(() if graph is model.graph else graph.input)):
            for dim in value.type.tensor_type.shape.dim:
                dim.Clear()
    return model
