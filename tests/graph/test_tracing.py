import random

import model_cases as cases
import pytest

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
    graph = Graph(cases.parse("g (float[2] x) => (float[2] y) { y = Neg(r)  r = Relu(x) }"))
    assert [node.op_type for node in graph.nodes] == ["Relu", "Neg"]
