"""The fields and the names that a reproducer may hold. All else is removed or renamed."""

import re
from collections.abc import Collection, Iterator
from itertools import count

from google.protobuf.message import Message
from onnx import ModelProto

_ALLOWED = {
    message: frozenset(fields.split())
    for message, fields in {
        "ModelProto": "ir_version opset_import producer_name graph functions",
        "OperatorSetIdProto": "domain version",
        "FunctionProto": "name domain overload input output attribute attribute_proto node "
        "opset_import",
        "GraphProto": "name node input output initializer sparse_initializer",
        "NodeProto": "name domain op_type overload input output attribute",
        "AttributeProto": "name ref_attr_name type f i s t g sparse_tensor tp floats ints strings "
        "tensors graphs sparse_tensors type_protos",
        "TensorProto": "name data_type dims raw_data float_data double_data int32_data int64_data "
        "uint64_data string_data",
        "SparseTensorProto": "values indices dims",
        "ValueInfoProto": "name type",
        "TypeProto": "tensor_type sequence_type map_type optional_type sparse_tensor_type",
        "Tensor": "elem_type shape",
        "SparseTensor": "elem_type shape",
        "Sequence": "elem_type",
        "Optional": "elem_type",
        "Map": "key_type value_type",
        "TensorShapeProto": "dim",
        "Dimension": "dim_value dim_param",
    }.items()
}

_IDENTIFIER = re.compile(r"[\w.:-]{0,200}")
_SCOPE = r"[\w-]{1,100}(?:\.\d+)*/"
# As TensorFlow and PyTorch name nodes: model/dense/MatMul:0, /block.1/Conv_output_0.
_SCOPED = re.compile(
    rf"(?:{_SCOPE})+[\w-]+(?::\d+)?(?:_like)?|/(?:{_SCOPE})*(?P<op>[A-Z][A-Za-z0-9]*)(?:_\w+)?"
)
_FOLDER = re.compile(
    r"(?i)(?:^|/)(?:homes?\d*|users|scratch|mnt)/|^/(?:data|tmp|opt|root|srv|usr|var|work\w*)/"
)


def children(message: Message) -> Iterator[Message]:
    for field, value in message.ListFields():
        if field.message_type:
            yield from [value] if isinstance(value, Message) else value


def parts(message: Message) -> Iterator[Message]:
    """The message, and every message inside it."""
    yield message
    for child in children(message):
        yield from parts(child)


def keep_allowed_fields(model: ModelProto) -> None:
    """Doc strings, metadata and training data go, as do fields that a later ONNX adds."""
    model.DiscardUnknownFields()
    for part in parts(model):
        for field, _ in part.ListFields():
            if field.name not in _ALLOWED[part.DESCRIPTOR.name]:
                part.ClearField(field.name)


def rename(model: ModelProto, operators: Collection[str]) -> dict[str, str]:
    """Replace every name that is not written as exporters write them, since it may hold a path.

    `operators` are those of the whole model. Returns the new names, by the old.
    """
    places = [
        (part, field.name, value)
        for part in parts(model)
        for field, value in part.ListFields()
        if field.type == field.TYPE_STRING
    ]
    names = dict.fromkeys(name for *_, value in places for name in _each(value))
    unused = (name for number in count() if (name := f"name{number}") not in names)
    new = {name: next(unused) for name in names if not _is_usual(name, operators)}
    for part, field, value in places:
        if isinstance(value, str | bytes):
            setattr(part, field, new.get(value, value))
        else:
            value[:] = [new.get(name, name) for name in value]
    return {old: name for old, name in new.items() if isinstance(old, str)}


def _each(value: str | bytes | list[str]) -> list[str | bytes]:
    return [value] if isinstance(value, str | bytes) else list(value)


def _is_usual(name: str | bytes, operators: Collection[str]) -> bool:
    if isinstance(name, bytes):  # It is not UTF-8.
        return False
    scoped = None if _FOLDER.search(name) else _SCOPED.fullmatch(name)
    is_node = scoped and (scoped["op"] is None or scoped["op"] in operators)
    return bool(is_node or _IDENTIFIER.fullmatch(name))
