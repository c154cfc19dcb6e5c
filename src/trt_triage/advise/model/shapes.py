"""The diagnosis for a model that is fine, given shapes that are not."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from trt_triage.advise.model.commands import build_command
from trt_triage.advise.model.context import in_model
from trt_triage.advise.model.terms import (
    conflict_text,
    gaps_text,
    named,
    rule_phrases,
    shape_text,
    tensor_text,
)
from trt_triage.check.bad_shapes import BadShapes, Table
from trt_triage.check.deployment import Deployment
from trt_triage.check.frozen import FrozenOperand, FrozenView
from trt_triage.graph.axes import Mistake
from trt_triage.graph.index import Graph
from trt_triage.graph.protos import declared_dims, label
from trt_triage.report import Diagnosis, Fix, InModel
from trt_triage.shapes import format_shape, profile_flags


def describe_shapes(shapes: BadShapes, model: Path, deployment: Deployment) -> Diagnosis:
    given, correction, reason = shapes.given, shapes.correction, shapes.reason
    site = shapes.site
    sentences = [_verdict(shapes), *(_mistake(given.graph, each) for each in shapes.mistakes)]
    if shapes.mistakes:
        title = "The shape flags do not fit the model's inputs"
    elif shapes.missing and not correction.limits:
        title = "A dynamic input has no shapes, so its sizes became 1"
        became = (f"{name} became {shape_text(given.opt[name].shape)}" for name in shapes.missing)
        sentences.append(
            f"With no optimization profile, {' and '.join(became)}. Give --minShapes, "
            "--optShapes and --maxShapes."
        )
    else:
        frozen = isinstance(reason, FrozenOperand | FrozenView)
        lead = "A constant fixes a size" if frozen else "The profile is out of the model's range"
        rules = rule_phrases((limit.axis, limit.rule) for limit in correction.limits)
        title = f"{lead}: {'; '.join(rules)}"
        sentences += (f"{rule[0].upper()}{rule[1:]}." for rule in rules)
    view = reason if isinstance(reason, FrozenView) else None
    culprit = view.site if view and view.site != site else None
    context = in_model(given, site, culprit) if site else InModel(count=0)
    context.kind, context.trtexec_args = "shapes", profile_flags(correction.profile)
    return Diagnosis(
        pattern=None,
        title=title,
        cause=" ".join([*sentences, *_where(shapes)]),
        node=site and label(site.node),
        op=site and site.node.op_type,
        fixes=[*([view_fix(view)] if view else []), _corrected_flags(shapes, model, deployment)],
        in_model=context,
    )


def view_fix(view: FrozenView) -> Fix:
    sizes = [f"size{at}" if size is None else str(size) for at, size in enumerate(view.target)]
    freed = {
        at: f"x.shape[{axis}]" + f" * {factor}" * (factor > 1)
        for at, (axis, factor) in view.freed.items()
    }
    return Fix(
        summary="Take the size from the tensor, and export again",
        applies=True,
        before=f"x = x.view({', '.join(sizes)})",
        after=f"x = x.view({', '.join(freed.get(at, size) for at, size in enumerate(sizes))})",
        detail="Tracing freezes a literal, and any size that passes through int() or len(). "
        "Where the view is inside torch, as in nn.MultiheadAttention, export with dynamo=True.",
    )


def _verdict(shapes: BadShapes) -> str:
    if shapes.correction.build.failure:
        return "The shapes are a problem of their own."
    if all(limit.is_bound for limit in shapes.correction.limits):
        return "The model is fine; the shapes that it was given are not."
    return "The model works, but not at all the shapes that it was given."


def _mistake(graph: Graph, mistake: Mistake) -> str:
    kind, name, shape, axis = mistake
    if axis:
        places = " and ".join(f"axis {index} of {source}" for source, index in axis.places[:4])
        return f"The model names {places} alike ({axis.name}), so their sizes must be equal."
    if kind == "misfit":
        declared = declared_dims(graph.inputs[name])
        fixed = shape_text(tuple(dim if isinstance(dim, int) else None for dim in declared))
        return f"The model fixes {name} as {fixed}, which {format_shape(shape)} does not fit."
    return {
        "no-such-input": f"The model has no input {name}; it has {', '.join(graph.inputs)}.",
        "out-of-order": f"The shapes of {name} are not in the order min, opt, max.",
        "static-model": "Every input has a fixed shape, so the model takes no shape flags.",
    }[kind]


def _where(shapes: BadShapes) -> Iterator[str]:
    given, conflict, blamed = shapes.given, shapes.conflict, shapes.blamed
    trace = given.at[shapes.point] if conflict else given.opt
    if conflict:
        first = next((getattr(each, shapes.point) for each in given.profile.values()), None)
        at = "At that size" if first is None else f"At {shapes.point} ({format_shape(first)})"
        yield f"{at}, {named(conflict.site)} {conflict_text(conflict)}."
    match shapes.reason:
        case FrozenOperand(name):
            yield (
                f"Its operand {name} is a constant of {shape_text(trace[name].shape)}, which does "
                "not follow the input. To take other sizes, make or resize that tensor from the "
                "input's shape, and export again."
            )
        case FrozenView(site, fits, target, freed):
            yield (
                f"The export froze the {' and '.join(str(target[at]) for at in freed)} in the "
                f"target of {named(site)}, which fits an input of {format_shape(fits)} but not one "
                f"of {shape_text(trace[site.node.input[0]].shape)}."
            )
        case Table(site, rows):
            name = site.node.input[0]
            table = trace[name]
            yield (
                f"The limit is the {rows} entries of the table {name} "
                f"({shape_text(table.shape)}), which {label(site.node)} reads."
                if conflict
                else f"{named(site)} looks positions up in {name} ({tensor_text(table)})."
            )
    if conflict and blamed and blamed.node is not conflict.node:
        yield f"{named(blamed)}, which TensorRT names, is innocent."


def _corrected_flags(shapes: BadShapes, model: Path, deployment: Deployment) -> Fix:
    correction = shapes.correction
    built = "The rest of the model" if correction.build.part else "The model"
    checks = [
        f"{built} builds with them on {deployment.engine}."
        if correction.build.passed
        else "TensorRT could not check them, since the model does not build yet.",
        f"ONNX Runtime runs it at {', '.join(correction.ran)}."
        if correction.ran
        else "ONNX Runtime could not check them.",
        gaps_text(correction.gaps) if correction.gaps else "",
        "Sizes that you did not give are typical ones that work: put in your own."
        * bool(shapes.missing),
    ]
    flags = profile_flags(correction.profile)
    return Fix(
        summary="Build with these shapes" if flags else "Build with no shape flags",
        flags=shlex.join(flags),
        command=build_command(model, correction.profile, deployment),
        has_flags=True,
        applies=True,
        verified=correction.build.passed and not correction.build.part,
        detail=" ".join(filter(None, checks)),
    )
