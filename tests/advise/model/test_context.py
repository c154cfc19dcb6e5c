import onnx

from trt_triage.advise.model.context import origin_of


def test_the_source_line_is_the_innermost_outside_torch():
    node = onnx.NodeProto(name="node_view")
    node.metadata_props.add(
        key="pkg.torch.onnx.name_scopes", value="['', 'neck', 'neck.0', 'view']"
    )
    node.metadata_props.add(
        key="pkg.torch.onnx.stack_trace",
        value='File "/app/net.py", line 9, in forward\n    return self.neck(x)\n'
        '  File "/app/neck.py", line 31, in forward\n    x = self.conv(x)\n'
        '  File "/lib/torch/nn/modules/conv.py", line 5, in forward\n    return F.conv2d(x)',
    )
    origin = origin_of(node)
    assert (origin.module, origin.file, origin.line) == ("neck.0", "/app/neck.py", 31)
    assert origin.code == "x = self.conv(x)"


def test_the_module_is_read_from_a_torchscript_name():
    assert origin_of(onnx.NodeProto(name="/layer1/layer1.0/conv1/Conv")).module == "layer1.0.conv1"
    assert origin_of(onnx.NodeProto(name="Conv_3")) is None
