"""Bounds on the elements of integer tensors that hold for any input, by interval arithmetic."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import onnx_ir as ir

from trt_triage.fix.editing.nodes import behind, constant, made_by, operand, operands
from trt_triage.graph.operators import MOVEMENT
from trt_triage.graph.symbolic.inference import SymbolicShapes


class Range(NamedTuple):
    low: float = -math.inf
    high: float = math.inf

    def within(self, magnitude: float) -> bool:
        return -magnitude <= self.low and self.high <= magnitude

    def times(self, other: "Range") -> "Range":
        products = [a * b if a and b else 0 for a in self for b in other]
        return Range(min(products), max(products))


_PICKING = (MOVEMENT - {"Concat", "Pad"}) | {"Compress", "ReduceMax", "ReduceMin", "TopK"}


def exact_integers(dtype: ir.DataType) -> int:
    """A float type holds every integer up to this one."""
    return int(2 ** (dtype.mantissa_bitwidth + 1))


class Ranges:
    def __init__(self, graph: ir.Graph, symbolic: SymbolicShapes) -> None:
        self._symbolic = symbolic
        self._found: dict[ir.Value, Range] = {}
        for node in graph.all_nodes():
            for value in node.outputs if not node.domain else ():
                whole = _of_type(value)
                if math.isfinite(whole.high):
                    found = self._of_elements(value) or self._computed(node, value)
                    fits = found and whole.low <= found.low and found.high <= whole.high
                    self._found[value] = found if found and fits else whole  # Or it wraps around.

    def __getitem__(self, value: ir.Value) -> Range:
        if value not in self._found:
            fixed = constant(value) if math.isfinite(_of_type(value).high) else None
            known = fixed is not None and fixed.size and Range(int(fixed.min()), int(fixed.max()))
            self._found[value] = known or _of_type(value)
        return self._found[value]

    def _of_elements(self, value: ir.Value) -> Range | None:
        if (fixed := constant(value)) is not None:
            return Range(int(fixed.min()), int(fixed.max())) if fixed.size else None
        bounds = map(self._symbolic.grid.bounds, self._symbolic[value.name].values or (None,))
        hull = _hull(Range(*ends or ()) for ends in bounds)
        return hull if math.isfinite(hull.high) else None

    def count(self, value: ir.Value) -> Range:
        """How many elements it can have."""
        grid, shape = self._symbolic.grid, self._symbolic[value.name].shape
        return Range(0, (grid.bounds(None if shape is None else grid.product(shape)) or Range())[1])

    def _computed(self, node: ir.Node, value: ir.Value) -> Range | None:
        op, given = node.op_type, [self[item] for item in operands(node)]
        if op in ("ArgMax", "ArgMin", "NonZero") or (op == "TopK" and value.index() == 1):
            return self.count(operand(node))
        if op == "ConstantOfShape" and (fill := node.attributes.get_tensor("value")) is not None:
            return Range(*[int(fill.numpy().item())] * 2)
        if op in ("Shape", "Size"):
            return Range(0, _of_type(value).high)
        if op in ("CumSum", "ReduceSum"):
            return given[0].times(self.count(operand(node)))
        joined = made_by(behind(operand(node), "Cast"), "Concat") if op == "ReduceMin" else None
        if joined is not None and self._symbolic[value.name].info().size == 1:
            # As min(size, 1000) is exported. Only a part with elements bounds the result.
            parts = (p for p in operands(joined) if self._symbolic[p.name].info().size)
            lossless = given[0] == self[joined.outputs[0]]
            highs = [self[part].high for part in parts] if lossless else []
            return Range(given[0].low, min([given[0].high, *highs]))
        if op in _PICKING or op == "Cast":
            return given[0]
        if op == "Clip" and len(given) == 3:
            return _hull(given[1:])
        if op in ("Concat", "Range", "Where"):
            return _hull({"Concat": given, "Range": given[:2], "Where": given[1:]}[op])
        if op in ("Max", "Min"):
            return Range(*map(max if op == "Max" else min, zip(*given, strict=True)))
        return _arithmetic(op, *given) if len(given) == 2 else None


def _arithmetic(op: str, a: Range, b: Range) -> Range | None:
    dividend, divisor = (max(map(abs, ends)) for ends in (a, b))
    return {
        "Add": Range(a.low + b.low, a.high + b.high),
        "Sub": Range(a.low - b.high, a.high - b.low),
        "Mul": a.times(b),
        "Div": Range(-dividend, dividend),
        "Mod": Range(-divisor, divisor),
    }.get(op)


def _hull(ranges: Iterable[Range]) -> Range:
    lows, highs = zip(*ranges, strict=True)
    return Range(min(lows), max(highs))


def _of_type(value: ir.Value) -> Range:
    if value.dtype == ir.DataType.BOOL:
        return Range(0, 1)
    integral = value.dtype is not None and value.dtype.is_integer()
    return (
        Range(int(value.dtype.min), int(value.dtype.max)) if value.dtype and integral else Range()
    )
