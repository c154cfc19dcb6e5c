"""What the box on each page looks things up in: the catalogue's needles, and every page's words."""

from collections.abc import Iterator, Sequence

import regex

from trt_triage.advise.reference import Article
from trt_triage.authoring.site.page import Page
from trt_triage.authoring.site.pages import Pages
from trt_triage.catalog import Catalog
from trt_triage.catalog.pattern import Matcher
from trt_triage.render.addresses import page_of

_OPERATOR_LOOK_UPS = {"operator", "custom_operator", "limit"}
_CLASS = r"\[\^?\]?(?:\\.|[^\]\\])*\]"
_GROUP = rf"(?P<group>\((?:\\.|{_CLASS}|[^()\[\\]|(?&group))*+\))"
_TOKEN = regex.compile(
    rf"(?:{_GROUP}|{_CLASS}|<(?:layer|cuda\w*)>|\\[A-Za-z]|[.^$]|\\?(?P<literal>.))"
    r"(?P<repeat>(?:[?*+]|\{[\d,]+\})[?+]?)?"
)
_PLAIN_GROUP = regex.compile(r"\((?:\?:|\?P?<\w+>|\?<?=|(?!\?))(.*)\)", regex.DOTALL)

Literals = list["str | list[Literals]"]
"""All of these. An inner list is a choice: any one of its lists will do."""


def lookup_index(site: Pages, pages: Sequence[Page]) -> dict[str, object]:
    """As theme/assets/lookup.js reads it. Everything refers to a page by its name."""
    return {
        "pages": {
            page.name: {
                "title": page.summary or page.title,
                "section": page.section,
                "keywords": _once(page.keywords),
                "text": _once(page.text),
            }
            for page in pages
            if page.section
        },
        "patterns": [_pattern(site.catalog, found) for found in site.articles.values()],
        "operators": site.operators,
    }


def literals(expression: str) -> Literals:
    """The text that every match of a regex holds, so that a short needle is not taken alone."""
    branches: list[Literals] = [[""]]
    for token in _TOKEN.finditer(expression):
        parts, group = branches[-1], _PLAIN_GROUP.fullmatch(token["group"] or "")
        if token[0] == "(?i)":
            return []
        if token[0] == "|":
            branches.append([""])
        elif token["literal"] and not token["repeat"]:
            parts[-1] = f"{parts[-1]}{token['literal']}"
        else:
            parts += [*(literals(group[1]) if group and not token["repeat"] else ()), ""]
    kept = [[p for p in parts if not isinstance(p, str) or p.strip()] for parts in branches]
    return kept[0] if len(kept) == 1 else [kept] if all(kept) else []


def _pattern(catalog: Catalog, found: Article) -> dict[str, object]:
    pattern = catalog.pattern(found.id)
    clues = {case.id: [clue.needle for clue in case.clues] for case in pattern.case}
    cases = [
        {"number": number, "title": case.title, "clues": clues[case.case]}
        for number, case in enumerate(found.cases, 1)
        if case.case and clues[case.case] and len(found.cases) > 1
    ]
    statuses = [s for s in catalog.kb.cuda_statuses if s.number in pattern.cuda_statuses]
    entry = {
        "page": page_of(found.id),
        "role": pattern.role,
        "explains": [page_of(id) for id in pattern.explains],
        "byOperator": not _OPERATOR_LOOK_UPS.isdisjoint(found.depends_on),
        "clues": [clue.needle for clue in pattern.clue],
        "cases": cases,
        "needles": [
            *(_needle(catalog, matcher) for matcher in pattern.match),
            *({"text": text, "status": True} for s in statuses for text in (s.name, s.text)),
        ],
    }
    return {key: value for key, value in entry.items() if value}


def _needle(catalog: Catalog, matcher: Matcher) -> dict[str, object]:
    # Any message of TensorRT's own counts as its name.
    with_ = [*matcher.with_, *["[TRT]", "Error Code"] * ("TensorRT" in matcher.with_)]
    lines = [line for e in matcher.examples for line in e.splitlines() if matcher.needle in line]
    entry = {
        "text": matcher.needle,
        "beside": literals(matcher.regex or ""),
        "names": [names for names in (matcher.ops, matcher.functions) if names],
        "with": [texts for texts in (with_, list(_marks(catalog, matcher.only))) if texts],
        "without": [*matcher.without, *_marks(catalog, matcher.unless)],
        "examples": list(dict.fromkeys(lines)),
    }
    return {key: value for key, value in entry.items() if value}


def _marks(catalog: Catalog, traits: Sequence[str]) -> Iterator[str]:
    """The plain lines that show a product, or an event such as `built`."""
    for product, meaning, needle, expression, _ in catalog.vocabulary.wordings if traits else ():
        if (product if meaning in ("mark", "hint") else meaning) in traits and not expression:
            yield needle


def _once(text: str) -> str:
    """Search asks only whether a page has a word."""
    return " ".join(dict.fromkeys(regex.findall(r"[A-Za-z]\w+", text)))
