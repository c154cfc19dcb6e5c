"""trt-triage check MODEL."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import typer

from trt_triage.cli import model_options, options
from trt_triage.cli.entry import complain
from trt_triage.cli.model_options import Request
from trt_triage.cli.options import Format
from trt_triage.cli.output import show_report
from trt_triage.engines import EngineChoice
from trt_triage.engines.pool import EnginePool
from trt_triage.engines.session import TIME_LIMIT
from trt_triage.errors import InputError
from trt_triage.probes.machine.contents import is_meant_as_engine
from trt_triage.render.matrix import Pair, matrix_markdown, matrix_text
from trt_triage.report import Report
from trt_triage.shapes import Profile
from trt_triage.versions import is_rtx

app = options.new_app()


@app.command(context_settings=model_options.TAKES_TRTEXEC_FLAGS)
def check(
    context: typer.Context,
    arguments: model_options.Arguments = None,
    shapes: options.ShapesOption = None,
    min_shapes: options.MinShapesOption = None,
    opt_shapes: options.OptShapesOption = None,
    max_shapes: options.MaxShapesOption = None,
    format: options.FormatOption = Format.text,
    everything: options.AllOption = False,
    trt_version: options.VersionOption = None,
    python: options.PythonOption = None,
    trtexec: options.TrtexecOption = None,
    patterns: options.PatternsOption = None,
    template: options.TemplateOption = None,
    no_redact: options.NoRedactOption = False,
    time_limit: model_options.TimeLimitOption = TIME_LIMIT,
    memory_limit: model_options.MemoryLimitOption = None,
) -> None:
    """Build a model, and list every blocker in it with its culprit, or the shapes that work.

    \b
        trt-triage check --onnx=model.onnx --fp16 --trt-version 10.3

    Put it where trtexec was. Several models or releases give a table, and one status.
    """
    choice = EngineChoice(python, trtexec)
    request = model_options.read_request(
        context, arguments, choice, patterns, time_limit, memory_limit
    )
    profile = options.profile(shapes, min_shapes, opt_shapes, max_shapes)
    releases: Sequence[str | None] = options.releases(trt_version) or [None]
    with closing(EnginePool(choice)) as engines:
        if len(request.models) == len(releases) == 1:
            (report,) = _reports(request, request.model, profile, releases, engines).values()
            show_report(report, format, template, not no_redact, not everything)
            raise typer.Exit(int(report.outcome != "succeeded"))
        pairs = list(_pairs(request, profile, releases, engines))
    reports = [pair.report for pair in pairs if pair.report]
    if format is Format.text:
        options.emit(matrix_text(pairs, options.terminal(not everything)))
    elif format is Format.markdown:
        options.emit(matrix_markdown(pairs, not no_redact))
    for report in reports if everything or format is Format.json else ():
        if format is Format.text:
            options.emit("\n" + options.terminal().paint(f"{report.source}:", "bold") + "\n")
        show_report(report, format, template, not no_redact, brief=False)
    failed = any(report.outcome != "succeeded" for report in reports)
    raise typer.Exit(2 if len(reports) < len(pairs) else int(failed))


def _reports(
    request: Request,
    model: Path,
    profile: Profile,
    releases: Sequence[str | None],
    engines: EnginePool,
) -> dict[str | None, Report]:
    """The releases that share an engine share its first build."""
    if is_meant_as_engine(model):
        from trt_triage.advise.observed.engine import engine_report

        return {
            r: engine_report(model, request.load_catalog(), r, engines.choice) for r in releases
        }
    reports, nearest = {}, {r: engines.engine(r, is_rtx(r)) for r in releases}
    for engine in dict.fromkeys(nearest.values()):
        with request.started(model, profile, engine) as session:
            from trt_triage.advise.model.check import check_report
            from trt_triage.fix.checking import check_and_offer

            for release in (release for release in releases if nearest[release] is engine):
                reports[release] = check_report(check_and_offer(session, release))
    return reports


def _pairs(
    request: Request, profile: Profile, releases: Sequence[str | None], engines: EnginePool
) -> Iterator[Pair]:
    from trt_triage.check.sharing import profile_of_each

    for model, own in profile_of_each(request.models, profile).items():
        try:
            reports = _reports(request, model, own, releases, engines)
        except InputError as error:
            complain(error)
            engines.close()  # It may still be at work on this model.
            reports = {}
        yield from (Pair(str(model), release, reports.get(release)) for release in releases)
