"""Generated graphs, held against ONNX Runtime on inputs that `fix` never saw."""

import numpy as np
import onnx
import pytest
from fix.generated import PROFILE, any_shapes, generate, runner

from trt_triage.graph.index import Graph
from trt_triage.graph.symbolic.inference import SymbolicShapes
from trt_triage.graph.tracing import Tracer
from trt_triage.shapes import profile_from_flags


def at_point(symbolic, term, point):
    """The term's value there, or None if it is unknown."""
    grid = symbolic.grid
    place = [list(grid.sizes[axis]).index(point[axis]) for axis in grid.axes(term)]
    return None if term is None else grid.tabulate(term)[0][tuple(place)]


@pytest.mark.parametrize("seed", range(60))
def test_symbolic_shapes_are_those_of_a_run(seed):
    model = generate(seed, blockers=0)
    symbolic, run = SymbolicShapes(Graph(model), PROFILE), runner(model)
    rng = np.random.default_rng(seed)
    for _ in range(25):
        shapes = any_shapes(rng)
        point = [shapes[name][index] for name, index in (a.places[0] for a in symbolic.axes.axes)]
        outputs = run({name: np.ones(shape) for name, shape in shapes.items()})
        runs = all(size in sizes for size, sizes in zip(point, symbolic.grid.sizes, strict=True))
        runs = runs and all(at_point(symbolic, c, point) for c in symbolic.conditions)
        if outputs and outputs[0].size and runs:
            inferred = [at_point(symbolic, dim, point) for dim in symbolic["y"].shape or ()]
            assert all(a in (None, b) for a, b in zip(inferred, outputs[0].shape, strict=False))
        elif outputs and outputs[0].size:
            assert overhangs(model, shapes), f"{shapes} runs, but was left out"


def overhangs(model, shapes):
    """ONNX Runtime pools over a window that is larger than its input, or turns none into some."""
    trace = Tracer(Graph(model)).at(shapes)
    conflict = trace.first_conflict()
    empty = any(trace[name].size == 0 for name in Graph(model).producer)
    return empty or (conflict and conflict.node.op_type.endswith("Pool"))


def unseen_inputs(rng, shapes):
    scale = rng.choice([0.01, 1, 30, 3e4])
    arrays = {name: rng.standard_normal(shape) * scale for name, shape in shapes.items()}
    return {
        name: array * (rng.random(array.shape) > rng.choice([0, 0.5]))
        for name, array in arrays.items()
    }


def one_at_a_time(run, inputs):
    parts = [run(inputs | {"x": sample[None]}) for sample in inputs["x"]]
    return all(parts) and [np.concatenate([part[0] for part in parts])]


@pytest.mark.parametrize("seed", range(40))
def test_what_fix_writes_by_default_equals_the_original(fix, seed):
    model = generate(seed, blockers=1 + seed % 2)
    result = fix(model, PROFILE)
    assert not any("could not be applied" in rejection.problem for rejection in result.rejected)
    if result.outcome != "fixed":
        assert result.output is None
        return
    profile = profile_from_flags(dict(flag[2:].split("=") for flag in result.trtexec_args))
    old, new = runner(model), runner(onnx.load(result.output))
    freed = any(step.rewrite == "free-batch" for step in result.rewrites)
    rng = np.random.default_rng([seed, 1])
    for _ in range(150):
        inputs = unseen_inputs(rng, any_shapes(rng, profile))
        expected = one_at_a_time(old, inputs) if freed else old(inputs)
        if (
            expected
            and expected[0].size
            and not overhangs(model, {n: a.shape for n, a in inputs.items()})
        ):
            largest = np.abs(expected[0][np.isfinite(expected[0])]).max(initial=0)
            np.testing.assert_allclose(new(inputs)[0], expected[0], 1e-3, 1e-4 * largest)
