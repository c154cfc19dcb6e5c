"""Every place where a model holds values, which of those are harmless, and their stand-ins."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray
from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto, defs
from onnx.external_data_helper import uses_external_data
from onnx.numpy_helper import from_array, to_array

from trt_triage.graph import weights
from trt_triage.graph.protos import element_count, label
from trt_triage.reduce.fields import children
from trt_triage.reduce.shape_operands import STANDARD_DOMAINS, shape_operands

SHAPE_LENGTH = 16
"""The pads of a tensor of the highest rank."""
_LARGEST_SETTING = 1 << 14
_PLAIN = (0, 1, -1)
_TEXT = b"0"
_FIELDS = {"f", "i", "s", "floats", "ints", "strings", "raw_data", *weights.TYPED_FIELDS}
_DATA_IN_ATTRIBUTES = ("Constant", "TfIdfVectorizer", "StringNormalizer", "RegexFullMatch")
_KNOWN_TEXT = {
    "equation": re.compile(r"(?:[A-Za-z]{0,8}(?:\.\.\.)?[A-Za-z]{0,8} ?(?:, ?|-> ?|$)){1,8}"),
    "plugin_version": re.compile(r"\d{1,3}"),
}


@dataclass
class Value:
    """A tensor, or an attribute's numbers and strings, that may tell something of the user's."""

    holder: TensorProto | AttributeProto
    name: str
    is_shape: bool = False
    """The model uses it only as a shape, axes or bounds."""
    default: AttributeProto | None = None

    @property
    def elements(self) -> list[Any]:
        """Numbers and strings. Bytes that are not the tensor's numbers count one by one."""
        if (array := _array(self.holder)) is not None:
            return list(array.ravel().tolist())
        stored = _stored(self.holder).items()
        return [e for name, value in stored for e in ([value] if len(name) == 1 else value)]

    @property
    def count(self) -> int:
        """Of numbers, and of bytes in strings."""
        return sum(len(element) if isinstance(element, bytes) else 1 for element in self.elements)

    def replace(self, number: int) -> None:
        """Make every element this number, 0 or 1. Sizes stay, since they can be what fails."""
        holder = self.holder
        if self.default and self.default.name:
            holder.CopyFrom(self.default)
        elif (array := _array(holder)) is not None:
            holder.CopyFrom(from_array(np.full_like(array, number), holder.name))
        else:
            for name, value in _stored(holder).items():
                if name == "raw_data":
                    holder.raw_data = bytes([weights.FILLER * number]) * len(value)
                elif len(name) == 1:
                    setattr(holder, name, _stand_in(value, number))
                else:
                    value[:] = [_stand_in(element, number) for element in value]


def telling_values(model: ModelProto) -> list[Value]:
    """All but those known to tell nothing, in an order that copies of the model share."""
    return [value for value in _values(model) if not _is_blank(value.holder)]


def _values(model: ModelProto) -> Iterator[Value]:
    shapes = shape_operands(model)
    opset = max((o.version for o in model.opset_import if o.domain in STANDARD_DOMAINS), default=1)
    for holder, name, rule in _holders(model, "", opset):
        is_shape = name in shapes and _is_short_list(holder)
        yield Value(holder, name, is_shape, rule and rule.default_value)


def _holders(
    part: Message, name: str, opset: int
) -> Iterator[tuple[TensorProto | AttributeProto, str, Any]]:
    """Each with what to call it, and its rule in the operator's schema. Settings are left out."""
    if isinstance(part, TensorProto):
        yield part, name or part.name, None
        return
    for inner in children(part):
        if not isinstance(inner, AttributeProto):
            yield from _holders(inner, "" if isinstance(inner, GraphProto) else name, opset)
            continue
        schema = _schema_of(part, opset)
        rule = schema.attributes.get(inner.name) if schema else None
        if not _is_setting(inner, schema, rule):
            yield inner, _name_of(inner, part), rule
        yield from _holders(inner, _name_of(inner, part), opset)


