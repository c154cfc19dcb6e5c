"""A squeeze of a dimension that is 1 for some inputs only: an engine's ranks are fixed."""

from contextlib import suppress

import onnx_ir as ir

from trt_triage.fix.editing import DoesNotFit, Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import behind, integers, made_by, operand, operands
from trt_triage.graph.operators import ELEMENTWISE

_ALONG_AN_AXIS = ("LayerNormalization", "LogSoftmax", "Softmax")


def edit(node: ir.Node, editor: Editor) -> None:
    choose = _other_branch if node.op_type == "If" else _steady_axes
    result, rank, kept = choose(node, editor)
    _follow(node.outputs[0], rank - 1 - max(kept), sorted(kept) == [*range(len(kept))], editor)
    editor.forget_shapes(*node.outputs)
    editor.replace(result)


def _other_branch(node: ir.Node, editor: Editor) -> tuple[ir.Value, int, list[int]]:
    """The result with its dimensions kept, its rank, and those that are squeezed at times."""
    require(len(node.outputs) == 1)
    squeezed, kept = (node.attributes[f"{name}_branch"].as_graph() for name in ("then", "else"))
    squeeze = known(made_by(squeezed.outputs[0], "Squeeze"))
    data = behind(operand(squeeze), "Identity")
    require(behind(kept.outputs[0], "Identity") is data)
    require(editor.steady_values(operand(node))[0] is None)
    rank = editor.facts.rank(data)
    return data, rank, [axis % rank for axis in known(integers(squeeze, "axes", 1))]


def _steady_axes(node: ir.Node, editor: Editor) -> tuple[ir.Value, int, list[int]]:
    require(integers(node, "axes", 1) is None)
    data = operand(node)
    possible = [known(sizes).tolist() for sizes in editor.facts.possible_dims(data)]
    axes = [axis for axis, sizes in enumerate(possible) if sizes == [1]]
    left = [sizes for sizes in possible if sizes != [1]]
    kept = [axis for axis, sizes in enumerate(left) if 1 in sizes]
    require(kept)
    return editor.along("Squeeze", data, axes) if axes else data, len(left), kept


def _follow(start: ir.Value, tail: int, leading: bool, editor: Editor) -> None:
    """See where the kept dimensions go. The last `tail` axes are the same with or without them."""
    pending, seen = [start], {start}
    while pending:
        value = pending.pop()
        editor.changes_interface |= value in editor.model.graph.outputs
        leaves_subgraph = value.is_graph_output() and value not in editor.model.graph.outputs
        editor.assume(f"What reads {value.name} works with either rank", not leaves_subgraph)
        for user in value.consumers():
            with suppress(DoesNotFit):
                if _ends_here(user, value, editor):
                    continue
            # Even if the numbers are in doubt, the outputs that may change rank have to be found.
            alike = _treats_alike(user, value, tail, leading, editor)
            editor.assume(f"{user.name} gives the same numbers with the dimension kept", alike)
            pending += [result for result in user.outputs if result not in seen]
            seen.update(user.outputs)


def _ends_here(user: ir.Node, value: ir.Value, editor: Editor) -> bool:
    """The node sets a rank of its own, or can take only one."""
    if user.domain or value is not operand(user):
        return False
    if user.op_type == "Reshape":
        return all(known(sizes).all() for sizes in editor.facts.possible_values(operand(user, 1)))
    return user.op_type in ("Conv", "ConvTranspose", "Gemm") or "perm" in user.attributes


def _treats_alike(user: ir.Node, value: ir.Value, tail: int, leading: bool, editor: Editor) -> bool:
    others = [other for other in operands(user) if other is not value]
    with suppress(DoesNotFit):
        require(not user.domain)
        if user.op_type in ELEMENTWISE:  # Broadcasting puts leading ones back by itself.
            return leading or all(editor.facts.rank(other) <= tail for other in others)
        require(value is operand(user))
        if user.op_type == "MatMul":
            return tail > 0 and [editor.facts.rank(other) for other in others] == [2]
        if user.op_type in _ALONG_AN_AXIS:
            return -tail <= user.attributes.get_int("axis", -1 if editor.opset >= 13 else 1) < 0
    return False


REWRITE = Rewrite(
    summary="Keep a dimension that the model squeezes only when it is 1",
    grade=Grade.RANGE,
    caveat="An output that has this dimension keeps it when it is 1, too.",
    patterns=("if-branch-shapes-differ", "squeeze-without-axes"),
    edit=edit,
    ops=("If", "Squeeze"),
    before="return y.squeeze(0)",
    after="return y",
)
