"""The checks of a product's file and of a remedy's. Each yields (where, what is wrong)."""

import re
from collections.abc import Iterator, Sequence
from typing import get_args

from trt_triage.advise.fixes import fill_way
from trt_triage.authoring.checks import Findings, fix_problems, runs_away
from trt_triage.catalog import Catalog
from trt_triage.catalog.product import Product
from trt_triage.catalog.remedy import Remedy, Way
from trt_triage.catalog.templates import TemplateError, evaluate, holds
from trt_triage.catalog.ways import Chosen, remedy_values
from trt_triage.catalog.wordings import FACTS
from trt_triage.match import Analysis, Finding, examine
from trt_triage.report import Environment
from trt_triage.shells import Shell

MIN_NEEDLE = 3


def check_lines(id: str, product: Product) -> Findings:
    """These need no catalogue, and one cannot be compiled without them."""
    for _, meaning, needle, regex, _ in product.wordings(id):
        try:
            unknown = re.compile(regex or "").groupindex.keys() - set(FACTS)
        except re.error as error:
            yield (), f"the regex of {needle!r} does not compile: {error}"
            continue
        yield from (((), f"{needle!r} captures {name}, which is no fact") for name in unknown)
        if len(needle) < MIN_NEEDLE:
            yield (), f"a line of {meaning} has too little literal text: {needle!r}"
        elif regex and runs_away(regex, needle, product.examples):
            yield (), f"the regex of {needle!r} can run away on a long line: bound its repeats"


def check_product(id: str, product: Product, catalog: Catalog) -> Findings:
    if product.marks and not product.examples:
        yield ("marks",), "give `examples`: logs that these marks are for"
    for index, text in enumerate(product.examples):
        found = examine(text, catalog).environment.products
        if found[:1] != [id]:
            yield ("examples",), f"example {index} is read as {', '.join(found) or 'no product'}"
    for remedy, ways in product.remedy.items():
        if catalog.remedy(remedy).via:
            yield (f"remedy.{remedy}", 0), f"its ways are those of {catalog.remedy(remedy).via}"
        for index, problem in _way_problems(ways, catalog.remedy(remedy), id, catalog):
            yield (f"remedy.{remedy}", index), problem


def check_remedy(id: str, remedy: Remedy, catalog: Catalog) -> Findings:
    lent = [way for product in catalog.ids("products") for way in catalog.ways(product, id)]
    if remedy.via and remedy.arguments.keys() != catalog.remedy(remedy.via).arguments.keys():
        yield ("via",), f"it needs the same arguments as {remedy.via}"
    if not (remedy.via or remedy.way or lent):
        yield (), "give it a [[way]], or give one to a product"
    ways = remedy.way or [Way()]  # The empty one tries its own words.
    for index, problem in _way_problems(ways, remedy, None, catalog):
        yield ("way", index), problem


def _way_problems(
    ways: Sequence[Way], remedy: Remedy, product: str | None, catalog: Catalog
) -> Iterator[tuple[int, str]]:
    """Each is filled in for every shell: with the examples, and with those that have no default."""
    shells: tuple[Shell, ...] = get_args(Shell)
    for shell, with_defaults in ((s, d) for s in shells for d in (False, True)):
        products = [product] if product else []
        environment = Environment(products=products, shell=shell, windows=shell != "sh")
        analysis = Analysis("failed", environment, [], [], catalog)
        shared = analysis.values(Finding(None, None, 0, []))
        for index, way in enumerate(ways):
            try:
                given = {
                    name: evaluate(argument.example, shared)
                    for name, argument in remedy.arguments.items()
                    if not (with_defaults and argument.default)
                }
                values = remedy_values(remedy, given, shared)
                if holds(way.when, values):
                    fix = fill_way(Chosen(way, values, remedy, product), analysis, strict=True)
                    yield from ((index, p) for p in fix_problems(fix, way.versions, catalog))
            except TemplateError as error:
                yield index, str(error)
