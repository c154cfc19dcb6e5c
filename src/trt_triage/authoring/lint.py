"""`pattern check --lint`: what a pattern writes out that kb/ or a filter should hold once."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import jinja2
from jinja2 import nodes

from trt_triage.advise.fixes import fixes_for
from trt_triage.authoring.checks import Findings
from trt_triage.authoring.examples import run_examples
from trt_triage.authoring.problems import Problem, locate
from trt_triage.catalog import Catalog, Pattern
from trt_triage.catalog.pattern import Case, FixTemplate, Matcher
from trt_triage.catalog.references import tables_in
from trt_triage.catalog.remedy import Way
from trt_triage.catalog.sources import Location
from trt_triage.catalog.templates import without_tags
from trt_triage.report import Environment, Paste

COPIES = 3
"""In this many patterns, the same text is a copy."""
MAX_BLOCKS = 4
SENTENCE_WORDS = 8

_WORDS = ("title", "cause", "summary", "detail")
_ARITHMETIC = (nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod, nodes.Pow)
_CONTEXT_TEST = re.compile(r"env\.front_end (?:[=!]=|in|not)|^(?:not )?env\.(?:windows|jetson)$")
_REMEDIED_FLAGS = re.compile(r"--(?:(?:min|opt|max)Shapes|shapes|workspace)=|=workspace:")


def lint(files: Sequence[Path], catalog: Catalog) -> list[Problem]:
    linter = _Linter(catalog)
    found = (locate(file, *each) for file in files for each in linter.findings(file.stem))
    return list(dict.fromkeys(found))


class _Linter:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def findings(self, id: str) -> Findings:
        pattern = self._catalog.pattern(id)
        for where, table in tables_in(pattern):
            if isinstance(table, Matcher):
                yield from self._literals(where, table)
            if isinstance(table, FixTemplate):
                yield from self._fix(where, table)
        for where, text in _sentences(pattern):
            if len(others := self._users[text]) >= COPIES:
                yield where, f'copied sentence: in {len(others)} patterns: "{text[:50]}"'
        for where, source in _templates(pattern):
            yield from ((where, problem) for problem in _template_problems(source))
        if lacking := ", ".join(self._left_without_fix(id)):
            yield ("fix", 0), f"no fix: none is left for {lacking}"

    def _literals(self, where: Location, matcher: Matcher) -> Findings:
        for key, literals in (("with", matcher.with_), ("without", matcher.without)):
            for trait in dict.fromkeys(filter(None, map(self._traits.get, literals))):
                yield (*where, key), f"product's literal: name {trait} in `only` or `unless`"

    def _fix(self, where: Location, fix: FixTemplate) -> Findings:
        if not (fix.kind or fix.remedy or fix.upgrade):
            yield where, "no kind: say whether it is a cure, a workaround or a diagnostic"
        if remedy := self._remedies.get(paste := _paste(fix)):
            yield where, f"copied fix: it is a way of the remedy {remedy}"
        elif _REMEDIED_FLAGS.search(fix.flags):
            yield where, "copied fix: shapes and the workspace have remedies, for every product"
        elif len(others := self._users.get(paste, ())) >= COPIES:
            yield where, f"copied fix: in {len(others)} patterns, such as {min(others)}"

    def _left_without_fix(self, id: str) -> Iterator[str]:
        pattern = self._catalog.pattern(id)
        limited = any(fix.remedy or fix.only or fix.unless for fix in pattern.fix)
        if not (limited and pattern.is_failure and not pattern.product):
            return
        _, analysis, finding = next(run_examples(self._catalog, id))
        for product in self._catalog.ids("products") if finding else ():
            own = replace(analysis, environment=Environment(products=[product]))
            if finding and not fixes_for(finding, own.values(finding), own):
                yield product

    @cached_property
    def _traits(self) -> dict[str, str]:
        """For each literal that means a product or an outcome by itself, that trait."""
        return {
            wording.needle: wording.product if wording.meaning == "mark" else wording.meaning
            for wording in self._catalog.vocabulary.wordings
            if wording.meaning in ("built", "loaded")
            or (wording.meaning == "mark" and _is_a_name(wording.needle, wording.product))
        }

    @cached_property
    def _remedies(self) -> dict[str, str]:
        catalog, products = self._catalog, self._catalog.ids("products")
        return {
            _paste(way): id
            for id in catalog.ids("remedies")
            for ways in (catalog.remedy(id).way, *(catalog.ways(p, id) for p in products))
            for way in ways
            if _paste(way)
        }

    @cached_property
    def _users(self) -> dict[str, set[str]]:
        """For each sentence, and each thing to paste, the patterns that have it."""
        users = defaultdict(set)
        for entry in self._catalog.entries():
            pattern = self._catalog.pattern(entry.id)
            pastes = filter(None, map(_paste, pattern.all_fixes))
            for text in (*pastes, *(text for _, text in _sentences(pattern))):
                users[text].add(entry.id)
        return users


def _is_a_name(needle: str, product: str) -> bool:
    """One of trtexec's errors is a mark too, but a guard that has it may mean that very error."""
    return " " not in needle.strip() or product in needle.lower().replace(" ", "-")


def _paste(way: Way) -> str:
    return "" if way.edit else " ".join(" ".join(getattr(way, p) for p in Paste._fields).split())


def _sentences(pattern: Pattern) -> Iterator[tuple[Location, str]]:
    for where, table in tables_in(pattern):
        for key in ("cause", "detail"):
            for sentence in re.split(r"(?<=[a-z`)]\.) ", without_tags(getattr(table, key, ""))):
                if len(re.findall(r"\w+", sentence)) >= SENTENCE_WORDS:
                    yield (*where, key), sentence


def _templates(pattern: Pattern) -> Iterator[tuple[Location, str]]:
    """All but the reproducers', whose models need their arithmetic. Expressions come in braces."""
    yield from ((("let", name), f"{{{{ {source} }}}}") for name, source in pattern.let.items())
    for where, table in tables_in(pattern):
        if isinstance(table, Pattern | Case | FixTemplate):
            keys = (*_WORDS, *Paste._fields)
            yield from (((*where, key), getattr(table, key, "")) for key in keys)
            conditions = {key: getattr(table, key, None) for key in ("when", "first")}
            for key, source in (*conditions.items(), *getattr(table, "arguments", {}).items()):
                yield (*where, key), f"{{{{ {source} }}}}" if source else ""


def _template_problems(source: str) -> Iterator[str]:
    if _CONTEXT_TEST.search(source.removeprefix("{{ ").removesuffix(" }}")):
        yield "product's literal: use `only`, `unless`, a case or a remedy"
    tree = jinja2.Environment().parse(source) if "{" in source else nodes.Template([])
    # With text on its left, % formats.
    if any(not isinstance(getattr(n.left, "value", 0), str) for n in tree.find_all(_ARITHMETIC)):
        yield "arithmetic: use a filter"
    if (blocks := len(list(tree.find_all((nodes.If, nodes.For, nodes.Assign))))) > MAX_BLOCKS:
        yield f"too many blocks: {blocks}; use cases"
