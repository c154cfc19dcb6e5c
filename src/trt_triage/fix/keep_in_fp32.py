"""The nodes of a half-precision model that the FP16 check blames, run in float32."""

from dataclasses import replace

import onnx_ir as ir

from trt_triage.check.half import HalfCheck
from trt_triage.fix.editing import Editor, Grade, Rewrite, require
from trt_triage.fix.editing.facts import Facts
from trt_triage.fix.editing.nodes import operands, subgraphs
from trt_triage.fix.editing.retyping import run_as
from trt_triage.fix.editing.rewrite import Edited, Target, apply
from trt_triage.graph.runtime.widening import SMALLEST

T = ir.DataType
NAME = "keep-in-fp32"


def kept(facts: Facts, half: HalfCheck) -> Edited | None:
    """`half` is of the model of `facts`."""
    floors = {half.traced.graph.nodes[at].name: index for at, index in half.lost_floors.items()}

    def edit(node: ir.Node, editor: Editor) -> None:
        if node.name in floors:
            node.replace_input_with(floors[node.name], editor.constant(SMALLEST, T.FLOAT16))
            editor.assume(f"The floor of {node.name}, which the file has lost, may be 6e-08")
        _edit(node, editor)

    names = {site.node.name for fault in half.faults for site in fault.keep}
    return apply(replace(REWRITE, edit=edit), facts, Target(), names)


def _edit(node: ir.Node, editor: Editor) -> None:
    require(not subgraphs(node))
    require(any(editor.facts.dtype(v) == T.FLOAT16 for v in (*operands(node), *node.outputs)))
    editor.assume("Your data overflows no nodes but those that were found on the inputs tried")
    if node.op_type == "Cast" and node.attributes.get_int("to") == T.FLOAT16:
        node.attributes["to"] = ir.AttrInt64("to", T.FLOAT.value)
    run_as(node, T.FLOAT16, T.FLOAT, editor)


REWRITE = Rewrite(
    summary="Run the nodes that leave FP16's range in float32",
    grade=Grade.ASSUMED,
    caveat="On TensorRT 9 and 10, build with --stronglyTyped in place of --fp16, or the builder"
    " may undo it. On 8, set these layers' precision with --layerPrecisions.",
    patterns=(),
    edit=_edit,
    ops=None,
    before="",
    after="",
)
