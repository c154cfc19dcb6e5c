"""TensorRT has bfloat16 from 9.0. ONNX Runtime's CPU build has almost no kernels for it."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, require
from trt_triage.fix.editing.loading import load_model, snapshot
from trt_triage.graph.protos import tensors
from trt_triage.graph.source import Source
from trt_triage.graph.weights import byte_size

T = ir.DataType
_LARGEST = 1 << 29
"""In bytes of bfloat16. The wider weights are held in memory, in one protobuf message."""


def can_widen(source: Source) -> bool:
    graph = source.proto.graph
    sizes = [byte_size(t) for t in tensors(source.proto) if t.data_type == T.BFLOAT16]
    edges = (value.type.tensor_type.elem_type for value in (*graph.input, *graph.output))
    return (bool(sizes) or T.BFLOAT16 in edges) and sum(sizes) <= _LARGEST


def widened(source: Source) -> Source:
    """A copy with float32 for bfloat16 throughout, where that can be made."""
    if not can_widen(source):
        return source
    _widen(model := load_model(source))
    return snapshot(model, source)


def _widen(model: ir.Model) -> None:
    def wide(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
        return ir.tensor(tensor.numpy().astype(np.float32), name=tensor.name)

    values = [v for graph in model.graphs() for v in (*graph.inputs, *graph.initializers.values())]
    for node in model.graph.all_nodes():
        values += node.outputs
        for name, field in list(node.attributes.items()):
            if field.type == ir.AttributeType.TENSOR and field.as_tensor().dtype == T.BFLOAT16:
                node.attributes[name] = ir.AttrTensor(name, wide(field.as_tensor()))
            elif name in ("to", "dtype") and field.value == T.BFLOAT16:
                node.attributes[name] = ir.AttrInt64(name, T.FLOAT.value)
    for value in values:
        if value.const_value is not None and value.const_value.dtype == T.BFLOAT16:
            value.const_value = wide(value.const_value)
        if value.dtype == T.BFLOAT16:
            value.dtype = T.FLOAT


def edit(node: ir.Node, editor: Editor) -> None:
    require(node is editor.model.graph[0] and can_widen(editor.facts.source))  # One edit does all.
    _widen(editor.model)


REWRITE = Rewrite(
    summary="Use float32 in place of bfloat16 throughout",
    grade=Grade.INTERFACE,
    caveat="The weights keep their values and take twice the room. Results are no longer rounded"
    " to bfloat16.",
    patterns=("tensor-type-unsupported", "initializer-type-unsupported"),
    edit=edit,
    ops=None,
    scope="model",
    releases=">=7,<9",
    before="torch.onnx.export(model, args, path)",
    after="torch.onnx.export(model.float(), args, path)",
)
