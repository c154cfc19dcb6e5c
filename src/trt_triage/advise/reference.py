"""A pattern with no log at hand, for `explain`, `search` and the site."""

from trt_triage.advise.fixes import fixes_for
from trt_triage.advise.prose import prose, title_and_cause
from trt_triage.catalog import Catalog, Entry
from trt_triage.catalog.pattern import Role
from trt_triage.confirm.recorded import recorded
from trt_triage.match import Finding, examine
from trt_triage.report import Environment, Fix, Record


class Article(Record):
    """A pattern's words, filled in from its first example, with the fixes for every version."""

    id: str
    stage: str
    role: Role
    error: str
    """The example's root error."""
    title: str
    cause: str
    versions: str
    examples: list[str]
    fixes: list[Fix]
    no_reproducer: str | None
    recorded: list[str]


def article(catalog: Catalog, entry: Entry) -> Article:
    pattern = catalog.pattern(entry.id)
    analysis = examine(pattern.examples[0], catalog)
    own = (f for f in analysis.everything if f.pattern is pattern)
    finding = next(own, None) or Finding(entry.id, pattern, 0, [])
    # An example's format may date it, but the article is for every release.
    shown, products = analysis.environment, list(filter(None, [pattern.product]))
    analysis.environment = Environment(
        products=products, command=shown.command, made_up_shapes=shown.made_up_shapes
    )
    values = analysis.values(finding)
    title, cause = title_and_cause(pattern, finding.case(values), values)
    return Article(
        id=entry.id,
        stage=entry.stage,
        role=entry.role,
        error=finding.evidence[0].text if finding.evidence else entry.needle,
        title=title,
        cause=cause,
        versions=pattern.versions,
        examples=pattern.examples,
        fixes=fixes_for(finding, values, analysis),
        no_reproducer=pattern.no_reproducer and prose(pattern.no_reproducer, values),
        recorded=recorded(catalog, entry.id, finding.op),
    )


def search(catalog: Catalog, text: str, limit: int) -> list[Article]:
    """Patterns that match the text as a log come first, then those with the nearest words."""
    analysis = examine(text, catalog)
    matched = [catalog.entry(f.id) for f in analysis.everything if f.id]
    entries = list(dict.fromkeys([*matched, *catalog.search(text, limit)]))
    return [article(catalog, entry) for entry in entries[:limit]]
