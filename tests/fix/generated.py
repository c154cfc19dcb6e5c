"""Seeded graphs made of what exporters write, and a comparison that shares no code with `fix`."""

import random

import numpy as np
import onnxruntime
from fix.rewrite_cases import parse
from onnx.helper import tensor_dtype_to_np_dtype

from trt_triage.shapes import ShapeRange

PROFILE = {
    "x": ShapeRange((1, 4, 3, 3), (2, 4, 8, 8), (5, 4, 21, 21)),
    "other": ShapeRange((3,), (8,), (21,)),
}


class Graph:
    """A float tensor of rank 4 goes from step to step. `other` has a length of its own."""

    def __init__(self, seed):
        self.random, self.lines, self.x = random.Random(seed), [], "x"
        self.pick = lambda *choices: self.random.choice(choices)

    def op(self, call, outputs=1):
        names = [f"v{len(self.lines)}_{index}" for index in range(outputs)]
        self.lines.append(f"{', '.join(names)} = {call}")
        return names[0]

    def ints(self, *values):
        return self.op(f"Constant <value_ints = {list(values)}> ()")

    def number(self, value):
        return self.op(f"Constant <value_float = {float(value)}> ()")

    def dim(self, axis, of=None):
        return self.op(f"Shape <start = {axis}, end = {axis + 1}> ({of or self.x})")

    def size(self):
        """A number that is computed from shapes."""
        size = self.pick(self.dim(2), self.dim(3), self.dim(0), self.dim(0, "other"))
        for _ in range(self.pick(0, 1, 1, 2)):
            term = self.pick(
                self.ints(self.pick(2, 3, 7, 13, 30)), self.dim(3), self.dim(0, "other")
            )
            term = self.op(f"Max ({term}, {self.ints(1)})")
            size = self.op(
                f"{self.pick('Add', 'Div', 'Mod', 'Min', 'Max', 'Mul')} ({size}, {term})"
            )
        return size

    def joined(self, *parts):
        return self.op(f"Concat <axis = 0> ({', '.join(parts)})")

    def model(self):
        head = "g (float[n, 4, h, w] x, float[m] other) => (float[] y)"
        body = "\n".join(self.lines)
        return parse(f"{head} {{ {body}\n y = Identity ({self.x}) }}", 18)


def pooled(g):
    kernel, stride, pad = g.pick(2, 3), g.pick(1, 2, 3), g.pick(0, 1)
    return g.op(
        f"{g.pick('MaxPool', 'AveragePool')} <kernel_shape = [{kernel}, 1],"
        f" strides = [{stride}, 1],"
        f" pads = [{pad}, 0, {g.pick(0, 1)}, 0], ceil_mode = {g.pick(0, 1)}> ({g.x})"
    )


def sliced(g):
    start, end = g.pick(0, 1, -1, -5, 30), g.pick(g.size(), g.ints(g.pick(-1, 4, -99)))
    first, axis, step = g.ints(start), g.ints(g.pick(0, 2, 3)), g.ints(g.pick(1, 1, 2, -1))
    return g.op(f"Slice ({g.x}, {first}, {end}, {axis}, {step})")


def resized(g):
    scales = g.op(f"Constant <value_floats = [1.0, 1.0, {g.pick(0.7, 1.3, 2.0)}, 1.1]> ()")
    return g.op(f"Resize ({g.x}, , {scales})")


def viewed(g):
    last = g.pick(g.ints(2), g.ints(3), g.dim(2), g.op(f"Max ({g.size()}, {g.ints(1)})"))
    return g.op(f"Reshape ({g.x}, {g.joined(g.pick(g.ints(0), g.dim(0)), g.ints(4, -1), last)})")


def padded(g):
    amount = g.op(f"Min ({g.size()}, {g.ints(g.pick(1, 3, 9))})")
    return g.op(f"Pad ({g.x}, {g.joined(g.ints(0, 0, g.pick(0, 1, -1), 0, 0, 0, 0), amount)})")


def transposed(g):
    return g.op(f"Transpose <perm = {g.pick([0, 1, 3, 2], [0, 1, 3, 2], [2, 1, 0, 3])}> ({g.x})")


def combined(g):
    return g.op(f"{g.pick('Add', 'MatMul')} ({g.x}, {g.pick(g.x, transposed(g))})")


