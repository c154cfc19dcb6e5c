"""The diagnosis for a model that is fine, given shapes that are not."""

import shlex
from collections.abc import Iterator

from trt_triage.check.frozen import Frozen, frozen_size
from trt_triage.check.profiles.correction import Correction
from trt_triage.check.profiles.limits import Limit
from trt_triage.engines import EngineInfo
from trt_triage.graph.axes import Axes
from trt_triage.graph.context import context_of
from trt_triage.graph.culprits import named
from trt_triage.graph.cutting import Cutter
from trt_triage.graph.index import reach
from trt_triage.graph.locate import Site, site_at
from trt_triage.graph.protos import label
from trt_triage.graph.tracing import Conflict, Fact
from trt_triage.report import Diagnosis, Fix, InModel
from trt_triage.shapes import ShapeRange, format_shape, profile_flags, shapes_at

_TABLE_RADIUS, _COUNTER_RADIUS = 3, 8
_OFFSET = 2
"""Where the positions of RoBERTa, BART and OPT start."""


def first_conflict(cutter: Cutter) -> tuple[str, Conflict] | None:
    """The first of opt, min and max at which some node cannot take its shapes."""
    for point in ("opt", "min", "max"):
        if conflict := cutter.tracer.at(shapes_at(cutter.profile, point)).first_conflict():
            return point, conflict
    return None


def short_table(cutter: Cutter) -> Site | None:
    """The lookup by position in the longest table that the profile may outrun.

    Shapes alone do not show that, and TensorRT builds it without a word.
    """
    net = cutter.net
    sizes = [axis.given[-1] for axis in Axes(net, cutter.profile).axes if axis.given]
    rows: dict[int, int] = {}
    for at, node in enumerate(net.nodes):
        table = net.constants.get(node.input[0]) if node.op_type == "Gather" else None
        if table and len(table.dims) == 2 and table.dims[0] < max(sizes, default=0) + _OFFSET:
            before = reach([at], net.parents, radius=_COUNTER_RADIUS)
            if any(net.nodes[other].op_type in ("Range", "CumSum") for other in before):
                rows[at] = table.dims[0]
    longest = max(rows, key=rows.__getitem__, default=None)
    return None if longest is None else site_at(net, longest)


def describe_bad_shapes(
    cutter: Cutter, correction: Correction, engine: EngineInfo, blamed: Site | None
) -> Diagnosis:
    """`cutter` has the profile as it was given, and `blamed` is the node that TensorRT named."""
    axes = Axes(cutter.net, cutter.profile)
    mistakes = list(axes.mistakes())
    point, conflict = first_conflict(cutter) or ("", None)
    site = Site(conflict.at, conflict.node) if conflict else blamed
    frozen = None if mistakes else frozen_in(cutter, correction)
    sentences = [_verdict(correction), *mistakes]
    if mistakes:
        title, site = "The shape flags do not fit the model's inputs", None
    elif axes.missing and not correction.limits:
        title, site = "A dynamic input has no shapes, so its sizes became 1", None
        became = (f"{name} became {cutter.opt[name].shape_text}" for name in axes.missing)
        sentences.append(
            f"With no optimization profile, {' and '.join(became)}. Give --minShapes, "
            "--optShapes and --maxShapes."
        )
    else:
        lead = "A constant fixes a size" if frozen else "The profile is out of the model's range"
        title = f"{lead}: {'; '.join(_rules(correction.limits))}"
        sentences += (f"{rule[0].upper()}{rule[1:]}." for rule in _rules(correction.limits))
    if conflict and not mistakes:
        where = Site(conflict.at, conflict.node)
        at = _given(cutter, point) if cutter.profile else "At that size"
        sentences.append(f"{at}, {named(where)} {conflict.problem}.")
        sentences += [frozen.text] if frozen else _table_behind(cutter, conflict, correction.limits)
        if blamed and blamed.node is not conflict.node:
            sentences.append(f"{named(blamed)}, which TensorRT names, is innocent.")
    elif any(limit.is_bound for limit in correction.limits) and (lookup := short_table(cutter)):
        table = lookup.node.input[0]
        sentences.append(f"{named(lookup)} looks positions up in {table} ({cutter.opt[table]}).")
    view = frozen.view if frozen and frozen.view != site else None
    in_model = context_of(cutter, site, view) if site else InModel(count=0)
    edits = [frozen.fix] if frozen and frozen.fix else []
    in_model.kind, in_model.trtexec_args = "shapes", profile_flags(correction.profile)
    return Diagnosis(
        pattern=None,
        title=title,
        cause=" ".join(sentences),
        node=site and label(site.node),
        op=site and site.node.op_type,
        fixes=[*edits, corrected_flags(correction, engine, guessed=bool(axes.missing))],
        in_model=in_model,
    )


def frozen_in(cutter: Cutter, correction: Correction) -> Frozen | None:
    """What holds the model to the sizes of the correction, if they are all that it takes."""
    point, conflict = first_conflict(cutter) or ("", None)
    if conflict is None or not any(limit.is_narrow for limit in correction.limits):
        return None
    bad = cutter.tracer.at(shapes_at(cutter.profile, point))
    good = [cutter.tracer.at(shapes_at(correction.profile, at)) for at in (point, "min", "max")]
    return frozen_size(cutter.net, conflict, bad, good)


def _verdict(correction: Correction) -> str:
    if correction.attempt.failure:
        return "The shapes are a problem of their own."
    if all(limit.is_bound for limit in correction.limits):
        return "The model is fine; the shapes that it was given are not."
    return "The model works, but not at all the shapes that it was given."


def corrected_flags(correction: Correction, engine: EngineInfo, guessed: bool) -> Fix:
    builds = correction.attempt.passed
    checks = [
        f"The model builds with them on {engine}."
        if builds
        else "TensorRT could not check them, since the model does not build yet.",
        f"ONNX Runtime runs it at {', '.join(correction.ran)}."
        if correction.ran
        else "ONNX Runtime could not check them.",
        str(correction.gaps or ""),
        "Sizes that you did not give are typical ones that work: put in your own." * guessed,
    ]
    flags = profile_flags(correction.profile)
    return Fix(
        summary="Build with these shapes" if flags else "Build with no shape flags",
        flags=shlex.join(flags),
        applies=True,
        verified=builds,
        detail=" ".join(filter(None, checks)),
    )


def _rules(limits: list[Limit]) -> list[str]:
    """One phrase for the axes that share a rule."""
    axes_by_rule: dict[str, dict[str, None]] = {}
    for limit in limits:
        axes_by_rule.setdefault(limit.rule, {})[str(limit.axis)] = None
    return [f"{' and '.join(axes)} {rule}" for rule, axes in axes_by_rule.items()]


def _given(cutter: Cutter, point: str) -> str:
    shapes: ShapeRange = next(iter(cutter.profile.values()))
    return f"At {point} ({format_shape(getattr(shapes, point))})"


def _table_behind(cutter: Cutter, conflict: Conflict, limits: list[Limit]) -> Iterator[str]:
    """An upper limit that is the length of a constant nearby is a table running out."""
    net = cutter.net
    caps = {limit.size for limit in limits if limit.size < limit.asked}
    for at in reach([conflict.at], net.parents, radius=_TABLE_RADIUS):
        node = net.nodes[at]
        table = net.constants.get(node.input[0]) if node.input else None
        if (
            node.op_type in ("Gather", "Slice")
            and table
            and (rows := caps.intersection(table.dims))
        ):
            yield (
                f"The limit is the {max(rows)} entries of the table {node.input[0]} "
                f"({Fact.of_tensor(table).shape_text}), which {label(node)} reads."
            )
            return
