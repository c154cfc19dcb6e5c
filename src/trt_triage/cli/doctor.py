"""trt-triage doctor."""

import typer

from trt_triage.cli import options
from trt_triage.cli.options import Format
from trt_triage.doctor.checkup import examine
from trt_triage.doctor.text import render_checkup
from trt_triage.engines import EngineChoice
from trt_triage.render.redact import redact
from trt_triage.render.terminal import Terminal

app = options.new_app()


@app.command()
def doctor(
    format: options.FormatOption = Format.text,
    trt_version: options.VersionOption = None,
    python: options.PythonOption = None,
    trtexec: options.TrtexecOption = None,
) -> None:
    """Show the engines, GPU, driver and library clashes here, and which engine would be used."""
    checkup = examine(EngineChoice(python, trtexec), options.one_release(trt_version))
    if format is Format.json:
        options.emit(checkup.model_dump_json(ensure_ascii=True) + "\n")
    elif format is Format.markdown:
        options.emit(f"````text\n{render_checkup(redact(checkup), Terminal())}````\n")
    else:
        options.emit(render_checkup(checkup, options.terminal()))
    raise typer.Exit(int(not any(engine.chosen for engine in checkup.engines)))
