"""What is known about a model's values: by inference, and by watching it run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import onnx
import onnx_ir as ir

from trt_triage.model.editing.dependence import Dependence
from trt_triage.model.editing.nodes import Array, constant, defined_values, known, require
from trt_triage.model.editing.snapshots import remove_unused, snapshot
from trt_triage.model.loading import load_model
from trt_triage.model.reference import Reference, ReferenceFailure
from trt_triage.model.source import Source
from trt_triage.shapes import Shape

_SHAPE_OF = "shape of "


class Facts:
    """Answers by a value's name, so they hold for any edited copy of `source`, a normalized model.

    A question with no answer raises DoesNotFit. The model runs only if a rewrite asks for
    something seen, and then once at each of `points`, the input shapes to watch it at.
    """

    def __init__(self, source: Source, points: Sequence[Mapping[str, Shape]]) -> None:
        self.source = source
        self._points = points
        self.opset = next((o.version for o in source.proto.opset_import if not o.domain), 0)
        self._watched: dict[ir.Graph, dict[str, list[Array]]] = {}

    def dtype(self, value: ir.Value) -> ir.DataType | None:
        return value.dtype or self._values.get(value.name, value).dtype

    def dims(self, value: ir.Value) -> list[int | None]:
        """The shape, with None for each dimension that is not provably fixed."""
        shape = self._values.get(value.name, value).shape
        if shape is None:
            return [None] * len(self.seen_shapes(value)[0])
        return [dim if isinstance(dim, int) and dim >= 0 else None for dim in shape]

    def rank(self, value: ir.Value) -> int:
        return len(self.dims(value))

    def follows_shapes(self, value: ir.Value) -> bool:
        """Whether the value is settled once the shapes of the inputs are."""
        return value.name in self._values and value.name not in self._dependence.contents

    def seen_shapes(self, value: ir.Value) -> list[Shape]:
        return [tuple(map(int, shape)) for shape in self._seen(value, _SHAPE_OF)]

    def seen_values(self, value: ir.Value) -> list[Array]:
        """The contents of a scalar or vector that follows the shapes of the inputs."""
        if (fixed := constant(value)) is not None:
            return [fixed]
        require(self.follows_shapes(value))
        return self._seen(value, "")

    def steady_value(self, value: ir.Value) -> Array:
        """The contents, provided that they were the same in every run."""
        first, *others = self.seen_values(value)
        require(all(np.array_equal(first, other) for other in others))
        return first

    def steady_dims(self, value: ir.Value) -> list[int | None]:
        """The shape, with None for each dimension that changed between runs."""
        require(value.name not in self._dependence.shapes)
        shapes = self.seen_shapes(value)
        require(len(set(map(len, shapes))) == 1)
        return [dims[0] if len(set(dims)) == 1 else None for dims in zip(*shapes, strict=True)]

    @cached_property
    def _model(self) -> ir.Model:
        proto = self.source.proto
        with suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
            proto = onnx.shape_inference.infer_shapes(proto, data_prop=True)
        return load_model(replace(self.source, proto=proto))

    @cached_property
    def _values(self) -> dict[str | None, ir.Value]:
        return {value.name: value for value in defined_values(self._model)}

    @cached_property
    def _dependence(self) -> Dependence:
        return Dependence(self._model.graph)

    def _seen(self, value: ir.Value, prefix: str) -> list[Array]:
        graph = known(known(self._values.get(value.name)).graph)
        assert isinstance(graph, ir.Graph)
        if graph not in self._watched:
            self._watched[graph] = self._watch(graph)
        return known(self._watched[graph].get(f"{prefix}{value.name}"))

    def _watch(self, graph: ir.Graph) -> dict[str, list[Array]]:
        seen = defaultdict(list)
        with suppress(ReferenceFailure):
            reference = Reference(snapshot(self._probe(graph), self.source))
            for point in self._points:
                with suppress(ReferenceFailure):  # A branch may not be meant for these shapes.
                    for name, array in reference.run_at(point).items():
                        seen[name].append(array)
        return dict(seen)

    def _probe(self, graph: ir.Graph) -> ir.Model:
        """A model whose outputs are the shapes and the small settled values of one graph."""
        model = self._model.clone()
        copies = {value.name: value for value in defined_values(model)}
        watched = [*graph.inputs, *(value for node in graph for value in node.outputs)]
        watched = [copies[v.name] for v in watched if isinstance(v.type, ir.TensorType)]
        model.graph.outputs.clear()
        if graph is not self._model.graph:
            _hoist(model, watched[0].graph)
        for value in watched:
            shape = ir.node("Shape", [value], outputs=[ir.val(f"{_SHAPE_OF}{value.name}")])
            model.graph.append(shape)
            model.graph.outputs.extend(shape.outputs)
            if self.follows_shapes(value) and (value.shape is None or len(value.shape) < 2):
                model.graph.outputs.append(value)
        remove_unused(model)
        return model


def _hoist(model: ir.Model, graph: object) -> None:
    """Move a subgraph's nodes to the top, as for a loop's first iteration, so they can be seen."""
    owners: dict[object, ir.Node] = {
        attribute.value: node
        for node in model.graph.all_nodes()
        for attribute in node.attributes.values()
        if attribute.type == ir.AttributeType.GRAPH
    }
    chain = []
    while isinstance(graph, ir.Graph) and graph in owners:
        chain.append(graph)
        graph = owners[graph].graph
    for inner in reversed(chain):
        owner, inputs, nodes = owners[inner], list(inner.inputs), list(inner)
        require(owner.op_type in ("If", "Loop"))
        inner.inputs.clear()
        inner.outputs.clear()
        inner.remove(nodes)
        for name in list(inner.initializers):
            model.graph.register_initializer(inner.initializers.pop(name))
        starts = [
            ir.node("Constant", [], {"value": ir.tensor(np.array(first))}).outputs[0]
            for first in (np.int64(0), True)
        ]
        model.graph.extend(known(start.producer()) for start in starts)
        for value, start in zip(inputs, [*starts, *owner.inputs[2:]], strict=False):
            model.graph.append(ir.node("Identity", [start], outputs=[value]))
        model.graph.extend(nodes)
