"""Whether a rewritten model still computes what the original did.

This can refute a rewrite, and never prove one. So the inputs are chosen to be hard to pass.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper
from onnx.external_data_helper import uses_external_data
from onnx.reference import ReferenceEvaluator

from trt_triage.fix.frozen_batch import Batch
from trt_triage.graph.operators import RANDOM
from trt_triage.graph.points import Point, bounds, mixed, odd
from trt_triage.graph.protos import copy_of, element_count, runtime_inputs, tensors, walk
from trt_triage.graph.runtime.reference import Reference, ReferenceFailure
from trt_triage.graph.runtime.samples import Arrays, Data, sample_inputs
from trt_triage.graph.runtime.tolerance import TOLERANCE, differences
from trt_triage.graph.source import Source, inline
from trt_triage.graph.symbolic.inference import SymbolicShapes
from trt_triage.shapes import Profile, Shape

HALF_TOLERANCE = 2e-2
_HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
_EVALUATOR_ELEMENTS = 5_000_000
"""ONNX's own evaluator is plain NumPy: with more weights than this it takes minutes."""
_KEPT_BYTES = 1 << 28
"""Of the original's outputs at the further shapes."""

_Runner = Callable[[Arrays], Arrays]


class Difference(NamedTuple):
    kind: Literal["error", "outputs", "shape", "type", "values"]
    output: str = ""
    got: Any = None
    """The error, the shape, the type or the largest difference."""
    expected: Any = None


@dataclass
class Comparison:
    """A rewritten model against the original, on one sample."""

    point: str
    data: Data
    shapes: dict[str, Shape]
    elements: int = 0
    difference: float = 0.0
    problem: Difference | None = None

    @property
    def ran(self) -> bool:
        return self.problem is None or self.problem.kind != "error"


def refutes(result: Comparison, assumed: bool, lossy: bool) -> bool:
    """Awkward data may break what was assumed of the data. That is reported, and no surprise."""
    expected = lossy or (assumed and result.data != "typical")
    return bool(result.problem) and not (expected and result.ran)


class _Sample(NamedTuple):
    point: str
    data: Data
    inputs: Arrays
    outputs: Arrays


class Baseline:
    """The original's outputs at many shapes, and at one of them for each kind of data.

    Raises ReferenceFailure if the original cannot be run at the profile's own three points.
    """

    def __init__(
        self,
        source: Source,
        profile: Profile,
        batch: Batch | None = None,
        sizes_of: Source | None = None,
    ) -> None:
        """`batch` is the only one that the original takes. `sizes_of` then takes the profile's."""
        self._source, self._batch, self._graph = source, batch, source.proto.graph
        typed = [tensor.data_type for tensor in tensors(source.proto)]
        typed += [value.type.tensor_type.elem_type for value in self._graph.output]
        self._tolerance = HALF_TOLERANCE if set(typed) & set(_HALVES) else TOLERANCE
        self._random = bool(_random_nodes(source.proto))
        self.runtime, run = _runner(source, batch)
        self._samples: list[_Sample] = []
        for label, point in bounds(profile).items():
            self._samples.append(self._typical(run, label, point))
        self._sizes_of, self._profile = sizes_of or source, profile
        self._run: _Runner | None = run

    def _complete(self) -> None:
        """The further samples wait for a comparison. Many baselines only show that a model runs."""
        if self._run is None:
            return
        self._add_shapes(self._run, SymbolicShapes(self._sizes_of.graph, self._profile))
        self._run = None
        if self._random:  # Each run moves its generators on, even one that fails.
            _, run = _runner(self._source, self._batch)
            self._samples = [s._replace(outputs=run(s.inputs)) for s in self._samples]

    def _add_shapes(self, run: _Runner, symbolic: SymbolicShapes) -> None:
        seen = list(bounds(symbolic.profile).values())
        small = "min", seen[0]
        for point in odd(symbolic):
            with suppress(ReferenceFailure):
                if point not in seen:
                    self._samples.append(self._typical(run, "odd", point))
                    seen.append(point)
                small = ("min", "opt", "max", "odd")[seen.index(point)], point
                break
        for data in get_args(Data)[1:]:
            self._samples += list(self._awkward(run, *small, data))[:1]
        room = _KEPT_BYTES
        for point in mixed(symbolic):
            with suppress(ReferenceFailure):
                if point not in seen and room > 0:
                    seen.append(point)
                    self._samples.append(sample := self._typical(run, "mixed", point))
                    room -= sum(
                        _flat(a).nbytes for a in (*sample.inputs.values(), *sample.outputs.values())
                    )

    def _typical(self, run: _Runner, label: str, point: Point) -> _Sample:
        """Some models fail, or give NaN, unless floats are in 0..1 and integers are not 0."""
        inputs = sample_inputs(self._graph, point, len(self._samples))
        with suppress(ReferenceFailure):
            outputs = run(inputs)
            if not any(_has_nan(_flat(output)) for output in outputs.values()):
                return _Sample(label, "typical", inputs, outputs)
        inputs = {n: np.asarray(a % 1) if a.dtype.kind == "f" else a for n, a in inputs.items()}
        with suppress(ReferenceFailure):
            return _Sample(label, "typical", inputs, run(inputs))
        inputs = {
            n: np.asarray(a + (a == 0), a.dtype) if a.dtype.kind in "iu" else a
            for n, a in inputs.items()
        }
        return _Sample(label, "typical", inputs, run(inputs))

    def _awkward(self, run: _Runner, label: str, point: Point, data: Data) -> Iterator[_Sample]:
        """Such data in all inputs or, since an index may not be any number, in the floats alone."""
        inputs, typical = (sample_inputs(self._graph, point, 0, d) for d in (data, "typical"))
        floats = {name: array for name, array in inputs.items() if array.dtype.kind == "f"}
        for tried in (inputs, typical | floats)[: 1 + (0 < len(floats) < len(inputs))]:
            with suppress(ReferenceFailure):
                yield _Sample(label, data, tried, run(tried))
                return

    def compare(self, candidate: Source, new_interface: bool = False) -> list[Comparison]:
        """With `new_interface`, types, dimensions of 1 and the set of outputs may differ."""
        self._complete()
        return self._compare(self._samples, candidate, new_interface)

    def glance(self, candidate: Source, new_interface: bool = False) -> list[Comparison]:
        """At the smallest shapes alone. Most edits that are wrong show it there."""
        if self._random:
            return self.compare(candidate, new_interface)
        return self._compare(self._samples[:1], candidate, new_interface)

    def _compare(
        self, samples: list[_Sample], candidate: Source, new_interface: bool
    ) -> list[Comparison]:
        dtypes = {
            value.name: helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            for value in runtime_inputs(candidate.proto.graph)
        }
        results, run = [], None
        for sample in samples:
            inputs = sample.inputs
            if new_interface:
                inputs = {name: inputs[name].astype(dtype) for name, dtype in dtypes.items()}
            shapes = {name: array.shape for name, array in inputs.items()}
            result = Comparison(sample.point, sample.data, shapes)
            try:
                run = run or _runner(candidate)[1]
                self._measure(result, sample.outputs, run(inputs), new_interface)
            except ReferenceFailure as failure:
                result.problem = Difference("error", got=failure)
            results.append(result)
        pairs = zip(results, samples, strict=True)
        return [r for r, sample in pairs if not (r.problem and r.ran and self._is_unstable(sample))]

    def _is_unstable(self, sample: _Sample) -> bool:
        """Whether this awkward sample shows nothing, since rounding alone changes the outputs."""
        if sample.data == "typical" or self._random:
            return False
        result = Comparison(sample.point, sample.data, {})
        nudged = {name: _nudged(array) for name, array in sample.inputs.items()}
        with suppress(ReferenceFailure):
            self._measure(
                result, sample.outputs, _runner(self._source, self._batch)[1](nudged), False
            )
        return result.problem is not None

    def _measure(
        self, result: Comparison, expected: Arrays, got: Arrays, new_interface: bool
    ) -> None:
        if expected.keys() != got.keys() and not new_interface:
            result.problem = Difference("outputs")
            return
        for name in filter(got.__contains__, expected):
            old, new = _flat(expected[name]), _flat(got[name])
            if new_interface:
                old, new = np.squeeze(old), np.squeeze(new)
            if old.shape != new.shape:
                result.problem = Difference("shape", name, new.shape, old.shape)
            elif old.dtype != new.dtype and not new_interface:
                result.problem = Difference("type", name, new.dtype, old.dtype)
            else:
                count, difference, close = differences(old, new, self._tolerance)
                result.elements += count
                result.difference = max(result.difference, difference)
                if not close:
                    result.problem = Difference("values", name, difference)


