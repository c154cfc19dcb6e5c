"""trt-triage pattern: the maintainers' commands."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from trt_triage.authoring.review import review
from trt_triage.cli import options
from trt_triage.confirm.engines import EngineChoice, embedded_engine, open_engine

app = options.new_app()


@app.callback()
def pattern() -> None:
    """Draft, check and publish patterns."""


@app.command()
def check(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Default: every pattern.")
    ] = None,
    no_confirm: options.NoConfirmOption = False,
    python: options.PythonOption = None,
    trtexec: options.TrtexecOption = None,
    patterns: options.PatternsOption = None,
) -> None:
    """Review patterns: schema, examples, clashes, regexes, fixes and reproducers."""
    chosen = open_engine(EngineChoice(python, trtexec)) if python or trtexec else embedded_engine()
    with nullcontext() if no_confirm else chosen as engine:
        result = review(paths or (), patterns or (), engine)
    terminal = options.terminal()
    for problem in result.problems:
        options.emit(terminal.paint(str(problem)) + "\n")
    options.emit(
        f"{result.patterns} patterns, {result.logs} corpus logs, "
        f"{len(result.reproduced)} reproduced, {len(result.problems)} problems\n"
    )
    raise typer.Exit(int(bool(result.problems)))
