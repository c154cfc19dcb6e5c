"""Building replacement nodes, in whichever form the model's opset spells them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike

from trt_triage.fix.editing.facts import Facts
from trt_triage.fix.editing.nodes import (
    Array,
    DoesNotFit,
    Names,
    defined_values,
    known,
    require,
    subgraphs,
)

Operand = ir.Value | int | Sequence[int] | None
"""Plain integers become int64 constants."""

END = 2**31 - 1
"""Slices to the end. Before TensorRT 9, a larger number is clamped with a warning."""


class Editor:
    """Edits one model. New nodes go before `self.node`, and are named after it."""

    node: ir.Node

    def __init__(self, model: ir.Model, facts: Facts) -> None:
        self.model = model
        self.facts = facts
        taken = [value.name for value in defined_values(model)]
        self.fresh_name = Names(taken + [node.name for node in model.graph.all_nodes()]).fresh
        self._added: set[ir.Node] = set()
        self._unclaimed: set[ir.Value] = set()
        self.assumptions: list[str] = []
        self.changes_interface = False
        self.alike: set[str | None] = set()
        """Nodes of an idiom that releases refuse as such. One is edited only with the others."""

    @property
    def opset(self) -> int:
        return self.model.opset_imports.get("", 0)

    def assume(self, assumption: str, unless: bool = False) -> None:
        """The edit is right only if this is true. It then takes the user's consent."""
        if not unless:
            self.assumptions.append(assumption)

    def steady_values(self, value: ir.Value) -> list[Array | None]:
        """The elements of a small tensor, with None for each that changes within the profile."""
        with suppress(DoesNotFit):
            return [_only(known(values)) for values in self.facts.possible_values(value)]
        samples = self.facts.sampled(value)
        require(all(info.data is not None for info in samples))
        return self._by_samples(f"{value.name}", [info.values for info in samples])

    def steady_dims(self, value: ir.Value) -> list[Array | None]:
        """The same for a tensor's dimensions."""
        with suppress(DoesNotFit):
            return [_only(known(sizes)) for sizes in self.facts.possible_dims(value)]
        shapes = [known(info.dims) for info in self.facts.sampled(value)]
        return self._by_samples(f"The shape of {value.name}", shapes)

    def _by_samples(self, what: str, samples: Sequence[Sequence[Any]]) -> list[Array | None]:
        require(len(set(map(len, samples))) == 1)
        self.assume(f"{what} is at every size as it was at the {len(samples)} that were tried")
        return [_only(np.unique(column)) for column in zip(*samples, strict=True)]

    def sweep(self, *edits: Callable[[ir.Node, "Editor"], None]) -> None:
        """At each of the model's own nodes, make the first of these edits that fits."""
        for node in [node for node in self.model.graph.all_nodes() if node not in self._added]:
            self.node = node
            any(self.attempt(edit) for edit in edits)

    def attempt(self, edit: Callable[[ir.Node, "Editor"], None]) -> bool:
        """Make the edit at `self.node`, if it fits."""
        assumed = len(self.assumptions)
        try:
            edit(self.node, self)
        except DoesNotFit:
            del self.assumptions[assumed:]
            return False
        return True

    def add(self, node: ir.Node) -> None:
        self._name(node, after=self.node)
        known(self.node.graph).insert_before(self.node, node)
        self._added.add(node)
        self._unclaimed.update(node.outputs)

    def op(self, op_type: str, *inputs: Operand, **attributes: Any) -> ir.Value:
        values = [
            item if item is None or isinstance(item, ir.Value) else self.constant(item)
            for item in inputs
        ]
        if op_type == "Reshape" and self.opset >= 14:
            attributes["allowzero"] = 0  # The default, but TensorRT 8.2 fails without it.
        node = ir.node(op_type, values, attributes)
        self.add(node)
        return node.outputs[0]

    def repeat(self, node: ir.Node, inputs: Sequence[ir.Value | None]) -> Sequence[ir.Value]:
        """The same operation on other inputs."""
        attributes, count = node.attributes.values(), len(node.outputs)
        copy = ir.Node(node.domain, node.op_type, inputs, attributes, num_outputs=count)
        self.add(copy)
        return copy.outputs

    def splice(self, graph: ir.Graph, inputs: Sequence[ir.Value]) -> list[ir.Value]:
        """Move a graph's nodes here, and return what were its outputs."""
        renamed = dict(zip(graph.inputs, inputs, strict=False))
        for value in graph.initializers.values():
            renamed[value] = self.op("Constant", value=value.const_value)
        outputs, nodes = list(graph.outputs), list(graph)
        graph.outputs.clear()
        for old, new in renamed.items():
            old.replace_all_uses_with(new)
        graph.remove(nodes)
        for node in nodes:
            self.add(node)
            for inner in (each for body in subgraphs(node) for each in body.all_nodes()):
                self._name(inner, after=node)
        return [renamed.get(value, value) for value in outputs]

    def _name(self, node: ir.Node, after: ir.Node) -> None:
        node.name = self.fresh_name(f"{after.name}/{node.op_type}")
        for value in node.outputs:
            value.name = self.fresh_name(f"{node.name}_output")

    def loop(
        self,
        passes: ir.Value,
        first: ir.Value,
        dtype: ir.DataType,
        rank: int,
        step: Callable[[ir.Value, ir.Value], ir.Value],
    ) -> ir.Value:
        """`step` builds the body, from the number of the pass and the tensor that it carries."""
        outer = self.node
        kinds = {"pass": (ir.DataType.INT64, 0), "go": (ir.DataType.BOOL, 0), "x": (dtype, rank)}
        number, go, carried = inputs = [
            ir.val(self.fresh_name(f"{outer.name}/{name}"), kind, [None] * axes)
            for name, (kind, axes) in kinds.items()
        ]
        # TensorRT does not define `go` in a loop that has no condition.
        always, name = {"value": ir.tensor(np.array(True))}, self.fresh_name(f"{outer.name}/body")
        self.node = ir.node("Constant", [], always, name=name)
        go_on = self.node.outputs[0]
        go_on.name, go_on.type, go_on.shape = self.fresh_name(f"{go.name}_on"), go.type, go.shape
        body = ir.Graph(inputs, [go_on], nodes=[self.node], name=self.node.name)
        result = step(number, carried)
        result.type, result.shape = carried.type, carried.shape
        body.outputs.append(result)
        self.node = outer
        return self.op("Loop", passes, None, first, body=body)

    def replace(self, *results: ir.Value | None) -> None:
        """Let these stand for the node's outputs, under their names. None skips an output."""
        for old, new in zip(self.node.outputs, results, strict=False):
            if new is None or not old.name:
                continue
            if new not in self._unclaimed:
                new = self.op("Identity", new)
            self._unclaimed.discard(new)
            new.name, old.name = old.name, new.name
            new.type, new.shape = old.type or new.type, old.shape
            old.replace_all_uses_with(new, replace_graph_outputs=True)

    def forget_shapes(self, *values: ir.Value) -> None:
        """These values change shape, so what is recorded of them and downstream is false."""
        changed = set(values)
        for node in self.model.graph.all_nodes():
            if subgraphs(node) or changed.intersection(node.inputs):
                changed.update(node.outputs)
        for value in changed:
            rank = None
            if value in self.model.graph.outputs:  # These must have one.
                shapes = [fact.shape for fact in self.facts.sampled(value)] + [value.shape]
                rank = max((len(shape) for shape in shapes if shape is not None), default=None)
            value.shape = None if rank is None else ir.Shape([None] * rank)

    def constant(self, data: ArrayLike, dtype: ir.DataType = ir.DataType.INT64) -> ir.Value:
        array = np.asarray(data).astype(dtype.numpy())
        value = self.op("Constant", value=ir.tensor(array))
        value.dtype = dtype
        return value

    def like(self, data: ArrayLike, other: ir.Value) -> ir.Value:
        """A constant of the same type as `other`."""
        return self.constant(data, known(self.facts.dtype(other)))

    def cast(self, value: ir.Value, dtype: ir.DataType) -> ir.Value:
        if self.facts.dtype(value) == dtype:
            return value
        result = self.op("Cast", value, to=dtype.value)
        result.dtype = dtype
        return result

    def along(self, op_type: str, value: ir.Value, axes: Sequence[int], **more: Any) -> ir.Value:
        """A Squeeze, Unsqueeze or reduction."""
        input_since = 13 if op_type in ("Squeeze", "Unsqueeze", "ReduceSum") else 18
        if self.opset >= input_since:
            return self.op(op_type, value, list(axes), **more)
        return self.op(op_type, value, axes=list(axes), **more)

    def slice(self, value: ir.Value, start: int, end: int = END, axis: int = 0) -> ir.Value:
        if self.opset >= 10:
            return self.op("Slice", value, [start], [end], [axis])
        return self.op("Slice", value, starts=[start], ends=[end], axes=[axis])

    def size(self, value: ir.Value, axis: int) -> ir.Value:
        """One dimension, as a scalar."""
        return self.op("Gather", self.op("Shape", value), axis)

    def concat(self, *vectors: Operand) -> ir.Value:
        return self.op("Concat", *vectors, axis=0)

    def remainder(self, dividend: ir.Value, divisor: ir.Value) -> ir.Value:
        """Of integers, with the sign of the dividend. Mod itself came only with TensorRT 8.5."""
        return self.op("Sub", dividend, self.op("Mul", self.op("Div", dividend, divisor), divisor))

    def modulo(self, dividend: ir.Value, divisor: ir.Value) -> ir.Value:
        """Of integers, by a positive divisor of at most half the type's largest number."""
        return self.remainder(self.op("Add", self.remainder(dividend, divisor), divisor), divisor)


def _only(possible: Array) -> Array | None:
    return np.asarray(possible[0]) if len(possible) == 1 else None
