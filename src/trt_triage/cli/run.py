"""trt-triage run -- COMMAND."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from trt_triage.catalog import open_catalog
from trt_triage.cli import options
from trt_triage.cli.entry import give_up_output
from trt_triage.cli.options import Format
from trt_triage.cli.output import save_reproducers, show_case, show_report
from trt_triage.errors import InputError
from trt_triage.pipeline import Triager
from trt_triage.watch import model
from trt_triage.watch.command import run_command
from trt_triage.watch.descendants import Descendants
from trt_triage.watch.live import Watcher
from trt_triage.watch.outcome import diagnose_ended

app = options.new_app()


@app.command(context_settings={"allow_interspersed_args": False})
def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", show_default=False)],
    log: Annotated[
        Path | None,
        typer.Option("--log", metavar="FILE", help="A new file for the log. Default: one here."),
    ] = None,
    format: options.FormatOption = Format.text,
    everything: options.AllOption = False,
    no_confirm: options.NoConfirmOption = False,
    trt_version: options.VersionOption = None,
    save_repro: options.SaveReproOption = None,
    python: options.PythonOption = None,
    trtexec: options.TrtexecOption = None,
    patterns: options.PatternsOption = None,
    template: options.TemplateOption = None,
    no_redact: options.NoRedactOption = False,
    time_limit: Annotated[
        float,
        typer.Option(
            "--time-limit",
            metavar="SECONDS",
            min=1,
            help="For trying trtexec's model after a failure.",
        ),
    ] = model.TIME_LIMIT,
) -> None:
    """Run a command, keep its log, diagnose it, and exit with its status, or 1 if it hid a failure.

    \b
        trt-triage run -- trtexec --onnx=model.onnx
    """
    # Bad options are refused before a long build, not after it.
    catalog, version = open_catalog(patterns or ()), options.one_release(trt_version)
    descendants = Descendants(command, python)
    with Triager(
        catalog, version, not no_confirm, python, trtexec, descendants.locate, runs=True
    ) as triager:
        show = partial(
            show_case,
            triager,
            format=format,
            template=template,
            redacted=not no_redact,
            brief=not everything,
        )
        # With a model to try, the answer waits for what that shows.
        live = format is not Format.json and (no_confirm or not model.model_of(command))
        watcher = Watcher(triager, show, live)
        ended = run_command(command, log, watcher, descendants)
        status = ended.status
        try:
            case = diagnose_ended(triager, ended)
            status = status or int(case.report.outcome == "failed")
            tried = (
                case
                if ended.returncode is None
                else model.use_model(triager, case, command, time_limit)
            )
            if tried is case:
                watcher.finish(case)
            else:
                show_report(tried.report, format, template, not no_redact, not everything)
            if save_repro:
                save_reproducers(
                    triager.finish(case) if tried is case else tried.report, save_repro
                )
        except (InputError, OSError) as error:  # The status stands, even with no report.
            give_up_output(error)
    raise typer.Exit(status)
