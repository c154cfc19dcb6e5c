"""The report of `reduce`."""

from collections.abc import Iterator

from trt_triage.advise.model.context import in_model
from trt_triage.check.deployment import Deployment
from trt_triage.engines.builds import Build
from trt_triage.engines.command import PLUGIN_FLAGS, WHOLE_MODEL_FLAGS, WORKSPACE_FLAGS, flag_name
from trt_triage.graph.protos import walk
from trt_triage.reduce.reducer import NotWritten, ReduceResult
from trt_triage.reduce.values import SHAPE_LENGTH, Value
from trt_triage.report import Kept, Reduction
from trt_triage.shapes import profile_flags

_WHY_NOT = {
    "no-verdict": "The build gave no verdict: {detail}.",
    "builds": "The model builds with these shapes, so there is no failure to keep.",
    "search-timed-out": "No smaller model had failed the same way when --time-limit ran out.",
    "not-isolated": "No part of the model fails that way by itself. The failure hangs on the shape "
    "flags, on the file as a whole{weights}; see `trt-triage check`.",
    "blanking-timed-out": "--time-limit ran out before your values were taken out.",
    "needs-weights": "The failure hangs on the values of {detail}, which may be weights. "
    "--keep-weights writes the model with them.",
    "recheck-no-verdict": "The reduced model's recheck gave no verdict: {detail}.",
    "recheck-differs": "The reduced model did not fail the same way in a fresh process.",
}


def reduce_report(result: ReduceResult, version: str | None = None) -> Reduction:
    target, made = result.target, result.outcome
    report = Reduction(
        source=str(result.path),
        engine=str(result.engine),
        original_nodes=len(list(walk(result.whole.graph.model.graph.node))),
        error=target.message or None,
        pattern=target.failure.id if target.failure else None,
        builds=result.builds,
        notes=list(result.skipped_engines),
    )
    deployment = Deployment(
        version, result.engine, target.catalog.kb, result.command, target.run.left_out
    )
    if version or result.command.words:
        report.notes += _untried(target, deployment)
    if isinstance(made, NotWritten):
        weights = "" if result.keep_weights else " or on its weights (try --keep-weights)"
        report.detail = _WHY_NOT[made.reason].format(detail=made.detail, weights=weights)
        return report
    report.output, report.size, report.error = str(made.path), made.size, made.build.message
    report.nodes, report.operators, report.minimal = (
        len(made.operators),
        made.operators,
        made.minimal,
    )
    report.trtexec_args, report.renamed = (
        [*profile_flags(made.profile), *_flags(result)],
        made.renamed,
    )
    report.kept, report.kept_constants = list(map(_kept, made.kept)), len(made.kept)
    report.has_weights = result.keep_weights or not all(value.is_shape for value in made.kept)
    if made.site and (limit := deployment.rtx_only(made.site.node)):
        report.notes.append(
            f"This failure is TensorRT-RTX's alone: TensorRT has {limit.subject}. With "
            "--trt-version, `reduce` goes around such nodes."
        )
    if made.site:
        culprit = made.culprit.source if made.culprit else None
        report.in_model = in_model(result.whole, made.site, culprit)
    return report


def _untried(build: Build, deployment: Deployment) -> Iterator[str]:
    # Loading these takes a tenth of a quick reduction, and most have no use for them.
    from trt_triage.advise.model.deployment import untried_flags, what_was_built

    yield from (f"{title}. {detail}" for title, detail in untried_flags(deployment))
    if release := deployment.predicted:
        yield f"TensorRT {release} itself was not run: `trt-triage check` lists what is predicted."
    if build.part and build.passed:
        yield what_was_built(build, deployment.engine)


def _flags(result: ReduceResult) -> list[str]:
    """The user's that the reproducer was built with, and that name no file of theirs."""
    command, left_out = result.command, result.target.run.left_out
    pools = [word for word in command.words if flag_name(word) in WORKSPACE_FLAGS]
    apart = (*PLUGIN_FLAGS, *WHOLE_MODEL_FLAGS, *WORKSPACE_FLAGS)
    return pools + [o for o in command.options if o not in left_out and flag_name(o) not in apart]


def _kept(value: Value) -> Kept:
    elements = value.elements
    more = len(elements) - SHAPE_LENGTH
    return Kept(
        name=value.name,
        reason="shape" if value.is_shape else "failure",
        count=value.count,
        values=", ".join(map(_text, elements[:SHAPE_LENGTH])) + f" and {more} more" * (more > 0),
    )


def _text(element: object) -> str:
    if isinstance(element, bytes):
        return repr(element.decode(errors="backslashreplace"))
    return f"{element:.7g}" if isinstance(element, float) else str(element)
