"""The names by which patterns, products and remedies refer to each other."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import get_args

from trt_triage.catalog.catalog import Catalog
from trt_triage.catalog.pattern import FixTemplate, Pattern
from trt_triage.catalog.product import Product
from trt_triage.catalog.remedy import Remedy, Way
from trt_triage.catalog.sources import Location
from trt_triage.catalog.table import Limited, Table
from trt_triage.report import Language
from trt_triage.shells import Shell

TRAITS = (
    *get_args(Language),
    *get_args(Shell),
    *("linux", "windows", "jetson", "rtx", "onnx", "pytorch", "built", "loaded"),
)
"""Besides the id of each product."""


def tables_in(table: Table, where: Location = ()) -> Iterator[tuple[Location, Table]]:
    """The table, and those inside it at any depth, each with its place in the file."""
    yield where, table
    for key, value in table:
        lists = value.items() if isinstance(value, dict) else [(None, value)]
        for name, items in lists:
            for index, item in enumerate(items) if isinstance(items, list) else ():
                if isinstance(item, Table):
                    yield from tables_in(item, (*where, key, *filter(None, [name]), index))


def unknown_names(file: Table, catalog: Catalog) -> Iterator[tuple[Location, str]]:
    known = _known(catalog)
    for where, table in tables_in(file):
        for key, what, names in _references(table):
            for name in names:
                if name and name not in known[what]:
                    yield (*where, key), f"no {what} is called {name}"
        if isinstance(table, FixTemplate) and table.remedy and table.remedy in known["remedy"]:
            for name in table.arguments.keys() - catalog.remedy(table.remedy).arguments.keys():
                yield (*where, "arguments"), f"{table.remedy} takes no {name}"


@lru_cache(maxsize=1)
def _known(catalog: Catalog) -> dict[str, set[str]]:
    products = set(catalog.ids("products"))
    return {
        "product": products,
        "product or trait": {*products, *TRAITS},
        "remedy": set(catalog.ids("remedies")),
        "command": set(catalog.commands),
    }


def _references(table: Table) -> Iterator[tuple[str, str, Iterable[str | None]]]:
    if isinstance(table, Limited):
        yield from ((key, "product or trait", getattr(table, key)) for key in ("only", "unless"))
    if isinstance(table, Way):
        yield "edit", "command", table.edit
    if isinstance(table, FixTemplate):
        yield "remedy", "remedy", [table.remedy]
    if isinstance(table, Pattern):
        yield "product", "product", [table.product]
    if isinstance(table, Remedy):
        yield "fallback", "product", table.fallback
    if isinstance(table, Product):
        yield from (("ahead_of", "product", table.ahead_of), ("like", "product", table.like))
        yield from (("cannot", "remedy", table.cannot), ("remedy", "remedy", table.remedy))
