"""An input or output of a type that this TensorRT cannot bind."""

from contextlib import suppress

import onnx_ir as ir

from trt_triage.model.editing.editor import Editor
from trt_triage.model.editing.nodes import DoesNotFit, known, require
from trt_triage.model.editing.retyping import narrowed, widened
from trt_triage.model.editing.rewrite import Grade, Rewrite
from trt_triage.model.rewrites import double_as_float, widen_integers

T = ir.DataType
_BOUND_AS = {T.DOUBLE: T.FLOAT, T.INT8: T.INT32, T.INT16: T.INT32, T.UINT16: T.INT32}


def edit(node: ir.Node, editor: Editor) -> None:
    graph = editor.model.graph
    require(node is graph[0])  # One edit does the whole interface.
    inputs = [value for value in graph.inputs if not value.is_initializer()]
    dtypes = {value.dtype for value in (*inputs, *graph.outputs)}
    # Releases from 8.5 bind uint8, so it changes only when nothing else can be the trouble.
    bound_as = _BOUND_AS if dtypes & _BOUND_AS.keys() else {T.UINT8: T.FLOAT}
    require(dtypes & bound_as.keys())

    inner_nodes = list(graph.all_nodes())
    for value in inputs:
        if (narrow := known(value.dtype)) in bound_as:
            uses = value.uses()
            value.dtype = bound_as[narrow]
            inner = narrowed(value, narrow, editor)
            for user, index in uses:
                user.replace_input_with(index, inner)
    for editor.node in inner_nodes:
        _widen(editor)
    for index, value in enumerate(list(graph.outputs)):
        if (narrow := known(value.dtype)) in bound_as:
            editor.node = ir.node("Identity", [value], name=value.name)
            graph.append(editor.node)
            result = editor.op("Identity", widened(value, bound_as[narrow], editor))
            result.name, value.name = value.name, result.name
            result.dtype, result.shape = bound_as[narrow], value.shape
            graph.outputs[index] = result


def _widen(editor: Editor) -> None:
    for rewrite in (double_as_float.REWRITE, widen_integers.REWRITE):
        if rewrite.ops is None or editor.node.op_type in rewrite.ops:
            with suppress(DoesNotFit):
                return rewrite.edit(editor.node, editor)
    return None


REWRITE = Rewrite(
    summary="Take and return float32 or int32 in place of the types that TensorRT cannot bind",
    grade=Grade.INTERFACE,
    caveat="The caller must pass, and gets back, the same numbers in the new types.",
    patterns=("tensor-type-unsupported", "uint8-input"),
    edit=edit,
    ops=None,
    before="torch.onnx.export(model.double(), x.double(), path)",
    after="torch.onnx.export(model.float(), x.float(), path)",
)
