"""trt-triage check MODEL."""

import typer

from trt_triage.cli import model_options, options
from trt_triage.cli.options import Format
from trt_triage.cli.output import show_report
from trt_triage.engines import EngineChoice, open_engine
from trt_triage.engines.session import TIME_LIMIT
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
    trt_version: model_options.VersionsOption = None,
    python: options.PythonOption = None,
    trtexec: options.TrtexecOption = None,
    patterns: options.PatternsOption = None,
    template: options.TemplateOption = None,
    no_redact: options.NoRedactOption = False,
    time_limit: model_options.TimeLimitOption = TIME_LIMIT,
    memory_limit: model_options.MemoryLimitOption = None,
) -> None:
    """Build a model, and list every blocker in it with its culprit, or the shapes that work."""
    request = model_options.read_request(context, arguments, patterns, time_limit, memory_limit)
    profile = options.profile(shapes, min_shapes, opt_shapes, max_shapes)
    version = model_options.one_release(trt_version)
    choice = EngineChoice(python, trtexec)
    with (
        open_engine(choice, version, is_rtx(version)) as engine,
        request.started(request.model, profile, engine) as session,
    ):
        from trt_triage.advise.model.check import check_report
        from trt_triage.check.checker import check_model

        report = check_report(check_model(session, version))
    show_report(report, format, template, not no_redact, not everything)
    raise typer.Exit(int(report.outcome != "succeeded"))
