"""trt-triage pattern: the maintainers' commands."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from trt_triage.catalog import Pattern, open_catalog, sources
from trt_triage.cli import options
from trt_triage.engines import Engine, EngineChoice, embedded_engine, open_engine

app = options.new_app()


@app.callback()
def pattern() -> None:
    """Draft, check and publish patterns."""


@app.command()
def new(
    id: Annotated[str, typer.Argument(metavar="ID", show_default=False)],
    from_log: Annotated[
        Path, typer.Option("--from-log", metavar="FILE", help="A log that shows the failure.")
    ],
    stage: Annotated[
        str | None, typer.Option("--stage", help="The folder of patterns/. Default: by the log.")
    ] = None,
    patterns: options.PatternsOption = None,
) -> None:
    """Draft a pattern and its corpus entry from a log's root error."""
    from trt_triage.authoring.draft import write_draft

    toml, log = write_draft(id, from_log, stage, patterns or ())
    options.emit(
        f"Wrote {toml} and {log}.\nReplace each TODO, then run: trt-triage pattern check {toml}\n"
    )


@app.command()
def check(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="PATH", help="Default: all of them.")
    ] = None,
    no_confirm: options.NoConfirmOption = False,
    run_python: Annotated[
        bool,
        typer.Option("--run-python", help="Also run the patterns' Python. Read it first."),
    ] = False,
    lint: Annotated[
        bool, typer.Option("--lint", help="Only list copied text, and logic that belongs in kb/.")
    ] = False,
    python: options.PythonOption = None,
    trtexec: options.TrtexecOption = None,
    patterns: options.PatternsOption = None,
) -> None:
    """Review patterns, products and remedies: schema, examples, clashes, fixes and reproducers."""
    from trt_triage.authoring.review import review

    if lint:
        raise typer.Exit(_lint(paths or patterns or [sources.PATTERNS], patterns or []))
    with nullcontext() if no_confirm else _engine(python, trtexec) as engine:
        result = review(paths or (), patterns or (), engine, run_python=run_python)
    terminal = options.terminal()
    for problem in result.problems:
        options.emit(terminal.paint(str(problem)) + "\n")
    if result.proofs.worked:
        options.emit(f"Fixes that were run and worked: {len(result.proofs.worked)}\n")
    for reason, fixes in result.proofs.not_run.items():
        options.emit(terminal.paint(f"Fixes not run again, as {reason}: {len(fixes)}") + "\n")
    options.emit(
        f"{result.patterns} patterns, {result.logs} corpus logs, "
        f"{len(result.reproduced)} reproduced, {len(result.problems)} problems\n"
    )
    raise typer.Exit(int(bool(result.problems)))


@app.command()
def record(python: options.PythonOption = None, trtexec: options.TrtexecOption = None) -> None:
    """Run every reproducer on one engine, and record the results in kb/runs/."""
    from trt_triage.authoring.record import record_runs

    with _engine(python, trtexec) as engine:
        path, runs = record_runs(engine)
    options.emit(f"Wrote {path}: {len(runs.fails)} fail and {len(runs.builds)} build.\n")


@app.command()
def schema() -> None:
    """Print the JSON Schema of a pattern file, for editors."""
    options.emit(json.dumps(Pattern.model_json_schema(), indent=2) + "\n")


@app.command()
def site(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    url: Annotated[
        str,
        typer.Option(
            "--url", metavar="URL", envvar="TRT_TRIAGE_SITE", help="Where it will be published."
        ),
    ] = "",
    repository: Annotated[
        str,
        typer.Option("--repository", metavar="URL", help="The repository that its pages link to."),
    ] = "",
    patterns: options.PatternsOption = None,
) -> None:
    """Build the knowledge base as static pages."""
    from trt_triage.authoring.site import build_site

    build_site(folder, patterns or (), url, repository)
    options.emit(f"Wrote {folder / 'index.html'}\n")


def _lint(paths: list[Path], extra: list[Path]) -> int:
    from trt_triage.authoring.lint import lint
    from trt_triage.authoring.review import files_in

    files, folders = files_in(paths, extra)
    files = [file for file in files if not file.resolve().is_relative_to(sources.KB)]
    problems, terminal = lint(files, open_catalog(folders)), options.terminal()
    options.emit("".join(terminal.paint(str(problem)) + "\n" for problem in problems))
    untidy = len({problem.path for problem in problems})
    options.emit(f"{len(files)} patterns, {untidy} with something left, {len(problems)} findings\n")
    return int(bool(problems))


def _engine(python: Path | None, trtexec: Path | None) -> Engine:
    """A review must not depend on what else is installed, so the default is the embedded engine."""
    return open_engine(EngineChoice(python, trtexec)) if python or trtexec else embedded_engine()
