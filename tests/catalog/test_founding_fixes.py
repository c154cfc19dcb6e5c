"""The F.pad replacements, taken from the report exactly as a user would paste them."""

import io

import onnx
import onnxruntime
import pytest
import torch
from support import diagnose
from torch.nn import functional

from trt_triage.engines import Job, embedded_engine
from trt_triage.shapes import ShapeRange

LOG = "Reshape_9: IShuffleLayer applied to shape tensor must have 0 or 1 reshape dimensions: dimensions were [-1,2]"  # noqa: E501
pytestmark = pytest.mark.filterwarnings("ignore")


def pasted(mode):
    names = {"torch": torch}
    for fix in diagnose(LOG).diagnoses[0].fixes:
        if "def pad_" in fix.code:
            exec(fix.code, names)
    return names[f"pad_{mode}"]


class WindowPadding(torch.nn.Module):
    def __init__(self, pad):
        super().__init__()
        self.pad = pad

    def forward(self, x):
        return self.pad(x, (1, (7 - x.shape[3] % 7) % 7, 0, (7 - x.shape[2] % 7) % 7))


def export(pad):
    file = io.BytesIO()
    axes = {"x": {2: "h", 3: "w"}}
    options = {"input_names": ["x"], "dynamic_axes": axes, "opset_version": 13, "dynamo": False}
    torch.onnx.export(WindowPadding(pad), (torch.rand(1, 2, 9, 10),), file, **options)
    return file.getvalue()


def integer_ranks(model):
    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(model), data_prop=True).graph
    types = [value.type.tensor_type for value in graph.value_info]
    return {len(t.shape.dim) for t in types if t.elem_type == onnx.TensorProto.INT64}


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_it_equals_f_pad(mode):
    x = torch.rand(2, 3, 9, 11)
    for pad in [(0, 0, 0, 0), (1, 2, 3, 4), (0, 5, 2, 0), (8, 8, 8, 8)]:
        assert torch.equal(pasted(mode)(x, pad), functional.pad(x, pad, mode=mode))


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_its_export_has_no_2d_shape_tensor_and_stays_dynamic(mode):
    original = WindowPadding(lambda x, pad: functional.pad(x, pad, mode=mode))
    assert 2 in integer_ranks(export(original.pad))
    model = export(pasted(mode))
    assert max(integer_ranks(model)) == 1
    session = onnxruntime.InferenceSession(model)
    for size in [(8, 8), (14, 21), (30, 17)]:
        x = torch.rand(1, 2, *size)
        assert session.run(None, {"x": x.numpy()})[0].tolist() == original(x).tolist()
    with embedded_engine() as engine:
        profile = {"x": ShapeRange((1, 2, 8, 8), (1, 2, 16, 16), (1, 2, 32, 32))}
        assert engine.run(Job(model, profile)).status == "ok"
