"""ONNX Runtime's two attention operators in standard ones, where they keep no cache."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing.editor import Editor
from trt_triage.fix.editing.nodes import constant, known, operand, optional, require

T = ir.DataType


def attention(node: ir.Node, editor: Editor) -> list[ir.Value | None]:
    """Attention projects its input itself, by one matrix for the query, the key and the value."""
    require(not optional(node, 4) and not node.attributes.get_int("do_rotary", 0))
    weights = operand(node, 1)
    third = known(editor.facts.dims(weights)[1]) // 3
    widths = list(node.attributes.get_ints("qkv_hidden_sizes") or [third] * 3)
    parts = [editor.op("MatMul", operand(node), part) for part in _parts(weights, widths, editor)]
    return [_attend(node, parts, widths, optional(node, 2), optional(node, 3), editor)]


def multi_head_attention(node: ir.Node, editor: Editor) -> list[ir.Value | None]:
    require(not any(node.inputs[6:]))
    parts = [operand(node, index) for index in range(3)]
    require(all(editor.facts.rank(part) == 3 for part in parts))
    widths = [_width(part, editor) for part in parts]
    return [_attend(node, parts, widths, optional(node, 3), optional(node, 4), editor)]


def _width(value: ir.Value, editor: Editor) -> int:
    return editor.facts.dims(value)[-1] or int(known(editor.steady_dims(value)[-1]))


def _parts(joined: ir.Value, widths: list[int], editor: Editor) -> list[ir.Value]:
    ends = np.cumsum(widths).tolist()
    if (fixed := constant(joined)) is not None:
        return [editor.like(part, joined) for part in np.split(fixed, ends[:-1], -1)]
    return [editor.slice(joined, end - n, end, -1) for n, end in zip(widths, ends, strict=True)]


def _attend(
    node: ir.Node,
    parts: list[ir.Value],
    widths: list[int],
    bias: ir.Value | None,
    mask: ir.Value | None,
    editor: Editor,
) -> ir.Value:
    op, heads = editor.op, known(node.attributes.get_int("num_heads"))
    dtype = known(editor.facts.dtype(operand(node)))
    if bias is not None:
        parts = [op("Add", *pair) for pair in zip(parts, _parts(bias, widths, editor), strict=True)]
    query, key, value = (
        op("Transpose", op("Reshape", part, [0, 0, heads, width // heads]), perm=order)
        for part, width, order in zip(
            parts, widths, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True
        )
    )
    scale = node.attributes.get_float("scale", 0.0) or (widths[0] // heads) ** -0.5
    scores = op("MatMul", op("Mul", query, editor.constant(scale, dtype)), key)
    if (extra := optional(node, 5)) is not None:
        scores = op("Add", scores, extra)
    # The number that masks a score is often too large for half precision.
    scores.dtype = dtype
    scores = editor.cast(scores, T.FLOAT)
    keys = op("Range", 0, editor.size(scores, 3), 1)
    if mask is not None:
        filled = editor.constant(node.attributes.get_float("mask_filter_value", -1e4), T.FLOAT)
        kept = _kept(node, mask, keys, editor)
        scores = op("Add", scores, op("Where", kept, editor.constant(0, T.FLOAT), filled))
    if node.attributes.get_int("unidirectional", 0):
        queries = editor.along("Unsqueeze", op("Range", 0, editor.size(scores, 2), 1), [1])
        lowest = editor.constant(np.finfo(np.float32).min, T.FLOAT)
        scores = op("Where", op("Greater", keys, queries), lowest, scores)
    shares = op("Softmax", scores, axis=3)
    shares.dtype = T.FLOAT
    mixed = op("Transpose", op("MatMul", editor.cast(shares, dtype), value), perm=[0, 2, 1, 3])
    return op("Reshape", mixed, [0, 0, widths[2]])


def _kept(node: ir.Node, mask: ir.Value, keys: ir.Value, editor: Editor) -> ir.Value:
    """Which keys count. The mask has each sample's length, or a number for each key or pair."""
    rank = editor.facts.rank(mask)
    require(rank <= 3)
    if rank > 1:
        kept = editor.op("Greater", mask, editor.like(0, mask))
        return editor.along("Unsqueeze", kept, [1, 2][: 4 - rank])
    one_each = editor.facts.same_sizes(mask, operand(node), slice(1))
    editor.assume(f"{mask.name} holds one length for each sample", unless=one_each)
    lengths = editor.along("Unsqueeze", editor.cast(mask, T.INT64), [1, 2, 3])
    return editor.op("Less", keys, lengths)
