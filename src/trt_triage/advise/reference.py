"""A pattern with no log at hand, for `explain`, `search` and the site."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import Field

from trt_triage.advise.audiences import Recipe, audience, recipes, remedy_of, with_traits
from trt_triage.advise.placeholders import PLACEHOLDER, Placeholders, plainest, say_the_same
from trt_triage.advise.prose import prose, title_and_cause
from trt_triage.catalog import Catalog, Entry, Pattern
from trt_triage.catalog.pattern import Case, FixTemplate, Role
from trt_triage.catalog.templates import Values
from trt_triage.confirm.recorded import recorded
from trt_triage.match import Analysis, Finding, examine
from trt_triage.report import FIX_KINDS, Environment, Fix, FixKind, Record


class Option(Record):
    """One of a pattern's fixes, in every way that it can be done."""

    summary: str
    kind: FixKind
    detail: str
    audience: str
    remedy: str | None
    recipes: list[Recipe]
    worked_for: str | None = None
    """The example's error, where the recipes hold its values or it does not suit every log."""
    placeholders: dict[str, str] = Field(default_factory=dict)
    """What those of its summary are in that example."""
    first_in: int | None = None
    """The number of an earlier case that has this very fix."""


class Reading(Record):
    """One thing that the error can mean: a case, or a branch in the pattern's words."""

    case: str | None
    error: str
    clue: str | None
    """Another line of the example: the one that tells this case from the rest, if any does."""
    audience: str
    title: str
    cause: str
    placeholders: dict[str, str]
    """What each one is in the example."""
    options: list[Option]


class Article(Record):
    """A pattern's words for every reader. Values from a log are placeholders."""

    id: str
    stage: str
    role: Role
    error: str
    """The first example's root error."""
    title: str
    cause: str
    """The first case's."""
    versions: str
    examples: list[str]
    fixes: list[Fix]
    """The first case's, for a log that shows nothing of its program."""
    cases: list[Reading]
    depends_on: list[str]
    """The look-ups in kb/ that it makes with a log's values, such as `operator`."""
    operators: list[str]
    no_reproducer: str | None
    recorded: list[str]


class _Sample(NamedTuple):
    """An example, less whatever dates it or ties it to one program."""

    finding: Finding
    analysis: Analysis
    case: Case | None
    own: Analysis

    @property
    def error(self) -> str:
        return self.finding.evidence[0].text if self.finding.evidence else ""

    def values(self) -> Values:
        return self.analysis.values(self.finding) | {"case": self.case and self.case.id}

    def blank(self, *traits: str) -> "_Sample":
        """The same case, in a log that gives no values."""
        products = self.analysis.environment.products[:1]
        run = blank_run(self.analysis.catalog, *products, *traits)
        return _Sample(Finding(self.finding.id, self.finding.pattern, 0, []), run, self.case, run)


def article(catalog: Catalog, entry: Entry, product: str | None = None) -> Article:
    """With a `product`, its ways are the default ones."""
    pattern = catalog.pattern(entry.id)
    samples = [_sample(catalog, entry.id, text, product) for text in pattern.examples]
    groups: list[tuple[Reading, list[_Sample]]] = []
    for sample in samples:
        reading = _reading(pattern, sample)
        if (same := next((group for r, group in groups if _alike(r, reading)), None)) is None:
            groups.append((reading, same := []))
        same.append(sample)
    seen: dict[str, int] = {}
    for number, (reading, group) in enumerate(groups, 1):
        bare = title_and_cause(pattern, group[0].case, group[0].blank().values())[0]
        others = [_reading(pattern, sample).title for sample in group[1:]]
        reading.title = plainest(reading.title, [*others, bare])
        shown = PLACEHOLDER.findall(f"{reading.title} {reading.cause}")
        reading.placeholders = {n: v for n, v in reading.placeholders.items() if n in shown}
        reading.options = _options(pattern, group)
        for option in reading.options:
            earlier = seen.setdefault(option.model_dump_json(exclude={"worked_for"}), number)
            option.first_in = earlier if earlier != number else None
    cases = [reading for reading, _ in groups]
    titles = {c.title for c in cases if not c.case} or {c.title for c in cases}
    named = [pattern.op, *(op for matcher in pattern.match for op in (matcher.op, *matcher.ops))]
    return Article(
        id=entry.id,
        stage=entry.stage,
        role=entry.role,
        error=samples[0].error or entry.needle,
        title=titles.pop() if len(titles) == 1 else id_in_words(entry.id, cases),
        cause=cases[0].cause,
        versions=pattern.versions,
        examples=pattern.examples,
        fixes=[r.fix for option in cases[0].options for r in option.recipes if r.default],
        cases=cases,
        depends_on=_look_ups(pattern),
        operators=sorted({op for op in named if op}),
        no_reproducer=pattern.no_reproducer and _words(samples[0]).fill(pattern.no_reproducer),
        recorded=recorded(catalog, entry.id, samples[0].finding.op),
    )


def search(catalog: Catalog, text: str, limit: int) -> list[Article]:
    """Patterns that match the text as a log come first, then those with the nearest words."""
    analysis = examine(text, catalog)
    matched = [catalog.entry(f.id) for f in analysis.everything if f.id]
    entries = list(dict.fromkeys([*matched, *catalog.search(text, limit)]))
    return [article(catalog, entry) for entry in entries[:limit]]


