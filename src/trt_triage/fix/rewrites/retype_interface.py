"""An input or output of a type that this TensorRT cannot bind."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.retyping import narrowed
from trt_triage.fix.rewrites import double_as_float, widen_integers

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

    for value in inputs:
        if (narrow := known(value.dtype)) in bound_as:
            uses = value.uses()
            value.dtype = bound_as[narrow]
            inner = narrowed(value, narrow, editor)
            for user, index in uses:
                user.replace_input_with(index, inner)
    for index, value in enumerate(list(graph.outputs)):
        if (wide := bound_as.get(known(value.dtype))) is not None:
            name, value.name = value.name, editor.fresh_name(f"{value.name}_narrow")
            result = ir.val(name, wide, value.shape)
            graph.append(
                ir.node(
                    "Cast", [value], {"to": wide.value}, outputs=[result], name=f"{value.name}/Cast"
                )
            )
            graph.outputs[index] = result
    editor.sweep(double_as_float.edit, widen_integers.edit)


REWRITE = Rewrite(
    summary="Take and return float32 or int32 in place of the types that TensorRT cannot bind",
    grade=Grade.INTERFACE,
    caveat="The caller must pass, and gets back, the same numbers in the new types.",
    patterns=("tensor-type-unsupported", "uint8-input"),
    edit=edit,
    ops=None,
    scope="model",
    before="torch.onnx.export(model.double(), x.double(), path)",
    after="torch.onnx.export(model.float(), x.float(), path)",
)
