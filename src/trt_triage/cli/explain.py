"""trt-triage explain ID."""

from typing import Annotated

import typer

from trt_triage.advise.reference import article
from trt_triage.catalog import open_catalog
from trt_triage.cli import options
from trt_triage.cli.options import Format
from trt_triage.errors import InputError
from trt_triage.render.reference import article_markdown, article_text

app = options.new_app()


@app.command()
def explain(
    id: Annotated[str, typer.Argument(metavar="ID", show_default=False)],
    product: Annotated[
        str | None,
        typer.Option("--product", metavar="ID", help="Give the fixes in this product's terms."),
    ] = None,
    format: options.FormatOption = Format.text,
    patterns: options.PatternsOption = None,
) -> None:
    """Show one pattern: each of its cases, with the cause and the fixes for every version."""
    catalog = open_catalog(patterns or ())
    if product and product not in (known := catalog.ids("products")):
        raise InputError(f"no product is called {product!r}; there are {', '.join(known)}")
    found = article(catalog, catalog.entry(id), product)
    if format is Format.json:
        options.emit(found.model_dump_json() + "\n")
    elif format is Format.markdown:
        options.emit(article_markdown(found))
    else:
        options.emit(article_text(found, options.terminal()))
