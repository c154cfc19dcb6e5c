"""The culprit follows from what a failure's pattern is about, and never from its words."""

import pytest
from model_cases import parse, profile

from trt_triage.catalog import default_catalog
from trt_triage.graph import culprits
from trt_triage.graph.index import Graph
from trt_triage.graph.tracing import TracedGraph
from trt_triage.match import Finding, examine

CASES = [
    (
        "matmul-size-mismatch",
        "(float[n,6] x) => (float[] y) <int64[2] s = {2,4}> { r = Reshape(x, s)  y = Relu(r) }",
        culprits.ShapeConflict,
        "/block/r/Reshape",
    ),
    (
        "conv-dynamic-channels",
        "(float[1,n] x) => (float[] y) { r = Relu(x)  y = BatchNormalization(r, w, w, w, w) }",
        culprits.DynamicChannels,
        "x",
    ),
    (
        "uint8-intermediate",
        "(float[n,6] x) => (uint8[] y) { u = Cast<to = 2>(x)  t = Transpose(u)  y = Flatten(t) }",
        culprits.RestrictedType,
        "/block/u/Cast",
    ),
    (
        "mixed-float-types",
        "(float16[n,6] x) => (float[] y) { y = Add(x, w) }",
        culprits.MixedTypes,
        None,
    ),
    (
        "topk-k-not-constant",
        "(float[n,6] x) => (float[] y) { k = Shape<end = 1>(x)  y, i = TopK(x, k) }",
        culprits.ComputedOperand,
        "/block/k/Shape",
    ),
    (
        "operator-needs-static-shape",
        "(float[n,6] x) => (float[] y) { i = NonZero(x)  f = Cast<to = 1>(i)  y = Relu(f) }",
        culprits.DataDependentSize,
        "/block/i/NonZero",
    ),
]


def failure_of(pattern):
    return examine(default_catalog().pattern(pattern).examples[0]).findings[0]


def at_last_node(text, failure):
    graph = Graph(parse(f"g {text}", w=(6,)))
    traced = TracedGraph(graph, profile("1x6 1x6 1x6"))
    return culprits.find_culprit(traced, graph.site(len(graph.nodes) - 1), failure)


@pytest.mark.parametrize(("pattern", "text", "kind", "name"), CASES)
def test_each_kind_is_found_only_for_a_failure_that_is_about_it(pattern, text, kind, name):
    culprit = at_last_node(text, failure_of(pattern))
    assert (type(culprit), culprit.name) == (kind, name)
    assert at_last_node(text, failure_of("unsupported-operator")) is None


def test_an_unknown_error_is_blamed_only_on_shapes_that_cannot_work():
    found = [at_last_node(text, Finding(None, None, 0, [])) for _, text, _, _ in CASES]
    assert [type(culprit) for culprit in found if culprit] == [culprits.ShapeConflict]


def test_an_index_of_another_type_is_no_mix_of_types():
    text = "(int64[n,6] x) => (float[] y) { y = Gather(w, x) }"
    assert at_last_node(text, failure_of("mixed-float-types")) is None
