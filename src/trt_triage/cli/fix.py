"""trt-triage fix MODEL -o OUT."""

from enum import Enum
from typing import Annotated

import typer

from trt_triage.cli import model_options, options
from trt_triage.cli.options import Format
from trt_triage.engines import EngineChoice, open_engine
from trt_triage.engines.session import TIME_LIMIT
from trt_triage.graph.output import require_new
from trt_triage.render.repair import repair_markdown, repair_text
from trt_triage.report import Grade
from trt_triage.versions import is_rtx

app = options.new_app()


class Risk(str, Enum):
    ASSUMED = Grade.ASSUMED.value
    INTERFACE = Grade.INTERFACE.value
    LOSSY = Grade.LOSSY.value


@app.command(context_settings=model_options.TAKES_TRTEXEC_FLAGS)
def fix(
    context: typer.Context,
    output: model_options.OutputOption,
    arguments: model_options.Arguments = None,
    shapes: options.ShapesOption = None,
    min_shapes: options.MinShapesOption = None,
    opt_shapes: options.OptShapesOption = None,
    max_shapes: options.MaxShapesOption = None,
    allow: Annotated[
        list[Risk] | None,
        typer.Option("--allow", help="Also apply rewrites of this grade. Can be repeated."),
    ] = None,
    format: options.FormatOption = Format.text,
    everything: options.AllOption = False,
    trt_version: options.VersionOption = None,
    python: options.PythonOption = None,
    trtexec: options.TrtexecOption = None,
    patterns: options.PatternsOption = None,
    time_limit: model_options.TimeLimitOption = TIME_LIMIT,
    memory_limit: model_options.MemoryLimitOption = None,
) -> None:
    """Rewrite a model until it builds, and write it if its outputs are still the same."""
    choice = EngineChoice(python, trtexec)
    request = model_options.read_request(
        context, arguments, choice, patterns, time_limit, memory_limit
    )
    profile = options.profile(shapes, min_shapes, opt_shapes, max_shapes)
    version = options.one_release(trt_version)
    require_new(output)
    with (
        open_engine(choice, version, is_rtx(version)) as engine,
        request.started(request.model, profile, engine) as session,
    ):
        from trt_triage.advise.model.fix import fix_report
        from trt_triage.fix.fixer import fix_model

        grades = [Grade(risk.value) for risk in allow or ()]
        result = fix_report(fix_model(session, output, version, grades))
    if format is Format.json:
        options.emit(result.model_dump_json(ensure_ascii=True) + "\n")
    elif format is Format.markdown:
        options.emit(repair_markdown(result))
    else:
        options.emit(repair_text(result, options.terminal(not everything)))
    raise typer.Exit(int(not result.done))
