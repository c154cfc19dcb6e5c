"""Bring the nodes of functions and subgraphs into the top graph, where they can be cut out."""

from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, checker, helper, inliner

from trt_triage.graph.index import Graph
from trt_triage.graph.protos import copy_of, subgraph, walk
from trt_triage.graph.tracing import TracedGraph


def without_functions(model: ModelProto) -> ModelProto:
    """The model itself, if it has no functions or they cannot be inlined."""
    if not model.functions or recursive_function(model):
        return model
    try:
        return inliner.inline_local_functions(model)
    except (checker.ValidationError, RuntimeError, ValueError):
        return model


def recursive_function(model: ModelProto) -> str | None:
    """The name of a function that calls itself, directly or not."""
    calls = {
        (function.domain, function.name): {(n.domain, n.op_type) for n in walk(function.node)}
        for function in model.functions
    }
    try:
        TopologicalSorter(calls).prepare()
    except CycleError as error:
        return str(error.args[1][0][1])
    return None


def can_hoist(node: NodeProto) -> bool:
    bodies = {"If": ("then_branch", "else_branch"), "Loop": ("body",)}.get(node.op_type)
    return bodies is not None and all(subgraph(node, body).output for body in bodies)


def hoisted(traced: TracedGraph, places: Collection[int]) -> Graph:
    """Replace these Ifs by their branches and these Loops by one pass of their bodies.

    The result computes something else, but each node sees the types and shapes that it did.
    """
    graph, model = traced.graph, copy_of(traced.graph.model)
    outer = model.graph
    replaced = {graph.nodes[at].output[0] for at in places}
    nodes = []
    for node in outer.node:
        if not node.output or node.output[0] not in replaced:
            nodes.append(node)
        elif node.op_type == "If":
            # TensorRT looks at both branches, unless the condition is a constant.
            condition = node.input[0]
            nodes += _branches(
                node, outer, traced.opt[condition].values, graph.is_constant(condition)
            )
        else:
            nodes += _one_pass(node, outer)
    flat = GraphProto(node=nodes)
    outer.ClearField("node")
    outer.node.extend(flat.node)
    return Graph(model)


def _branches(
    node: NodeProto, outer: GraphProto, condition: list[bool], fixed: bool
) -> list[NodeProto]:
    """What follows reads the branch that is taken or, if data decides that, the longer one."""
    branches = [subgraph(node, "then_branch"), subgraph(node, "else_branch")]
    # The shorter is usually a special case, such as an empty result for no boxes.
    if not condition[0] if condition else len(branches[0].node) < len(branches[1].node):
        branches.reverse()
    if condition and fixed:
        branches = branches[:1]
    elif _defined(branches[0]) & _defined(branches[1]):  # Siblings may share names; one graph not.
        _rename(branches[1], {name: f"{name}_else" for name in _defined(branches[1])})
    outer.initializer.extend(tensor for branch in branches for tensor in branch.initializer)
    results = zip(branches[0].output, node.output, strict=False)
    return [n for branch in branches for n in branch.node] + [_copy(r.name, o) for r, o in results]


def _one_pass(node: NodeProto, outer: GraphProto) -> list[NodeProto]:
    body = subgraph(node, "body")
    counters = zip(body.input, ((TensorProto.INT64, 0), (TensorProto.BOOL, 1)), strict=False)
    outer.initializer.extend(helper.make_tensor(v.name, t, [], [x]) for v, (t, x) in counters)
    outer.initializer.extend(body.initializer)
    carried = list(zip(node.input[2:], body.input[2:], strict=False))
    results = list(zip(body.output[1:], node.output, strict=False))
    # A stacked output gains an axis, which is not worth imitating: it is left undefined.
    return [
        *(_copy(initial, value.name) for initial, value in carried),
        *body.node,
        *(_copy(result.name, name) for result, name in results[: len(carried)]),
    ]


def _copy(source: str, target: str) -> NodeProto:
    return helper.make_node("Identity", [source], [target])


def _defined(graph: GraphProto) -> set[str]:
    outputs = {name for node in graph.node for name in node.output if name}
    return outputs | {tensor.name for tensor in graph.initializer}


def _rename(graph: GraphProto, names: dict[str, str]) -> None:
    for node in walk(graph.node):
        for field in (node.input, node.output):
            field[:] = [names.get(name, name) for name in field]
    for value in (*graph.initializer, *graph.output):
        value.name = names.get(value.name, value.name)
