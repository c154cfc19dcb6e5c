"""The names by which patterns, products and remedies refer to each other."""

from collections.abc import Iterable, Iterator
from typing import get_args

from trt_triage.catalog import sources
from trt_triage.catalog.pattern import FixTemplate, Pattern
from trt_triage.catalog.product import Product
from trt_triage.catalog.remedy import Remedy, Way
from trt_triage.catalog.sources import Location
from trt_triage.catalog.table import Limited, Table
from trt_triage.report import Language
from trt_triage.shells import Shell

Names = dict[str, set[str]]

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


def unknown_names(file: Table, known: Names) -> Iterator[tuple[Location, str]]:
    for where, table in tables_in(file):
        for key, what, names in _references(table):
            for name in names:
                if name and name not in known[what]:
                    yield (*where, key), f"no {what} is called {name}"
        if isinstance(table, FixTemplate) and table.remedy in known["remedy"]:
            for name in table.arguments.keys() - known[f"argument of {table.remedy}"]:
                yield (*where, "arguments"), f"{table.remedy} takes no {name}"


def known_names() -> Names:
    """From the files themselves, since a catalogue is compiled only from those that pass."""
    products, remedies = (
        {path.stem: sources.read_toml(path) for path in sources.toml_files(folder)}
        for folder in (sources.PRODUCTS, sources.REMEDIES)
    )
    return {
        "product": {*products},
        "product or trait": {*products, *TRAITS},
        "remedy": {*remedies},
        "command": {name for data in products.values() for name in data.get("commands", {})},
        **{f"argument of {id}": {*data.get("arguments", {})} for id, data in remedies.items()},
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
        yield from (("fallback", "product", table.fallback), ("via", "remedy", [table.via]))
    if isinstance(table, Product):
        yield from (("ahead_of", "product", table.ahead_of), ("like", "product", table.like))
        yield from (("cannot", "remedy", table.cannot), ("remedy", "remedy", table.remedy))
