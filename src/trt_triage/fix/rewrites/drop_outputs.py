"""A side output, such as a loss or an attention map, is all that needs the failing node."""

import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, require
from trt_triage.fix.editing.nodes import is_used, upstream


def edit(node: ir.Node, editor: Editor) -> None:
    graph = editor.model.graph
    needing = [value for value in graph.outputs if node in upstream([value])]
    extras = [value for value in node.outputs[1:] if is_used(value)]
    if extras and len(needing) == len(graph.outputs):
        readers = {user for value in extras for user in value.consumers()}
        needing = [v for v in graph.outputs if v in extras or readers.intersection(upstream([v]))]
    require(0 < len(needing) < len(graph.outputs))
    # Consent to another change of the interface must not cost a model its main result.
    kept = upstream([value for value in graph.outputs if value not in needing])
    require(graph.outputs[0] not in needing or node in kept or 2 * len(kept) >= len(graph))
    for value in needing:
        graph.outputs.remove(value)


REWRITE = Rewrite(
    summary="Drop the outputs that need the failing node",
    grade=Grade.INTERFACE,
    caveat="The model no longer returns them; compute them outside the engine if they matter.",
    patterns=("unsupported-operator", "extra-outputs-unsupported", "rtx-lacks-operator"),
    edit=edit,
    ops=None,
    scope="node",
    before="return logits, extra",
    after="return logits",
)
