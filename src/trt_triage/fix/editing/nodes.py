"""Reading onnx-ir graphs. A helper that does not find what it is asked for raises DoesNotFit."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from graphlib import TopologicalSorter
from typing import Any, TypeVar

import onnx_ir as ir
from numpy.typing import NDArray

from trt_triage.graph.index import reach
from trt_triage.graph.operators import REDUCTIONS

Array = NDArray[Any]
_T = TypeVar("_T")


class DoesNotFit(Exception):
    """This node is not what the rewrite is for."""


PARAMETERS: dict[str, tuple[int, ...]] = {
    "Clip": (1, 2),
    "CumSum": (1,),
    "NonMaxSuppression": (2, 3, 4),
    "OneHot": (1,),
    "Pad": (1, 2, 3),
    "Resize": (1, 2),
    "Slice": (3, 4),
    "Split": (1,),
    "Squeeze": (1,),
    "TopK": (1,),
    "Unsqueeze": (1,),
    "Upsample": (1,),
    **dict.fromkeys(REDUCTIONS, (1,)),
}
"""The small inputs that some TensorRT release accepts only as constants."""


def require(condition: object) -> None:
    if not condition:
        raise DoesNotFit


def known(thing: _T | None) -> _T:
    if thing is None:
        raise DoesNotFit
    return thing


def optional(node: ir.Node, index: int) -> ir.Value | None:
    return node.inputs[index] if index < len(node.inputs) else None


def operand(node: ir.Node, index: int = 0) -> ir.Value:
    return known(optional(node, index))


def operands(node: ir.Node) -> list[ir.Value]:
    return [value for value in node.inputs if value is not None]


def made_by(value: ir.Value | None, *ops: str) -> ir.Node | None:
    """The node that computes this value, if it is one of these standard operators."""
    node = value.producer() if value is not None else None
    return node if node is not None and node.domain == "" and node.op_type in ops else None


def behind(value: ir.Value, *ops: str) -> ir.Value:
    """Follow first inputs upstream through any run of these operators."""
    while (node := made_by(value, *ops)) is not None:
        value = operand(node)
    return value


def uncast(value: ir.Value, dtype_of: Callable[[ir.Value], ir.DataType | None]) -> ir.Value:
    """Follow a value upstream through the casts that change no number."""
    while (cast := made_by(value, "Cast")) is not None:
        source, target = dtype_of(operand(cast)), ir.DataType(known(cast.attributes.get_int("to")))
        if source is None or not _holds(target, source):
            break
        value = operand(cast)
    return value


def _holds(wide: ir.DataType, narrow: ir.DataType) -> bool:
    if narrow in (wide, ir.DataType.BOOL):
        return True
    return bool(
        wide.is_integer()
        and narrow.is_integer()
        and wide.min <= narrow.min < narrow.max <= wide.max
    )


def constant(value: ir.Value | None) -> Array | None:
    if value is None:
        return None
    tensor = ir.convenience.get_const_tensor(behind(value, "Identity"))
    return None if tensor is None else tensor.numpy()


def integers(node: ir.Node, attribute: str, index: int) -> list[int] | None:
    """A list that older opsets hold in an attribute, and newer ones in a constant input."""
    if (value := optional(node, index)) is not None:
        return [int(item) for item in known(constant(value)).flat]
    held = node.attributes.get_ints(attribute)
    return None if held is None else list(held)


def is_used(value: ir.Value) -> bool:
    return bool(value.uses()) or value.is_graph_output()


def subgraphs(node: ir.Node) -> list[ir.Graph]:
    return [a.as_graph() for a in node.attributes.values() if a.type == ir.AttributeType.GRAPH]


def upstream(values: Iterable[ir.Value]) -> list[ir.Node]:
    """Every node that these values are computed by, those inside subgraphs included."""
    return reach(_producers(values), lambda node: _producers(reads(node)))


def reads(node: ir.Node) -> list[ir.Value]:
    return operands(node) + [value for graph in subgraphs(node) for value in graph.outputs]


def in_order_of_use(
    values: list[ir.Value], needs: Callable[[ir.Node], list[ir.Value]]
) -> Iterable[ir.Node]:
    """The nodes that compute these values, each after those that it needs."""
    parents = cache(lambda node: _producers(needs(node)))
    nodes = reach(_producers(values), parents)
    return TopologicalSorter({node: parents(node) for node in nodes}).static_order()


def _producers(values: Iterable[ir.Value]) -> list[ir.Node]:
    return [node for value in values if (node := value.producer()) is not None]


def defined_values(model: ir.Model) -> Iterator[ir.Value]:
    """Each named value once, the model's own inputs and outputs first."""
    values = [*model.graph.inputs, *model.graph.outputs]
    for graph in model.graphs():
        values += [*graph.inputs, *graph.initializers.values()]
        values += [value for node in graph for value in node.outputs]
    return (value for value in dict.fromkeys(values) if value.name)


class Names:
    """Hands out names that none of the given ones has."""

    def __init__(self, taken: Iterable[str | None] = ()) -> None:
        self._taken = set(taken)

    def fresh(self, wanted: str) -> str:
        name, number = wanted, 0
        while name in self._taken:
            number += 1
            name = f"{wanted}_{number}"
        self._taken.add(name)
        return name
