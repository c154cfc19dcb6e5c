"""trt-triage search WORDS."""

import json
from typing import Annotated

import typer

from trt_triage.advise import reference
from trt_triage.catalog import open_catalog
from trt_triage.cli import options
from trt_triage.render.reference import results_text

app = options.new_app()


@app.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
def search(
    words: Annotated[list[str], typer.Argument(metavar="WORDS...", show_default=False)],
    limit: Annotated[int, typer.Option("--limit", min=1, max=1000, help="How many to show.")] = 8,
    format: options.PlainFormatOption = options.PlainFormat.text,
    patterns: options.PatternsOption = None,
) -> None:
    """Find patterns by words, or by a line pasted from a log."""
    found = reference.search(open_catalog(patterns or ()), " ".join(words), limit)
    if format is options.PlainFormat.json:
        options.emit(json.dumps([article.model_dump() for article in found]) + "\n")
    else:
        options.emit(results_text(found, options.terminal()) or "No pattern has those words.\n")
