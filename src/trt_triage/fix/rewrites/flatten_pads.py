"""PyTorch reorders F.pad's amounts through a 2-D tensor; before 8.5, shape tensors are 1-D."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import (
    Array,
    constant,
    integers,
    made_by,
    operand,
    operands,
    optional,
    uncast,
)


def edit(node: ir.Node, editor: Editor) -> None:
    require(optional(node, 3) is None)
    flat = known(made_by(uncast(operand(node, 1), editor.facts.dtype), "Reshape"))
    transpose = known(made_by(operand(flat), "Transpose"))
    reverse = known(made_by(operand(transpose), "Slice"))
    pairs = known(made_by(operand(reverse), "Reshape"))
    rank = editor.facts.rank(operand(node))
    require(integers(pairs, "shape", 1) == [-1, 2])
    require(list(transpose.attributes.get_ints("perm", [1, 0])) == [1, 0])
    require(
        integers(reverse, "starts", 1) == [-1] and known(integers(reverse, "ends", 2))[0] < -rank
    )
    require(integers(reverse, "axes", 3) == [0] and integers(reverse, "steps", 4) == [-1])

    order = np.arange(2 * rank).reshape(-1, 2)[::-1].T.flatten()
    amounts = operand(pairs)
    if (joined := made_by(amounts, "Concat")) and made_by(operands(joined)[-1], "ConstantOfShape"):
        # The zeros for the unpadded axes, which no release needs to compute at run time.
        *given, zeros = operands(joined)
        filler = known(zeros.producer()).attributes.get_tensor("value")
        require(filler is not None and not filler.numpy().any())
        amounts = editor.concat(*given, [0] * (2 * rank))
    if (fixed := _constant_amounts(amounts, editor)) is not None:
        pads = editor.constant(fixed[order])
    else:
        pads = editor.cast(editor.op("Gather", amounts, order.tolist()), ir.DataType.INT64)
    node.replace_input_with(1, pads)


def _constant_amounts(amounts: ir.Value, editor: Editor) -> Array | None:
    joined = made_by(amounts, "Concat")
    given = operands(joined) if joined else [amounts]
    parts = [constant(uncast(part, editor.facts.dtype)) for part in given]
    fixed = [part for part in parts if part is not None]
    return np.concatenate(fixed) if len(fixed) == len(parts) else None


REWRITE = Rewrite(
    summary="Order F.pad's amounts with one Gather instead of through a 2-D shape tensor",
    grade=Grade.EXACT,
    patterns=("shape-tensor-rank",),
    edit=edit,
    ops=("Pad",),
    needed_by={"<8.5": "cannot hold the 2-D shape tensor that F.pad is exported with"},
    before="x = F.pad(x, (0, pad_w, 0, pad_h))",
    after=(
        "x = torch.cat([x, x.new_zeros(*x.shape[:-1], pad_w)], -1)\n"
        "x = torch.cat([x, x.new_zeros(*x.shape[:-2], pad_h, x.shape[-1])], -2)"
    ),
)
