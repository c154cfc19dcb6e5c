"""The main command: trt-triage [LOG ...]."""

import os
import signal
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from trt_triage.catalog import open_catalog
from trt_triage.cli import options
from trt_triage.cli.entry import COMMANDS, complain
from trt_triage.cli.options import Format
from trt_triage.cli.output import save_reproducers, show_case, show_report, show_summary
from trt_triage.errors import InputError
from trt_triage.fleet import Fleet
from trt_triage.pipeline import Case, Triager
from trt_triage.shapes import Profile
from trt_triage.watch import origin
from trt_triage.watch.live import Watcher

app = options.new_app()

STDIN = Path("-")
CAUSES_IN_FULL = 5

_EPILOG = "\b\nOther commands, each with its own --help:\n" + "\n".join(
    f"  {name:<9}{summary}" for name, summary in COMMANDS.items()
)


@app.command(epilog=_EPILOG)
def diagnose(
    logs: Annotated[
        list[Path] | None, typer.Argument(metavar="LOG", help="Default: standard input.")
    ] = None,
    format: options.FormatOption = Format.text,
    everything: options.AllOption = False,
    here: options.HereOption = False,
    no_confirm: options.NoConfirmOption = False,
    trt_version: options.VersionOption = None,
    save_repro: options.SaveReproOption = None,
    model: options.ModelOption = None,
    shapes: options.ShapesOption = None,
    min_shapes: options.MinShapesOption = None,
    opt_shapes: options.OptShapesOption = None,
    max_shapes: options.MaxShapesOption = None,
    python: options.PythonOption = None,
    trtexec: options.TrtexecOption = None,
    patterns: options.PatternsOption = None,
    template: options.TemplateOption = None,
    no_redact: options.NoRedactOption = False,
    version: options.OwnVersionOption = False,
) -> None:
    """Find the root cause in a TensorRT log, reproduce it, and give fixes for your version.

    \b
        trtexec --onnx=model.onnx 2>&1 | trt-triage

    Several logs give one summary grouped by cause or, as JSON, one line each.
    """
    profile = options.profile(shapes, min_shapes, opt_shapes, max_shapes)
    _check_usage(logs or [], model, profile)
    catalog, release = open_catalog(patterns or ()), options.one_release(trt_version)
    logs, fleet, unreadable = logs or [STDIN], Fleet(), []
    locate = origin.here(python) if here else origin.from_pipe if logs == [STDIN] else None
    with Triager(catalog, release, not no_confirm, python, trtexec, locate) as triager:

        def show(case: Case) -> None:
            if model:
                show_report(case.report, format, template, not no_redact, not everything)
            else:
                show_case(triager, case, format, template, not no_redact, not everything)

        def save(case: Case) -> None:
            if save_repro:
                save_reproducers(case.report if model else triager.finish(case), save_repro)

        live = format is not Format.json and len(logs) == 1 and not model
        watcher, summarize = (
            Watcher(triager, show, live),
            len(logs) > 1 and format is not Format.json,
        )
        for log in logs:
            try:
                case = _read(log, triager, watcher)
            except InputError as error:
                unreadable.append(log)
                complain(error)
                continue
            if model:
                triager.add_model(case, model, profile)
            fleet.add(case)
            if not summarize:
                watcher.finish(case)
                save(case)
            if watcher.interrupted:
                break
        if summarize:
            _summarize(fleet, format, not no_redact, show, save)
    status = 2 if unreadable else int(fleet.outcomes["failed"] > 0)
    raise typer.Exit(128 + signal.SIGINT if watcher.interrupted else status)


def _check_usage(logs: list[Path], model: Path | None, profile: Profile) -> None:
    if not logs and sys.stdin.isatty():
        raise InputError("give a log, as in `trtexec ... 2>&1 | trt-triage`, or see --help")
    if (profile and not model) or (model and len(logs) > 1):
        raise InputError("--model goes with one log, and the shape flags go with --model")


def _read(log: Path, triager: Triager, watcher: Watcher) -> Case:
    """A pipe may still be written to, so it is watched."""
    if log == STDIN and not stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode):
        return watcher.read_pipe(sys.stdin.fileno(), None)
    if log != STDIN and os.access(log, os.R_OK) and log.is_fifo():
        with log.open("rb") as pipe:
            return watcher.read_pipe(pipe.fileno(), str(log))
    return triager.diagnose(sys.stdin.buffer if log == STDIN else log)


def _summarize(
    fleet: Fleet, format: Format, redacted: bool, *steps: Callable[[Case], None]
) -> None:
    if fleet.outcomes:
        show_summary(fleet, format, redacted)
    for cause in fleet.causes[:CAUSES_IN_FULL]:
        options.emit("\n")
        for step in steps:
            step(cause.example)
