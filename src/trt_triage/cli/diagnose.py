"""The main command: trt-triage [LOG ...]."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from trt_triage.catalog import open_catalog
from trt_triage.cli import COMMANDS, options
from trt_triage.cli.options import Format
from trt_triage.cli.output import save_reproducers, show_case
from trt_triage.errors import InputError
from trt_triage.pipeline import Triager

app = options.new_app()

_EPILOG = "\b\nOther commands, each with its own --help:\n" + "\n".join(
    f"  {name:<9}{summary}" for name, summary in COMMANDS.items()
)


@app.command(epilog=_EPILOG)
def diagnose(
    logs: Annotated[
        list[Path] | None, typer.Argument(metavar="[LOG]...", help="Default: standard input.")
    ] = None,
    format: options.FormatOption = Format.text,
    no_confirm: options.NoConfirmOption = False,
    trt_version: options.VersionOption = None,
    save_repro: options.SaveReproOption = None,
    python: options.PythonOption = None,
    trtexec: options.TrtexecOption = None,
    patterns: options.PatternsOption = None,
) -> None:
    """Find the root cause in a TensorRT log, reproduce it, and give fixes for your version.

    \b
        trtexec --onnx=model.onnx 2>&1 | trt-triage
    """
    if not logs and sys.stdin.isatty():
        raise InputError("give a log, as in `trtexec ... 2>&1 | trt-triage`, or see --help")
    failed = False
    with Triager(
        open_catalog(patterns or ()), trt_version, not no_confirm, python, trtexec
    ) as triager:
        for log in logs or [Path("-")]:
            case = triager.diagnose(sys.stdin.buffer if log == Path("-") else log)
            show_case(triager, case, format)
            if save_repro:
                save_reproducers(case.report, save_repro)
            failed |= case.report.outcome == "failed"
    raise typer.Exit(int(failed))
