import random

import model_cases as cases
import onnx
import pytest

from trt_triage.advise.model.context import origin_of
from trt_triage.graph.index import Graph
from trt_triage.graph.runtime.reference import Reference, ReferenceFailure
from trt_triage.graph.source import read_source
from trt_triage.graph.tracing import Tracer


@pytest.mark.parametrize(
    "make", [cases.wildcard_channels, cases.crop, cases.skip_connection, cases.position_table]
)
def test_a_trace_agrees_with_onnx_runtime(save, make):
    model, rng = make(), random.Random(0)
    tracer, reference = Tracer(Graph(model)), Reference(read_source(save(model)))
    for _ in range(25):
        n, h, w = rng.randint(1, 3), rng.choice([4, 16, 20, 21, 24, 41]), rng.randint(18, 44)
        text = make is cases.position_table
        shapes = {"x": (n, w), "mask": (n, w)} if text else {"x": (n, 3, h, w)}
        trace = tracer.at(shapes)
        try:
            expected = reference.run_at(shapes)["y"].shape
        except ReferenceFailure:
            assert trace.first_conflict(), shapes
        else:
            assert (trace.first_conflict(), trace["y"].shape) == (None, expected)


@pytest.mark.parametrize("kind", ["if", "loop"])
def test_shapes_come_out_of_subgraphs(kind):
    assert Tracer(Graph(cases.parse(cases.NESTED[kind]))).at({})["y"].shape == (2,)


def test_a_size_that_data_decides_is_unknown_until_it_is_reduced():
    trace = Tracer(Graph(cases.masked_sum())).at({"x": (3, 4)})
    assert [trace[name].shape for name in ("where", "picked", "y")] == [(2, None), (None,), ()]


def test_nodes_out_of_order_are_sorted():
    net = Graph(cases.parse("g (float[2] x) => (float[2] y) { y = Neg(r)  r = Relu(x) }"))
    assert [node.op_type for node in net.nodes] == ["Relu", "Neg"]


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
