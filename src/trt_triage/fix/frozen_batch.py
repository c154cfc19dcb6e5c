"""A model whose views hold the batch size that it was exported with.

It cannot run the profile, so no ordinary comparison is possible: the original is run on one
batch of its own size at a time instead. That is why this rewrite is not in `rewrites/`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from trt_triage.check.frozen import FrozenView, frozen_size
from trt_triage.check.profiles.correction import Correction
from trt_triage.check.profiles.rules import Rule
from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.facts import Facts
from trt_triage.fix.editing.nodes import behind, constant, made_by, operand
from trt_triage.fix.editing.rewrite import Edited, Target, apply
from trt_triage.graph.runtime.reference import ReferenceFailure
from trt_triage.graph.runtime.samples import Arrays
from trt_triage.graph.source import Source
from trt_triage.graph.symbolic.batching import Dependency, first_dependency
from trt_triage.graph.tracing import TracedGraph
from trt_triage.shapes import Profile, ShapeRange

NAME = "free-batch"


class Batch(NamedTuple):
    inputs: list[str]
    size: int
    view: FrozenView | None
    """The first that holds the size."""

    def run(self, run: Callable[[Arrays], Arrays], inputs: Arrays) -> Arrays:
        """The outputs for any number of samples. The last batch is filled up with repeats."""
        count = len(inputs[self.inputs[0]])
        rows = np.arange(math.ceil(count / self.size) * self.size) % count
        parts = [
            run(inputs | {name: inputs[name][batch] for name in self.inputs})
            for batch in rows.reshape(-1, self.size)
        ]
        try:
            joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        except ValueError as error:  # An output has no batch axis.
            raise ReferenceFailure(error) from error
        return {name: array[: len(array) * count // len(rows)] for name, array in joined.items()}


def frozen_batch(source: Source, profile: Profile, correction: Correction) -> Batch | None:
    """The one batch size that runs, if nothing else was wrong with the profile."""
    if len(correction.limits) != 1 or not correction.ran:
        return None
    (limit,) = correction.limits
    names, axes = zip(*limit.axis.places, strict=True)
    if any(axes) or limit.rule != Rule("between", (limit.size, limit.size)):
        return None
    frozen = frozen_size(TracedGraph(source.graph, profile), correction)
    return Batch(list(names), limit.size, frozen if isinstance(frozen, FrozenView) else None)


def freed(facts: Facts, batch: Batch, profile: Profile) -> Edited | Dependency | None:
    """The model with its views freed, or the node at which its samples are seen to mix.

    `facts` are at the export's batch, and `profile` has the batches that are wanted.
    """
    if (everywhere := apply(REWRITE, facts, Target())) is None:
        return None
    profile = profile | {
        name: ShapeRange((1, *low[1:]), opt, (max(high[0], batch.size, 2), *high[1:]))
        for name in batch.inputs
        for low, opt, high in [profile[name]]
    }
    # Only the views whose first size turns out to follow the batch have to change.
    symbolic = Facts(everywhere.source, profile).symbolic
    fixed = {
        n.name
        for n in symbolic.graph.nodes
        if isinstance((symbolic[n.output[0]].shape or (None,))[0], int)
    }
    edited = apply(REWRITE, facts, Target(), everywhere.grades.keys() - fixed)
    if edited is None:
        return None
    dependency = first_dependency(Facts(edited.source, profile).symbolic, batch.inputs)
    if dependency is None or dependency.mixes:
        return dependency or edited
    assumption = f"The samples of a batch stay apart from {dependency.node} on"
    grades = dict.fromkeys(edited.grades, Grade.ASSUMED)
    return Edited(edited.source, grades, [*edited.assumptions, assumption])


def edit(node: ir.Node, editor: Editor) -> None:
    """Keep the ratio of the target's first size to the input's, whatever the latter becomes."""
    data, target = operand(node), operand(node, 1)
    require(editor.facts.holds_data(data) and editor.facts.rank(data))
    joined = made_by(target, "Concat")
    head = known(constant(behind(operand(joined), "Unsqueeze") if joined else target))
    require(head.size and head.flat[0] > 0)
    size, had = int(head.flat[0]), known(editor.steady_dims(data)[0]).item()
    common = math.gcd(size, had)
    first = editor.slice(editor.op("Shape", data), 0, 1)
    if size != had:
        first = editor.op("Div", editor.op("Mul", first, [size // common]), [had // common])
    alone = editor.facts.rank(node.outputs[0]) == 1
    node.replace_input_with(1, first if alone else editor.concat(first, editor.slice(target, 1)))
    editor.forget_shapes(*node.outputs)


REWRITE = Rewrite(
    summary="Take the batch size of each view from its input, not from the export",
    grade=Grade.RANGE,
    caveat="Each sample gets the outputs that the original gives it at the export's batch size.",
    patterns=("reshape-volume",),
    edit=edit,
    ops=("Reshape",),
    opset=10,
    scope="model",
    before="x = x.view(1, -1)",
    after="x = x.view(x.shape[0], -1)",
)
