"""The tensors that a model uses only as shapes, axes and bounds, and never as data."""

from collections import defaultdict

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto

from trt_triage.reduce.fields import parts

STANDARD_DOMAINS = ("", "ai.onnx")

_SHAPE_INPUTS = {
    "ConstantOfShape": (0,),
    "Slice": (1, 2, 3, 4),
    "Pad": (1, 3),
    "Resize": (2, 3),
    "Col2Im": (1, 2),
    "DFT": (1, 2),
    "STFT": (1, 3),
    **dict.fromkeys(("Reshape", "Expand", "Tile", "Squeeze", "Unsqueeze", "Split", "TopK"), (1,)),
    **dict.fromkeys(("CumSum", "OneHot", "Trilu", "Upsample", "AffineGrid", "CenterCropPad"), (1,)),
}
_ARITHMETIC = {
    *("Add", "Sub", "Mul", "Div", "Mod", "Neg", "Min", "Max", "Ceil", "Floor", "ReduceProd"),
    *("Cast", "Identity", "Equal", "Where", "Gather", "Slice", "Concat"),
    *("Reshape", "Squeeze", "Unsqueeze", "Transpose"),
}
"""What exporters compute shapes with."""


def shape_operands(model: ModelProto) -> set[str]:
    """A name that several subgraphs use counts only if it does in all of them."""
    data: set[str] = set()
    read: set[str] = set()
    sources: dict[str, list[str]] = defaultdict(list)
    for part in parts(model):
        if isinstance(part, GraphProto):
            data.update(value.name for value in part.output)
        elif isinstance(part, FunctionProto):
            data.update(part.output)
        elif isinstance(part, NodeProto):
            op = part.op_type if part.domain in STANDARD_DOMAINS else ""
            shapes = (1,) if op.startswith("Reduce") else _SHAPE_INPUTS.get(op, ())
            operands = [name for at, name in enumerate(part.input) if at not in shapes]
            read.update(part.input)
            if op in _ARITHMETIC and len(part.output) == 1:
                sources[part.output[0]] += operands
            else:
                data.update(operands)
    pending = [*data, *(sources.keys() - read)]
    while pending:
        data.add(name := pending.pop())
        pending += sources.pop(name, ())
    return read - data
