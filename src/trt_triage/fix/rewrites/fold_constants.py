"""An input that must be a constant, and is one in all but form."""

from contextlib import suppress

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import DoesNotFit, Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import (
    PARAMETERS,
    Array,
    in_order_of_use,
    made_by,
    operand,
    operands,
    optional,
    subgraphs,
)
from trt_triage.graph.operators import RANDOM
from trt_triage.graph.tracing.inference import evaluate

_MUST_BE_CONSTANT = {
    **PARAMETERS,
    "BatchNormalization": (1, 2, 3, 4),
    "Conv": (1, 2),
    "ConvTranspose": (1, 2),
    "DequantizeLinear": (1, 2),
    "If": (0,),
    "InstanceNormalization": (1, 2),
    "QuantizeLinear": (1, 2),
    "SplitToSequence": (1,),
}
_NOT_FOLDED = RANDOM | {"DequantizeLinear"}
"""Folding a DequantizeLinear would turn quantized weights back into floats."""


def edit(node: ir.Node, editor: Editor) -> None:
    folded = {}
    for index in _MUST_BE_CONSTANT[node.op_type]:
        value = optional(node, index)
        computed = value is not None and value.producer() and not made_by(value, "Constant")
        if value is not None and computed and not editor.facts.holds_data(value):
            with suppress(DoesNotFit):
                folded[index] = _evaluated(value, editor)
    require(folded)
    assert isinstance(node.graph, ir.Graph)
    for index, array in folded.items():
        name = editor.fresh_name(f"{operand(node, index).name}_folded")
        stored = ir.val(name, const_value=ir.tensor(np.asarray(array), name=name))
        node.graph.register_initializer(stored)
        node.replace_input_with(index, stored)
    # Before IR version 4, every initializer had to be an input too.
    editor.model.ir_version = max(editor.model.ir_version, 4)


def _evaluated(value: ir.Value, editor: Editor) -> Array:
    arrays: dict[ir.Value, Array | None] = {}

    def unknown(values: list[ir.Value]) -> list[ir.Value]:
        arrays.update({v: editor.facts.fixed_value(v) for v in values if v not in arrays})
        return [v for v in values if arrays[v] is None]

    for node in in_order_of_use(unknown([value]), lambda node: unknown(operands(node))):
        require(not (node.domain or node.op_type in _NOT_FOLDED or subgraphs(node)))
        inputs = {str(v.name): known(arrays[v]) for v in operands(node)}
        results = evaluate(ir.serde.serialize_node(node), inputs, editor.opset)
        arrays.update(zip(node.outputs, map(np.asarray, results), strict=True))
    return known(arrays[value])


REWRITE = Rewrite(
    summary="Fold the computations that only ever yield a constant",
    grade=Grade.EXACT,
    patterns=(
        "input-not-constant",
        "axes-not-constant",
        "topk-k-not-constant",
        "pad-pads-not-constant",
        "clip-bound-not-constant",
        "resize-scales-not-constant",
        "conv-weights-not-constant",
        "if-condition-not-constant",
        "qdq-zero-point-not-constant",
    ),
    edit=edit,
    ops=_MUST_BE_CONSTANT,
    before="k = torch.tensor(limit) * 2",
    after="k = limit * 2  # a Python number is exported as a constant",
)
