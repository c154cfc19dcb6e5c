"""What is known of one tensor."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, TypeProto, helper, numpy_helper
from onnx.external_data_helper import uses_external_data

from trt_triage.graph.protos import element_count

VALUE_LIMIT = 64
"""Values are followed up to this many elements, which is enough for shapes, pads and scales."""

_VALUE_TYPES = {
    TensorProto.BOOL,
    TensorProto.INT8,
    TensorProto.UINT8,
    TensorProto.INT32,
    TensorProto.INT64,
    TensorProto.FLOAT16,
    TensorProto.FLOAT,
    TensorProto.DOUBLE,
}

Dims = tuple[int | None, ...]


class TensorInfo(NamedTuple):
    dtype: int = TensorProto.UNDEFINED
    shape: Dims | None = None
    """None for an unknown rank, or in place of a dimension that depends on data."""
    data: bytes | None = None
    container: bytes = b""
    """The serialized type of a sequence or an optional, which are not tensors."""

    @classmethod
    def of_type(cls, proto: TypeProto) -> "TensorInfo":
        if not proto.HasField("tensor_type"):
            return cls(container=proto.SerializeToString())
        tensor = proto.tensor_type
        dims = tuple(d.dim_value if d.HasField("dim_value") else None for d in tensor.shape.dim)
        return cls(tensor.elem_type, dims if tensor.HasField("shape") else None)

    @classmethod
    def of_tensor(cls, tensor: TensorProto) -> "TensorInfo":
        info = cls(tensor.data_type, tuple(tensor.dims))
        small = element_count(tensor) <= VALUE_LIMIT and not uses_external_data(tensor)
        try:
            return info.holding(numpy_helper.to_array(tensor)) if small else info
        except (ValueError, TypeError, KeyError):  # Its data does not fit its shape or type.
            return info

    def holding(self, array: Any) -> "TensorInfo":
        if self.dtype not in _VALUE_TYPES or np.size(array) > VALUE_LIMIT:
            return self
        array = np.asarray(array, helper.tensor_dtype_to_np_dtype(self.dtype))
        return TensorInfo(self.dtype, array.shape, array.tobytes())

    @property
    def typed(self) -> bool:
        """Its type and rank are known, so it could be declared as an input."""
        return bool(self.dtype) and self.shape is not None

    @property
    def dims(self) -> tuple[int, ...] | None:
        """The shape, if all of it is known."""
        known = tuple(dim for dim in self.shape or () if dim is not None)
        return known if known == self.shape else None

    @property
    def size(self) -> int | None:
        return None if self.dims is None else math.prod(self.dims)

    @property
    def nbytes(self) -> int:
        """0 if the size is unknown."""
        typed = self.dtype in helper.get_all_tensor_dtypes()
        return (self.size or 0) * (
            helper.tensor_dtype_to_np_dtype(self.dtype).itemsize if typed else 4
        )

    @property
    def values(self) -> list[Any]:
        """The elements, or none if they are unknown."""
        return [] if self.data is None else list(self.array().ravel().tolist())

    def array(self) -> NDArray[Any]:
        dtype = helper.tensor_dtype_to_np_dtype(self.dtype)
        return np.frombuffer(self.data or b"", dtype).reshape(self.dims or ())

    def tensor(self, name: str) -> TensorProto:
        return TensorProto(name=name, data_type=self.dtype, dims=self.dims, raw_data=self.data)

    def type_proto(self) -> TypeProto:
        if self.container:
            return TypeProto.FromString(self.container)  # type: ignore[no-any-return]
        return helper.make_tensor_type_proto(self.dtype, self.shape)

    def blurred(self) -> "TensorInfo":
        """Only its type and rank."""
        return TensorInfo(
            self.dtype, self.shape and (None,) * len(self.shape), None, self.container
        )

    def merged(self, other: "TensorInfo") -> "TensorInfo":
        """What holds for a tensor that may be either."""
        if self == other:
            return self
        if self.shape is None or other.shape is None or len(self.shape) != len(other.shape):
            return TensorInfo(self.dtype or other.dtype)
        pairs = zip(self.shape, other.shape, strict=True)
        return TensorInfo(self.dtype, tuple(a if a == b else None for a, b in pairs))

    @property
    def type_name(self) -> str:
        known = self.dtype in TensorProto.DataType.values()
        return str(TensorProto.DataType.Name(self.dtype)).lower() if known else "undefined"
