"""trt-triage explain ID."""

from typing import Annotated

import typer

from trt_triage.advise.reference import article
from trt_triage.catalog import open_catalog
from trt_triage.cli import options
from trt_triage.cli.options import Format
from trt_triage.render import markup
from trt_triage.render.reference import article_text

app = options.new_app()


@app.command()
def explain(
    id: Annotated[str, typer.Argument(metavar="ID", show_default=False)],
    format: options.FormatOption = Format.text,
    patterns: options.PatternsOption = None,
) -> None:
    """Show one pattern: an example of its error, the cause, and the fixes for every version."""
    catalog = open_catalog(patterns or ())
    found = article(catalog, catalog.entry(id))
    if format is Format.json:
        options.emit(found.model_dump_json() + "\n")
    elif format is Format.markdown:
        page = markup.markdown_environment().get_template("article.md.j2")
        options.emit(markup.tidy(page.render(article=found)))
    else:
        options.emit(article_text(found, options.terminal()))
