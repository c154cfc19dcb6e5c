"""One node with what is known of its inputs, as the rules for shapes and values see it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto, helper

from trt_triage.graph.protos import attribute
from trt_triage.graph.symbolic.grid import Grid, Term, Varying
from trt_triage.graph.tracing import TensorInfo

Dims = tuple[Term, ...]


class Unknown(Exception):
    """A rule needs something that is not known."""


class Tensor(NamedTuple):
    dtype: int = TensorProto.UNDEFINED
    shape: Dims | None = None
    values: Dims | None = None
    """The elements of a small tensor, flattened."""

    @classmethod
    def of_info(cls, info: TensorInfo) -> "Tensor":
        return cls(info.dtype, info.shape, None if info.data is None else tuple(info.values))

    @property
    def varies(self) -> bool:
        return any(isinstance(term, Varying) for term in (*(self.shape or ()), *self.known_values))

    @property
    def known_values(self) -> Dims:
        return tuple(term for term in self.values or () if term is not None)

    def info(self) -> TensorInfo:
        """What is the same at every size."""
        dims = self.shape and tuple(dim if isinstance(dim, int) else None for dim in self.shape)
        info = TensorInfo(self.dtype, dims)  # type: ignore[arg-type]
        if (
            not self.dtype
            or self.values is None
            or info.dims is None
            or self.varies
            or None in self.values
        ):
            return info
        dtype = helper.tensor_dtype_to_np_dtype(self.dtype)
        return info.holding(np.array(self.values, dtype).reshape(info.dims))


@dataclass
class Call:
    node: NodeProto
    inputs: list[Tensor]
    opset: int
    grid: Grid
    conditions: list[Term] = field(default_factory=list)
    """Where one of these is false, the node cannot run."""

    def need(self, condition: Term) -> None:
        self.conditions.append(condition)

    def need_equal(self, first: Term, second: Term) -> Term:
        """Returns the simpler of the two."""
        self.need(self.grid.equal(first, second))
        return second if first is None or isinstance(second, int) else first

    def need_at_least(self, term: Term, least: int) -> Term:
        bounds = self.grid.bounds(term)
        if bounds is None or bounds[0] < least:
            self.need(self.grid.apply(np.greater_equal, term, least))
        return term

    def get(self, name: str, default: Any = None) -> Any:
        return attribute(self.node, name, default)

    def has(self, index: int) -> bool:
        return any(self.node.input[index : index + 1])

    def shape(self, index: int = 0) -> Dims:
        if (shape := self.inputs[index].shape) is None:
            raise Unknown
        return shape

    def values(self, index: int, name: str = "", default: Any = None) -> Dims:
        """A vector that is an input, or in older opsets the attribute `name`."""
        if not self.has(index):
            if (listed := self.get(name, default)) is None:
                raise Unknown
            return tuple(listed)
        tensor = self.inputs[index]
        if tensor.values is not None:
            return tensor.values
        if (size := tensor.info().size) is None:
            raise Unknown
        return (None,) * size

    def integers(self, index: int, name: str = "", default: Any = None) -> list[int]:
        """Such a vector, which must be the same at every size."""
        values = self.values(index, name, default)
        fixed = [value for value in values if isinstance(value, int)]
        if len(fixed) != len(values):
            raise Unknown
        return fixed
