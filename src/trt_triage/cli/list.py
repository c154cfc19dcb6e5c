"""trt-triage list."""

import json

from trt_triage.catalog import open_catalog
from trt_triage.cli import options
from trt_triage.render.reference import entries_text

app = options.new_app()


@app.command()
def list_patterns(
    format: options.PlainFormatOption = options.PlainFormat.text,
    patterns: options.PatternsOption = None,
) -> None:
    """List every pattern, with its stage, its role and words from its error."""
    entries = open_catalog(patterns or ()).entries()
    if format is options.PlainFormat.json:
        options.emit(json.dumps([entry._asdict() for entry in entries]) + "\n")
    else:
        options.emit(entries_text(entries, options.terminal()))
