"""Running one node in a wider type. Neighbours that are treated alike join up without casts."""

from collections.abc import Callable

import onnx_ir as ir

from trt_triage.fix.editing.editor import Editor
from trt_triage.fix.editing.nodes import constant, known, operand
from trt_triage.graph.operators import COMPARISONS

T = ir.DataType
_LOSSLESS = "trt_triage.lossless"


def widened(value: ir.Value, dtype: T, editor: Editor) -> ir.Value:
    """The same numbers in another type."""
    if (fixed := constant(value)) is not None:
        return editor.constant(fixed, dtype)
    producer = value.producer()
    if producer is not None and producer.meta.get(_LOSSLESS):
        value = operand(producer)
    elif editor.facts.dtype(value) == T.UINT8:
        # TensorRT casts uint8 to floats only, and an input only outside any subgraph.
        here, graph = editor.node, editor.model.graph
        editor.node = graph[0] if value in graph.inputs else here
        value = editor.cast(value, T.FLOAT)
        editor.node = here
    return editor.cast(value, dtype)


def narrowed(value: ir.Value, dtype: T, editor: Editor) -> ir.Value:
    """Cast back a result that is known to fit. `widened` looks through this cast."""
    if dtype == T.UINT8:
        value = editor.cast(value, T.FLOAT)
    result = editor.op("Cast", value, to=dtype.value)
    result.dtype = dtype
    known(result.producer()).meta[_LOSSLESS] = True
    return result


def run_as(
    node: ir.Node,
    narrow: T,
    wide: T,
    editor: Editor,
    fit: Callable[[ir.Value], ir.Value] = lambda result: result,
) -> None:
    """Widen the node's `narrow` inputs and cast its results back, after `fit`."""
    dtype = editor.facts.dtype
    inputs = [
        widened(value, wide, editor) if value is not None and dtype(value) == narrow else value
        for value in node.inputs
    ]
    results = []
    for old, new in zip(node.outputs, editor.repeat(node, inputs), strict=True):
        if dtype(old) == narrow and node.op_type not in COMPARISONS:
            new.dtype = wide
            new = narrowed(fit(new), narrow, editor)
        results.append(new)
    editor.replace(*results)
