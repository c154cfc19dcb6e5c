"""trt-triage reduce MODEL -o OUT."""

from typing import Annotated

import typer

from trt_triage.cli import model_options, options
from trt_triage.cli.options import Format
from trt_triage.engines import EngineChoice, open_engine
from trt_triage.engines.session import TIME_LIMIT
from trt_triage.graph.output import require_new
from trt_triage.versions import is_rtx

app = options.new_app()


@app.command(context_settings=model_options.TAKES_TRTEXEC_FLAGS)
def reduce(
    context: typer.Context,
    output: model_options.OutputOption,
    arguments: model_options.Arguments = None,
    shapes: options.ShapesOption = None,
    min_shapes: options.MinShapesOption = None,
    opt_shapes: options.OptShapesOption = None,
    max_shapes: options.MaxShapesOption = None,
    keep_weights: Annotated[
        bool, typer.Option("--keep-weights", help="For a failure that hangs on their values.")
    ] = False,
    format: options.FormatOption = Format.text,
    trt_version: options.VersionOption = None,
    python: options.PythonOption = None,
    trtexec: options.TrtexecOption = None,
    patterns: options.PatternsOption = None,
    time_limit: model_options.TimeLimitOption = TIME_LIMIT,
    memory_limit: model_options.MemoryLimitOption = None,
) -> None:
    """Cut the smallest model that fails the same way, with none of your weights in it."""
    choice = EngineChoice(python, trtexec)
    request = model_options.read_request(
        context, arguments, choice, patterns, time_limit, memory_limit
    )
    profile = options.profile(shapes, min_shapes, opt_shapes, max_shapes)
    version = options.one_release(trt_version) if trt_version else None
    require_new(output)
    with (
        open_engine(choice, version, is_rtx(version)) as engine,
        request.started(request.model, profile, engine) as session,
        open_engine(choice, version, is_rtx(version)) as fresh,
    ):
        from trt_triage.advise.model.reduce import reduce_report
        from trt_triage.reduce.reducer import reduce_model

        skips = None
        if version or request.command.plugins:
            from trt_triage.check.around import deployed
            from trt_triage.graph.source import read_source

            session = deployed(session, read_source(session.path), version)
            skips = session.deployment.goes_around
        result = reduce_report(reduce_model(session, fresh, output, keep_weights, skips), version)
    if format is Format.json:
        options.emit(result.model_dump_json(ensure_ascii=True) + "\n")
    elif format is Format.markdown:
        from trt_triage.render.markdown import render_reduction

        options.emit(render_reduction(result))
    else:
        from trt_triage.render.in_model import reduction_text

        options.emit(reduction_text(result, options.terminal()))
    raise typer.Exit(int(result.output is None))