def _flat(output: Any) -> NDArray[Any]:
    """A sequence is compared as its tensors end to end."""
    if isinstance(output, list):
        return np.concatenate([np.ravel(item) for item in output] or [np.empty(0)])
    return np.asarray(output)


def _has_nan(array: NDArray[Any]) -> bool:
    return array.dtype.kind == "f" and bool(np.isnan(array).any())


def _nudged(array: NDArray[Any]) -> NDArray[Any]:
    """Each float moved by a few of its last digits. Zeros stay."""
    if array.dtype.kind != "f":
        return array
    steps = np.random.default_rng(0).integers(-4, 5, array.shape, np.int8)
    return np.asarray(array * (1 + steps * np.finfo(array.dtype).eps), array.dtype)


def _runner(source: Source, batch: Batch | None = None) -> tuple[str, _Runner]:
    if batch:
        runtime, run = _runner(source)
        return runtime, partial(batch.run, run)
    source = replace(source, proto=_seeded(source.proto))
    try:
        return "ONNX Runtime", Reference(source).run
    except ReferenceFailure as failure:
        # It cannot run every valid model: a convolution of doubles, say, or the newest opset.
        weights = sum(map(element_count, tensors(source.proto)))
        if not failure.lacks_kernel or weights > _EVALUATOR_ELEMENTS:
            raise
    for tensor in filter(uses_external_data, tensors(source.proto)):
        inline(tensor, source.folder)

    def evaluate(inputs: Arrays) -> Arrays:
        try:
            evaluator = ReferenceEvaluator(source.proto)
            return dict(zip(evaluator.output_names, evaluator.run(None, inputs), strict=True))
        except Exception as error:  # Whatever NumPy raises inside an operator.
            raise ReferenceFailure(error) from error

    return "ONNX's reference evaluator", evaluate


def _random_nodes(model: ModelProto) -> list[NodeProto]:
    return [node for node in walk(model.graph.node) if node.op_type in RANDOM]


def _seeded(original: ModelProto) -> ModelProto:
    """A copy whose random operators draw the same numbers before and after a rewrite."""
    model = copy_of(original)
    for node in _random_nodes(model):
        if all(attribute.name != "seed" for attribute in node.attribute):
            seed = zlib.crc32(node.output[0].encode()) % 2**16
            node.attribute.append(helper.make_attribute("seed", float(seed)))
    return model
