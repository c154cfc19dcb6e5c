"""trt-triage answer."""

from pathlib import Path
from typing import Annotated

import typer

from trt_triage.authoring.answer import answer_issue
from trt_triage.catalog import open_catalog
from trt_triage.cli import options
from trt_triage.pipeline import Triager

app = options.new_app()


@app.command()
def answer(
    event: Annotated[
        Path, typer.Argument(metavar="EVENT", help="The JSON file of an `issues` event.")
    ],
    author: Annotated[
        str, typer.Option("--author", help="The account that gh posts as.")
    ] = "github-actions[bot]",
    template: options.TemplateOption = None,
    patterns: options.PatternsOption = None,
) -> None:
    """Answer a GitHub issue if a pattern matches it, or update the answer that is there."""
    with Triager(open_catalog(patterns or ())) as triager:
        options.emit(answer_issue(event, triager, author, template) + "\n")