def id_in_words(id: str, cases: Sequence[Reading]) -> str:
    """For a heading. Names such as DeepStream are spelt as these cases spell them."""
    text = " ".join(f"{case.title} {case.cause}" for case in cases)
    spelt = {name.lower(): name for name in re.findall(r"\b[A-Za-z]+[A-Z]\w*", text)}
    first, *rest = id.split("-")
    return " ".join([spelt.get(first, first.capitalize()), *(spelt.get(w, w) for w in rest)])


def blank_run(catalog: Catalog, *traits: str) -> Analysis:
    """A run of which nothing else is known."""
    return with_traits(Analysis("failed", Environment(), [], [], catalog), traits)


def option(template: FixTemplate, values: Values, run: Analysis, *products: str) -> Option | None:
    """None where it has no way that suits."""
    found = recipes(template.model_copy(update={"detail": ""}), values, run, products)
    if not found:
        return None
    return Option(
        summary=found[0].fix.summary,
        kind=found[0].fix.kind,
        detail=template.detail,
        audience=audience(template, run.catalog),
        remedy=remedy_of(template),
        recipes=found,
    )


def _sample(catalog: Catalog, id: str, text: str, product: str | None) -> _Sample:
    pattern, own = catalog.pattern(id), examine(text, catalog)
    finding = next((f for f in own.everything if f.pattern is pattern), None)
    finding = finding or Finding(id, pattern, 0, [])
    own = own.about(finding)
    case, shown = finding.case(own.values(finding)), own.environment
    bare = Environment(shapes=shown.shapes, made_up_shapes=shown.made_up_shapes)
    traits = [*filter(None, [product or pattern.product]), *(case.only[:1] if case else ())]
    general = with_traits(replace(own, environment=bare), traits)
    return _Sample(finding, general, case, own)


def _look_ups(pattern: Pattern) -> list[str]:
    texts = [pattern.wording, *pattern.let.values(), *(case.wording for case in pattern.case)]
    return sorted(set(re.findall(r"\bkb\.(\w+)\((?![\"'])", "\n".join(texts))))


def _words(sample: _Sample) -> Placeholders:
    """A sentence that the pattern itself holds is general; one from a log or from kb/ is not."""
    pattern = sample.finding.pattern
    written = " ".join(" ".join(pattern.let.values()).split()) if pattern else ""
    # A case can rest on the example's release or command, and then its words need them.
    if sample.finding.case(sample.values()) is not sample.case:
        sample = sample._replace(analysis=sample.own)
    return Placeholders(sample.values(), written.__contains__)


def _reading(pattern: Pattern, sample: _Sample) -> Reading:
    words, case = _words(sample), sample.case
    clue = sample.finding.case_clues.get(case.id) if case else None
    clue = clue or next(iter(sample.finding.evidence[1:]), None)
    return Reading(
        case=case.id if case else None,
        error=sample.error,
        clue=clue.text if clue and clue.text != sample.error else None,
        audience=audience(case, sample.analysis.catalog) if case else "",
        title=words.fill((case or pattern).title or pattern.title),
        cause=words.fill((case or pattern).cause or pattern.cause),
        placeholders={name: value for name, value in words.examples.items() if value},
        options=[],
    )


def _alike(a: Reading, b: Reading) -> bool:
    return a.case == b.case and say_the_same(f"{a.title}. {a.cause}", f"{b.title}. {b.cause}")


def _options(pattern: Pattern, samples: list[_Sample]) -> list[Option]:
    """Each fix that any of these examples leads to. Cures come first."""
    templates = pattern.fixes_in(samples[0].case)
    found = filter(None, (next(_worked(t, pattern, samples), None) for t in templates))
    return sorted(found, key=lambda o: (FIX_KINDS.index(o.kind), bool(o.recipes[0].fix.upgrade)))


def _worked(template: FixTemplate, pattern: Pattern, samples: list[_Sample]) -> Iterator[Option]:
    catalog = samples[0].analysis.catalog
    products = _products(pattern, samples[0].case, catalog)
    for sample in [*samples, *(s._replace(analysis=s.own) for s in samples)]:
        if not template.suits(sample.analysis.environment.traits):
            sample = sample._replace(analysis=with_traits(sample.analysis, template.only[:1]))
        words, run = _words(sample), sample.analysis
        summary, detail = words.fill(template.summary), _words(sample).fill(template.detail)
        # A detail stands beside what to paste, so where it has values they are the same ones.
        quotes = bool(PLACEHOLDER.search(detail))
        detail = prose(template.detail, sample.values()) if quotes else detail
        general = template.model_copy(update={"summary": summary, "detail": detail})
        if found := option(general, sample.values(), run, *products):
            if quotes or not _needs_no_log(general, sample, found):
                found.worked_for, found.placeholders = sample.error, words.examples
            yield found


def _products(pattern: Pattern, case: Case | None, catalog: Catalog) -> list[str]:
    """Those whose users can meet this failure."""
    if case and case.only:
        return [id for id in catalog.ids("products") if id in case.only]
    if pattern.product:
        return [pattern.product]
    needs_onnx = pattern.phase == ["parse"]
    ids = sorted(catalog.ids("products"), key=lambda id: not catalog.product(id).api)
    return [id for id in ids if not (needs_onnx and "onnx" in catalog.product(id).lacks)]


def _needs_no_log(template: FixTemplate, sample: _Sample, found: Option) -> bool:
    """Whether a log with none of the example's values gets the same."""
    blank = sample.blank(*template.only[:1])
    plain = option(template, blank.values(), blank.analysis)
    return plain is not None and plain.recipes[0].fix == found.recipes[0].fix