def mixed_along(g):
    axis = g.pick(0, 1, 2, 3)
    reduced = g.op(f"ReduceMax ({g.x}, {g.ints(axis)})")
    bounded = g.op(f"Max ({reduced}, {g.number(g.pick(-9, 10, 1e6))})")
    return g.op(
        g.pick(
            f"Softmax <axis = {axis}> ({g.x})",
            f"Sub ({g.x}, {bounded})",
            f"Concat <axis = {g.pick(0, 2)}> ({g.x}, {g.x})",
            f"Mul ({g.x}, {g.op(f'Cast <to = 1> ({g.size()})')})",
        )
    )


SHAPING = [pooled, sliced, resized, viewed, padded, transposed, combined, mixed_along]


def branch(g):
    """Its branches differ in rank, so TensorRT refuses it."""
    test = g.op(f"{g.pick('Equal', 'Equal', 'Less')} ({g.size()}, {g.ints(g.pick(1, 2, 17, 40))})")
    tag, first = len(g.lines), g.ints(0)
    taken = g.op(
        f"If ({test}) <then_branch = a () => (float[] a{tag})"
        f" {{ a{tag} = Unsqueeze ({g.x}, {first}) }},"
        f" else_branch = b () => (float[] b{tag}) {{ b{tag} = Neg ({g.x}) }}>"
    )
    return g.op(f"Reshape ({taken}, {g.op(f'Shape ({g.x})')})")


def squeezed(g):
    after = g.op(f"{g.pick('Relu', 'Softmax', 'Softmax <axis = 0>')} ({g.op(f'Squeeze ({g.x})')})")
    return g.op(f"Reshape ({after}, {g.op(f'Shape ({g.x})')})")


def frozen_view(g):
    view = g.op(f"Reshape ({g.x}, {g.joined(g.ints(1), g.dim(1), g.dim(2), g.dim(3))})")
    return g.op(f"Relu ({view})")


def masked_update(g):
    mask = g.op(f"Greater ({g.op(f'Abs ({g.x})')}, {g.number(g.pick(0, 1))})")
    at = g.op(f"Transpose ({g.op(f'NonZero ({mask})')})")
    picked = g.op(f"GatherND ({g.x}, {at})")
    if g.pick(0, 1):
        above = g.op(f"Ceil ({g.op(f'Abs ({picked})')})")
        whole = g.op(f"Cast <to = 7> ({above})")
        picked = g.op(f"Cast <to = 1> ({g.op(f'Div ({g.ints(100)}, {whole})')})")
    updates = g.op(f"{g.pick('Reciprocal', 'Neg')} ({picked})")
    return g.op(f"ScatterND ({g.x}, {at}, {updates})")


def integer_work(g):
    whole = g.op(f"Cast <to = 6> ({g.op(f'Clip ({g.x}, {g.number(-1e9)}, {g.number(1e9)})')})")
    turned = g.op(f"Transpose <perm = [0, 1, 3, 2]> ({whole})")
    bits = g.op(f"Cast <to = 6> ({g.ints(g.pick(5, 108))})")
    result = g.op(g.pick(f"MatMul ({whole}, {turned})", f"BitwiseXor ({whole}, {bits})"))
    return g.op(f"Cast <to = 1> ({g.op(f'Mod ({result}, {bits})')})")


def antialiased(g):
    sizes = g.joined(g.dim(0), g.dim(1), g.ints(g.pick(2, 5, 30), g.pick(2, 4)))
    mode = f'mode = "{g.pick("linear", "cubic")}", exclude_outside = {g.pick(0, 1)}'
    return g.op(f"Resize <antialias = 1, {mode}> ({g.x}, , , {sizes})")


BLOCKING = [branch, branch, squeezed, frozen_view, masked_update, integer_work, antialiased]


def generate(seed, blockers):
    graph = Graph(seed)
    steps = [graph.pick(*SHAPING) for _ in range(graph.pick(1, 2) + 2 * (not blockers))]
    steps += [graph.pick(*BLOCKING) for _ in range(blockers)]
    graph.random.shuffle(steps)
    for step in steps:
        graph.x = step(graph)
    return graph.model()


def any_shapes(rng, profile=PROFILE):
    return {
        name: tuple(
            int(rng.integers(low, high + 1)) for low, high in zip(s.min, s.max, strict=True)
        )
        for name, s in profile.items()
    }


def runner(model):
    """Gives the outputs, or None where the model refuses the inputs."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def run(inputs):
        types = {v.name: v.type.tensor_type.elem_type for v in model.graph.input}
        typed = {n: np.asarray(a, tensor_dtype_to_np_dtype(types[n])) for n, a in inputs.items()}
        try:
            return session.run(None, typed)
        except Exception:
            return None

    return run
