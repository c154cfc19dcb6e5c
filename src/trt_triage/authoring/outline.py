"""What a model computes, as lines to compare: without its names, or what a tool adds or leaves."""

import hashlib
from collections.abc import Iterator

import onnx
from onnx import helper, numpy_helper


def outline(data: bytes) -> list[str]:
    model = onnx.load_from_string(data)
    opset = [f"opset {entry.version}" for entry in model.opset_import if not entry.domain]
    return [*opset, *_graph(model.graph, {"": "none"})]


def _graph(graph: onnx.GraphProto, known: dict[str, str]) -> Iterator[str]:
    """`known` describes each tensor: a constant by its value, and any other by a number."""

    def define(name: str) -> str:
        return known.setdefault(name, f"%{len({v for v in known.values() if v[0] == '%'})}")

    known.update((tensor.name, _constant(tensor)) for tensor in graph.initializer)
    for value in graph.input:
        tensor = value.type.tensor_type
        dims = [dim.dim_param or dim.dim_value for dim in tensor.shape.dim]
        yield f"input {define(value.name)}: {_type(tensor.elem_type)}{dims}"
    for node in graph.node:
        settings = []
        for attribute in sorted(node.attribute, key=lambda attribute: attribute.name):
            setting = helper.get_attribute_value(attribute)
            if isinstance(setting, onnx.GraphProto):
                setting = list(_graph(setting, known))
            elif isinstance(setting, onnx.TensorProto):
                setting = _constant(setting)
            settings.append(f"{attribute.name}={setting}")
        inputs = [known.get(name, "missing") for name in node.input]
        while inputs[-1:] == [known[""]]:
            inputs.pop()
        outputs = ", ".join(map(define, node.output))
        yield f"{outputs} = {node.op_type}({', '.join(inputs + settings)})"
    for value in graph.output:
        yield f"output {known.get(value.name)}: {_type(value.type.tensor_type.elem_type)}"


def _constant(tensor: onnx.TensorProto) -> str:
    values = str(numpy_helper.to_array(tensor).ravel().tolist())
    shown = values if len(values) < 50 else hashlib.sha256(values.encode()).hexdigest()[:12]
    return f"{_type(tensor.data_type)}{list(tensor.dims)} {shown}"


def _type(code: int) -> str:
    name: str = onnx.TensorProto.DataType.Name(code)
    return name.lower()