def _name_of(field: AttributeProto, owner: NodeProto | FunctionProto) -> str:
    if isinstance(owner, FunctionProto):
        return f"{field.name} of {owner.name}"
    is_constant = owner.op_type == "Constant" and field.name.startswith("value") and owner.output
    return str(owner.output[0]) if is_constant else f"{field.name} of {label(owner)}"


def _schema_of(owner: Message, opset: int) -> defs.OpSchema | None:
    """Only for a standard operator whose attributes are settings, and not data."""
    if not isinstance(owner, NodeProto) or owner.domain not in STANDARD_DOMAINS:
        return None
    opset = min(max(opset, 0), defs.onnx_opset_version())
    known = owner.op_type not in _DATA_IN_ATTRIBUTES and defs.has(owner.op_type, opset)
    return defs.get_schema(owner.op_type, opset) if known else None


def _is_setting(field: AttributeProto, schema: defs.OpSchema | None, rule: Any) -> bool:
    """A size, an axis or a mode of a standard operator, or the default that ONNX gives."""
    stored = _stored(field)
    if (form := _KNOWN_TEXT.get(field.name)) and stored.keys() == {"s"}:
        is_known = schema or field.name == "plugin_version"
        return bool(is_known and form.fullmatch(field.s.decode(errors="replace")))
    if schema is None or rule is None or len(stored) != 1:
        return False
    elements = Value(field, "").elements
    if stored.keys() <= {"f", "floats"}:
        return elements == Value(rule.default_value, "").elements
    if stored.keys() <= {"i", "ints"}:
        small = all(abs(number) <= _LARGEST_SETTING for number in elements)
        return small and len(elements) <= SHAPE_LENGTH
    documented = re.findall(rb"\w+", f"{rule.description} {schema.doc}".encode())
    return set(elements) <= set(documented) and len(elements) <= SHAPE_LENGTH


def _is_blank(holder: TensorProto | AttributeProto) -> bool:
    """It holds one plain number or letter, however often."""
    if (array := _array(holder)) is not None and holder.raw_data:
        plain = (np.full(array.shape, number).astype(array.dtype) for number in _PLAIN)
        if any(from_array(values).raw_data == holder.raw_data for values in plain):
            return True
    return all(_is_blank_field(name, value) for name, value in _stored(holder).items())


def _is_blank_field(name: str, value: Any) -> bool:
    if name == "raw_data":
        return any(value.count(byte) == len(value) for byte in (0, weights.FILLER))
    elements = [value] if len(name) == 1 else value
    if isinstance(elements[0], bytes):
        return not any(text.strip(_TEXT) for text in elements)
    return elements[0] in _PLAIN and len(set(elements)) == 1


def _is_short_list(holder: TensorProto | AttributeProto) -> bool:
    """Nothing but a few numbers."""
    if isinstance(holder, AttributeProto):
        return _stored(holder).keys() in ({"i"}, {"ints"}) and len(holder.ints) <= SHAPE_LENGTH
    return element_count(holder) <= SHAPE_LENGTH and _array(holder) is not None


def _stored(holder: TensorProto | AttributeProto) -> dict[str, Any]:
    """The fields that hold values, whatever the declared type says. A scalar's name is a letter."""
    return {field.name: value for field, value in holder.ListFields() if field.name in _FIELDS}


def _array(holder: TensorProto | AttributeProto) -> NDArray[Any] | None:
    """A small tensor's numbers, if they are all that it stores."""
    if isinstance(holder, AttributeProto) or uses_external_data(holder):
        return None
    if weights.is_weight(holder) or holder.string_data or len(_stored(holder)) != 1:
        return None
    try:
        array = to_array(holder)
    except (ValueError, TypeError, KeyError):  # Its data does not fit its shape or type.
        return None
    ((name, stored),) = _stored(holder).items()
    room = len(from_array(array).raw_data) if name == "raw_data" else array.size
    return array if len(stored) <= room and min(holder.dims, default=0) >= 0 else None


def _stand_in(element: object, number: int) -> object:
    return _TEXT * len(element) if isinstance(element, bytes) else number
