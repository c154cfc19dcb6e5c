"""Copies of a model that compute in float32, to watch its values or to give them FP16's range."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from trt_triage.graph.protos import subgraphs, walk
from trt_triage.graph.source import Source, inline

LARGEST, SMALLEST = 65504.0, 2.0**-24
"""The largest and the smallest positive number in half precision."""
_HALF, _FLOAT = TensorProto.FLOAT16, TensorProto.FLOAT

Floors = Mapping[int, int]
"""By a node's place, its input that is a floor of 0 and is to be SMALLEST."""


def in_float32(source: Source, floors: Floors) -> Source:
    """With the same inputs and outputs."""
    copy = _Widened(source, floors)
    for name, value in source.graph.outputs.items():
        if copy.names.get(name, name) != name:
            copy.add("Cast", copy.names[name], output=name, to=_HALF)
        copy.graph.output.append(value)
    return copy.source


def watching(source: Source, floors: Floors, tensors: Collection[str]) -> Source:
    """Its outputs are the model's, in float32, and then the least and greatest of each tensor."""
    ends: dict[str, list[str]] = {}

    def watch(copy: _Widened, name: str) -> None:
        wide = copy.names.get(name, name)
        ends[name] = [copy.add(op, wide, keepdims=0) for op in ("ReduceMin", "ReduceMax")]

    copy = _Widened(source, floors, tensors, watch)
    return copy.giving(*(end for name in tensors for end in ends[name]))


def in_half_range(source: Source, floors: Floors, tensors: Collection[str]) -> Source:
    """These tensors overflow and flush to zero as in half precision, but are not rounded."""

    def limit(copy: _Widened, name: str) -> None:
        add, number, value = copy.add, copy.number, copy.names.get(name, name)
        size = add("Abs", value)
        infinite = add("Mul", value, number(np.inf))
        value = add("Where", add("Greater", size, number(LARGEST)), infinite, value)
        copy.names[name] = add("Where", add("Less", size, number(1.5 * SMALLEST)), number(0), value)

    return _Widened(source, floors, tensors, limit).giving()


class _Widened:
    """Weights are cast as the model runs, so they stay on disk."""

    def __init__(
        self,
        source: Source,
        floors: Floors,
        tensors: Collection[str] = (),
        on_made: "Callable[[_Widened, str], None]" = lambda copy, name: None,
    ) -> None:
        """`on_made` is called for each of `tensors`, as soon as it has its float32 form."""
        old, self._outputs = source.graph, source.graph.outputs
        model = ModelProto(ir_version=max(old.model.ir_version, 4))
        model.opset_import.extend(old.model.opset_import)
        self.graph, self.source = model.graph, replace(source, proto=model)
        self.graph.name = "widened"
        self.graph.input.extend(old.inputs.values())
        self.names: dict[str, str] = {}
        """What to read in place of a tensor of the model's."""
        types = {name: value.type.tensor_type.elem_type for name, value in old.inputs.items()}
        for name, tensor in old.constants.items():
            self.graph.initializer.append(tensor)
            self.graph.initializer[-1].name, types[name] = name, tensor.data_type
        wanted = set(tensors)
        for at, node in enumerate(old.nodes):
            for name in (name for name in dict.fromkeys(old.reads[at]) if name in types):
                if types.pop(name) == _HALF:
                    self.names[name] = self.add("Cast", name, to=_FLOAT)
                if name in wanted:
                    on_made(self, name)
            self._copy(node, floors.get(at))
            for name in filter(wanted.__contains__, node.output):
                on_made(self, name)

    def add(self, op: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"trt-triage/{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(op, inputs, [output], None, **attributes))
        return output

    def number(self, value: float) -> str:
        return self.add("Constant", value=numpy_helper.from_array(np.array(value, np.float32)))

    def giving(self, *others: str) -> Source:
        outputs = [self.add("Identity", self.names.get(name, name)) for name in self._outputs]
        self.graph.output.extend(map(helper.make_empty_tensor_value_info, (*outputs, *others)))
        return self.source

    def _copy(self, original: NodeProto, floor: int | None) -> None:
        smallest = "" if floor is None else self.number(SMALLEST)
        self.graph.node.append(original)
        node = self.graph.node[-1]
        node.name = ""  # ONNX Runtime refuses a name that repeats.
        for inner in walk([node]):
            inner.input[:] = [self.names.get(name, name) for name in inner.input]
            for field in inner.attribute:
                if field.name in ("to", "dtype") and field.i == _HALF:
                    field.i = _FLOAT
                self._widen(field.t)
            for body in subgraphs(inner):
                self._widen_declarations(body)
        if floor is not None:
            node.input[floor] = smallest
        for index, name in enumerate(node.output):
            if name in self._outputs and self._outputs[name].type.tensor_type.elem_type == _HALF:
                node.output[index] = self.names[name] = f"trt-triage/{name}"

    def _widen_declarations(self, body: GraphProto) -> None:
        del body.value_info[:]
        for tensor in body.initializer:
            self._widen(tensor)
        for value in (*body.input, *body.output):
            if value.type.tensor_type.elem_type == _HALF:
                value.type.tensor_type.elem_type = _FLOAT

    def _widen(self, tensor: TensorProto) -> None:
        if tensor.data_type == _HALF:
            if tensor.external_data:
                inline(tensor, self.source.folder)
            array = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
