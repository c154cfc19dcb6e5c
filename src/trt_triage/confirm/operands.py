"""Inputs and attributes that suit an operator. Its ONNX schema gives types, but never shapes."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from onnx.defs import OpSchema

from trt_triage.confirm.models import MAX_WEIGHTS, SynthesisError

Shape = tuple[int, ...]

SIDE = 4
"""The length of every dimension that nothing else decides."""
RANKS = (4, 2, 3, 5, 1, 0)
# The types that TensorRT takes most readily come first, so that no other limit is met by accident.
_TYPES = ("float", "int32", "int64", "bool", "int8", "uint8", "float16")
_SPEC = re.compile(r"(\w+)(?:\[([\d, ]*)\])?(?: ?= ?([-\d.e, ]+))?")

# Inputs whose shape or values carry a meaning, as "operators: input names". * is any operator.
_INPUTS = {
    "*: axes split": "int64[1] = 1",
    "*: axis k": "int64 = 1",
    "*: training_mode": "bool = 0",
    "Attention: Q K V": "float16[1,2,16,64]",
    "BatchNormalization: scale B mean var input_mean input_var": "float[4] = 1",
    "CenterCropPad: shape": "int64[4] = 2",
    "Clip: max": "float = 6",
    "Clip Dropout Pad: min ratio constant_value": "float = 0",
    "Col2Im: image_shape block_shape": "int64[2] = 2",
    "Compress: condition": "bool[4]",
    "Conv ConvTranspose DeformConv: W": "float[4,4,1,1] = 1",
    "Conv ConvTranspose: B": "float[4] = 1",
    "DeformConv: offset": "float[4,2,4,4]",
    "AffineGrid: theta": "float[4,2,3]",
    "AffineGrid ConstantOfShape Expand Reshape: size shape input": "int64[4] = 4",
    "Expand: input": "float[4,4,4,4]",
    "BlackmanWindow HammingWindow HannWindow: size": "int64 = 8",
    "DFT STFT: input signal": "float[1,16,1]",
    "Gather GatherElements ScatterElements: indices": "int64[4,4,4,4]",
    "GatherND ScatterND: indices": "int64[4,1]",
    "GridSample: grid": "float[4,4,4,2]",
    "GroupNormalization InstanceNormalization: scale bias B": "float[4] = 1",
    "LayerNormalization RMSNormalization: Scale scale B": "float[4] = 1",
    "GRU LSTM RNN: X": "float[4,4,4]",
    "GRU: W R": "float[1,12,4] = 1",
    "LSTM: W R": "float[1,16,4] = 1",
    "RNN: W R": "float[1,4,4] = 1",
    "Mod: A B": "int32[4,4]",
    "NonMaxSuppression: boxes": "float[1,8,4]",
    "NonMaxSuppression: scores": "float[1,1,8]",
    "NonMaxSuppression: max_output_boxes_per_class": "int64 = 4",
    "NonMaxSuppression: iou_threshold score_threshold": "float = 0.5",
    "OneHot: indices": "int64[4]",
    "OneHot: depth": "int64 = 4",
    "OneHot: values": "float[2] = 0, 1",
    "Pad: pads": "int64[8] = 0, 0, 1, 1, 0, 0, 1, 1",
    "QuantizeLinear DequantizeLinear: y_scale x_scale": "float = 1",
    "Range: start delta": "int64 = 1",
    "Range: limit": "int64 = 4",
    "Resize Upsample: scales": "float[4] = 1, 1, 2, 2",
    "Resize: sizes": "int64[4] = 4, 4, 8, 8",
    "RoiAlign MaxRoiPool: rois": "float[4,4]",
    "RoiAlign: batch_indices": "int64[4]",
    "RotaryEmbedding: cos_cache sin_cache": "float[4,4,2]",
    "ScatterND: updates": "float[4,4,4,4]",
    "Slice: starts steps": "int64[1] = 1",
    "Slice TopK: ends K": "int64[1] = 2",
    "Squeeze: data": "float[4,1,4,4]",
    "STFT: frame_step frame_length": "int64 = 4",
    "Tile: repeats": "int64[4] = 2",
}
# Optional in ONNX, but TensorRT needs them, or they are what the inputs above are sized for.
EXPECTED_INPUTS = {"Slice": ("axes",), "STFT": ("frame_length",)}
_ATTRIBUTES: dict[str, object] = {
    "direction": "LEFT",
    "equation": "abcd->abdc",
    "hidden_size": SIDE,
    "kernel_shape": [2, 2],
    "num_groups": SIDE,
}
_BY_KIND: dict[OpSchema.AttrType, object] = {
    OpSchema.AttrType.INT: 1,
    OpSchema.AttrType.INTS: [2, 2],
    OpSchema.AttrType.FLOAT: 1.0,
    OpSchema.AttrType.FLOATS: [1.0],
    OpSchema.AttrType.STRING: "",
    OpSchema.AttrType.STRINGS: [""],
}


@dataclass(frozen=True)
class Operand:
    type: str
    shape: Shape | None = None
    """None leaves it to the search."""
    values: str = ""
    """With values it is an initializer, and without them an input of the graph."""
    computed: bool = False
    """It reaches the node through an Identity."""

    @classmethod
    def parse(cls, spec: str) -> "Operand":
        """`float[1,4]`, or `int64[2] = 0, 1`. A lone value fills the shape."""
        found = _SPEC.fullmatch(spec)
        if found is None:
            raise SynthesisError(f"{spec!r} describes no tensor")
        shape = tuple(map(int, re.findall(r"\d+", found[2] or "")))
        if math.prod(shape) > MAX_WEIGHTS:
            raise SynthesisError("the log's shapes are too large to stage")
        return cls(found[1], shape, found[3] or "")

    def declare(self, name: str) -> str:
        dims = f"[{','.join(map(str, self.shape))}]" if self.shape else ""
        return f"{self.type}{dims} {name}" + (f" = {{{self.values}}}" if self.values else "")


def usual_operand(schema: OpSchema, formal: OpSchema.FormalParameter) -> Operand:
    """What real models pass to this input, or else any tensor of a type that it allows."""
    for key, spec in reversed(_INPUTS.items()):
        operators, names = (part.split() for part in key.split(":"))
        if formal.name in names and (schema.name in operators or operators == ["*"]):
            return Operand.parse(spec)
    return Operand(next((t for t in _TYPES if f"tensor({t})" in formal.types), "float"))


def required_attributes(schema: OpSchema) -> dict[str, object]:
    """Graphs and tensors have no default that could stand in, and are left out."""
    return {
        name: _ATTRIBUTES.get(name, _BY_KIND[attribute.type])
        for name, attribute in sorted(schema.attributes.items())
        if (attribute.required or name == "hidden_size") and attribute.type in _BY_KIND
    }


def shape_choices() -> Iterator[tuple[Shape, Shape]]:
    """A shape for the first input and one for the others, the likeliest first."""
    yield from (((SIDE,) * rank,) * 2 for rank in RANKS)
    yield from (((SIDE,) * a, (SIDE,) * b) for a in RANKS for b in RANKS if a != b)
