"""The types and shapes that ONNX Runtime's fused operators give, which ONNX does not know."""

from collections.abc import Sequence
from typing import Any, Protocol

from onnx import NodeProto, TensorProto

from trt_triage.graph.protos import attribute

DOMAIN = "com.microsoft"
_ELEMENTWISE = ("BiasGelu", "FastGelu", "Gelu", "QuickGelu")
_SKIP_NORMS = ("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")

Typed = tuple[int, tuple[Any, ...] | None]
_UNKNOWN: Typed = (TensorProto.UNDEFINED, None)


class Operand(Protocol):
    @property
    def dtype(self) -> int: ...
    @property
    def shape(self) -> tuple[Any, ...] | None: ...


def fused_outputs(node: NodeProto, inputs: Sequence[Operand]) -> list[Typed] | None:
    """One for each output. None for any other operator, or without the operands' shapes."""
    try:
        leading = _leading_outputs(node, inputs)
    except (IndexError, TypeError, ValueError):
        return None
    return leading and [*leading, *[_UNKNOWN] * len(node.output)][: len(node.output)]


def _leading_outputs(node: NodeProto, inputs: Sequence[Any]) -> list[Typed] | None:
    op, data = node.op_type, inputs[0]
    same = data.dtype, data.shape
    if op == "SimplifiedLayerNormalization":
        return [(inputs[1].dtype, data.shape)]
    if node.domain != DOMAIN:
        return None
    if op in _ELEMENTWISE:
        return [same]
    if op in _SKIP_NORMS:
        return [same, _UNKNOWN, _UNKNOWN, same]
    if op == "EmbedLayerNormalization":
        embedded = inputs[2].dtype, (*data.shape, inputs[2].shape[1])
        return [embedded, (TensorProto.INT32, data.shape[:1]), embedded]
    if op == "Attention":
        sizes = attribute(node, "qkv_hidden_sizes") or [inputs[1].shape[1] // 3]
        return [(data.dtype, (*data.shape[:2], sizes[-1]))]
    if op == "MultiHeadAttention":
        _, _, width = inputs[2].shape
        return [(data.dtype, (*data.shape[:2], width))]
    return None
