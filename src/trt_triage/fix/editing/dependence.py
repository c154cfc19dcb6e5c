"""Which values follow from the shapes of the inputs alone, and which from their contents."""

import onnx_ir as ir

from trt_triage.fix.editing.nodes import PARAMETERS, RANDOM, operands, optional, subgraphs

_SHAPING = {
    **{op: indices for op, indices in PARAMETERS.items() if op not in ("Clip", "CumSum")},
    "Compress": (1,),
    "ConstantOfShape": (0,),
    "Expand": (1,),
    "If": (0,),
    "NonMaxSuppression": (0, 1, 2, 3, 4),
    "NonZero": (0,),
    "Pad": (1, 3),
    "Range": (0, 1, 2),
    "Reshape": (1,),
    "Resize": (1, 2, 3),
    "Slice": (1, 2, 3, 4),
    "Tile": (1,),
    "Unique": (0,),
}
"""The inputs whose contents decide the shape of the result."""


class Dependence:
    """The names of the values whose contents, and whose shapes, can change with the data."""

    def __init__(self, graph: ir.Graph) -> None:
        self.contents: set[str | None] = set()
        self.shapes: set[str | None] = set()
        self._visit(graph)

    def _visit(self, graph: ir.Graph) -> None:
        self.contents.update(value.name for value in graph.inputs if not value.is_initializer())
        for node in graph:
            shape_varies = any(value.name in self.shapes for value in operands(node))
            results = []
            for inner in subgraphs(node):
                if shape_varies:
                    self.shapes.update(value.name for value in inner.inputs)
                self._visit(inner)
                results += [value.name for value in inner.outputs]
            names = [value.name for value in node.outputs]
            if node.op_type in ("Shape", "Size"):
                self.contents.update(names if shape_varies else ())
                continue
            if shape_varies or self.shapes.intersection(results) or self._shapes_by_data(node):
                self.shapes.update(names)
                self.contents.update(names)
            elif node.op_type in RANDOM or (
                self.contents.intersection([*results, *(v.name for v in operands(node))])
            ):
                self.contents.update(names)

    def _shapes_by_data(self, node: ir.Node) -> bool:
        stacks_iterations = node.op_type == "Loop" and len(node.outputs) > len(node.inputs) - 2
        if node.domain or stacks_iterations:
            return True
        shaping = (optional(node, index) for index in _SHAPING.get(node.op_type, ()))
        return any(value is not None and value.name in self.contents for value in shaping)
