"""Before 8.6, TopK takes no integers. A short axis can be ranked by comparing all its pairs."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import operand

T = ir.DataType
_MOST_PAIRS = 1 << 24


def edit(node: ir.Node, editor: Editor) -> None:
    data, op = operand(node), editor.op
    require(editor.facts.dtype(data) in (T.INT32, T.INT64))
    rank = editor.facts.rank(data)
    axis = node.attributes.get_int("axis", -1) % rank
    longest = known(editor.facts.possible_dims(data)[axis]).max()
    require(editor.facts.most_elements(data) * longest <= _MOST_PAIRS)

    def places(count: ir.Value, trailing: int) -> ir.Value:
        return op("Reshape", op("Range", 0, count, 1), [-1] + [1] * trailing)

    # Each element is on `axis`, and those that it is compared with are on the next.
    size, trailing = editor.size(data, axis), rank - axis - 1
    own, other = (editor.along("Unsqueeze", data, [at]) for at in (axis + 1, axis))
    own_place, other_place = places(size, trailing + 1), places(size, trailing)
    beats = op("Greater" if node.attributes.get_int("largest", 1) else "Less", other, own)
    wins_tie = op("And", op("Equal", other, own), op("Less", other_place, own_place))
    ahead = editor.cast(op("Or", beats, wins_tie), T.INT64)
    ranks = editor.along("ReduceSum", ahead, [axis + 1])
    wanted = places(op("Gather", operand(node, 1), 0), trailing)
    chosen = op("Mul", editor.cast(op("Equal", ranks, wanted), T.INT64), own_place)
    indices = editor.along("ReduceSum", chosen, [axis], keepdims=0)
    editor.replace(op("GatherElements", data, indices, axis=axis), indices)


REWRITE = Rewrite(
    summary="Sort a few integers, such as the lengths of packed sequences, by comparing all pairs",
    grade=Grade.EXACT,
    patterns=("operator-input-integer", "topk-k-not-constant"),
    edit=edit,
    ops=("TopK",),
    opset=11,
    scope="operator",
    before="order = lengths.argsort(descending=True, stable=True)  # as pack_padded_sequence does",
    after=(
        "at, own = torch.arange(len(lengths)), lengths[:, None]\n"
        "rank = ((lengths > own) | ((lengths == own) & (at < at[:, None]))).sum(1)\n"
        "order = ((rank == at[:, None]) * at).sum(1)"
    ),
)
