"""The same computation, moved into a function, a branch or a loop."""

from onnx import TensorProto, helper


def _constant_nodes(graph):
    return [helper.make_node("Constant", [], [t.name], value=t) for t in graph.initializer]


def _outputs(model):
    return [f"{value.name}_outside" for value in model.graph.output]


def _rebuilt(model, nodes, functions=()):
    graph = helper.make_graph(nodes, "outer", model.graph.input, model.graph.output)
    for value, name in zip(graph.output, _outputs(model), strict=True):
        value.name = name
    return helper.make_model(
        graph, opset_imports=model.opset_import, ir_version=model.ir_version, functions=functions
    )


def _inner(model):
    """The graph, reading the model's inputs from the scope around it."""
    graph = model.graph
    return helper.make_graph(graph.node, "inner", [], graph.output, graph.initializer)


def in_function(model):
    graph = model.graph
    inputs, outputs = ([value.name for value in side] for side in (graph.input, graph.output))
    body = [*_constant_nodes(graph), *graph.node]
    function = helper.make_function("local", "Block", inputs, outputs, body, model.opset_import)
    call = helper.make_node("Block", inputs, _outputs(model), domain="local")
    return _rebuilt(model, [call], [function])


def in_branches(model):
    """Both branches hold it, under the same names, and the data chooses between them."""
    branch, outputs = _inner(model), _outputs(model)
    choice = helper.make_node("If", ["flag"], outputs, then_branch=branch, else_branch=branch)
    nested = _rebuilt(model, [choice])
    nested.graph.input.append(helper.make_tensor_value_info("flag", TensorProto.BOOL, []))
    return nested


def in_loop(model):
    """Two passes, whose results are stacked."""
    body = _inner(model)
    for name, dtype in (("pass", TensorProto.INT64), ("go", TensorProto.BOOL)):
        body.input.append(helper.make_tensor_value_info(name, dtype, []))
    true = helper.make_tensor("", TensorProto.BOOL, [], [True])
    body.node.append(helper.make_node("Constant", [], ["go_on"], value=true))
    body.output.insert(0, helper.make_tensor_value_info("go_on", TensorProto.BOOL, []))
    outputs = _outputs(model)
    count = helper.make_node(
        "Constant", [], ["passes"], value=helper.make_tensor("", TensorProto.INT64, [], [2])
    )
    nested = _rebuilt(model, [count, helper.make_node("Loop", ["passes", ""], outputs, body=body)])
    for value in nested.graph.output:
        value.type.tensor_type.shape.dim.insert(0, value.type.tensor_type.shape.Dimension())
    return nested


NESTINGS = [in_function, in_branches, in_loop]
