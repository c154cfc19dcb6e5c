"""A pattern's own examples, run through the matcher."""

from collections.abc import Iterator
from typing import NamedTuple

from trt_triage.catalog import Catalog
from trt_triage.catalog.sources import Location
from trt_triage.match import Analysis, Finding, examine


class Example(NamedTuple):
    where: Location
    analysis: Analysis
    finding: Finding | None
    """What the pattern found in it, unless it missed or lost to another."""


def own_finding(analysis: Analysis, id: str) -> Finding | None:
    """A failure has to come first; a warning only has to be there."""
    pattern = analysis.catalog.pattern(id)
    candidates = (*analysis.findings[:1], *analysis.warnings)
    return next((finding for finding in candidates if finding.pattern is pattern), None)


def run_examples(catalog: Catalog, id: str) -> Iterator[Example]:
    for index, matcher in enumerate(catalog.pattern(id).match):
        for number, text in enumerate(matcher.examples):
            analysis = examine(text, catalog)
            yield Example(("match", index, "examples", number), analysis, own_finding(analysis, id))
