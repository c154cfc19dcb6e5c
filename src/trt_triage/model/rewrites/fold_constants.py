"""An input that must be a constant, and is one in all but form."""

import logging

import onnx_ir as ir

from trt_triage.model.editing.editor import Editor
from trt_triage.model.editing.nodes import PARAMETERS, made_by, optional, require, upstream
from trt_triage.model.editing.rewrite import Grade, Rewrite

_FOLDED = "trt_triage.folded"
_MUST_BE_CONSTANT = {
    **PARAMETERS,
    "BatchNormalization": (1, 2, 3, 4),
    "Conv": (1, 2),
    "ConvTranspose": (1, 2),
    "DequantizeLinear": (1, 2),
    "If": (0,),
    "InstanceNormalization": (1, 2),
    "QuantizeLinear": (1, 2),
    "SequenceAt": (0,),
    "ConcatFromSequence": (0,),
    "SplitToSequence": (1,),
}


def edit(node: ir.Node, editor: Editor) -> None:
    model = editor.model
    if _FOLDED not in model.meta:  # One pass over the model serves every node.
        model.meta[_FOLDED] = _fold(editor)
    require(node in model.meta[_FOLDED])


def _fold(editor: Editor) -> set[ir.Node]:
    """Returns the nodes that are gone, or have fewer computed inputs."""
    nodes = [node for node in editor.model.graph.all_nodes() if node.op_type in _MUST_BE_CONSTANT]
    before = {node: _computed(node) for node in nodes}
    values = [v for node in nodes for v in before[node] if editor.facts.follows_shapes(v)]
    if not values and not any(node.op_type == "If" or "Sequence" in node.op_type for node in nodes):
        return set()
    # Folding a DequantizeLinear would turn quantized weights back into floats.
    cone = {step for step in upstream(values) if step.op_type != "DequantizeLinear"}
    from onnxscript.optimizer import fold_constants  # Importing it takes a second.

    logging.getLogger("onnxscript").setLevel(logging.ERROR)  # It warns of what it cannot fold.
    fold_constants(editor.model, onnx_shape_inference=True, should_fold=cone.__contains__)
    return {
        node for node in nodes if node.graph is None or len(_computed(node)) < len(before[node])
    }


def _computed(node: ir.Node) -> list[ir.Value]:
    values = (optional(node, index) for index in _MUST_BE_CONSTANT[node.op_type])
    return [
        value
        for value in values
        if value is not None and value.producer() and not made_by(value, "Constant")
    ]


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
