"""From a pattern's fix to the ways of doing it that suit a run's products."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from trt_triage.catalog.catalog import Catalog
from trt_triage.catalog.pattern import FixTemplate
from trt_triage.catalog.remedy import Remedy, Way
from trt_triage.catalog.templates import TemplateError, Values, evaluate, fill, holds
from trt_triage.report import Environment

UPGRADE = "upgrade"
_SHARED_VALUES = ("env", "kb", "version", "may_be", "node", "op")


class Chosen(NamedTuple):
    way: Way
    values: Values
    """What its templates are filled in from."""
    remedy: Remedy | None = None
    product: str | None = None
    """Whose way it is."""


def ways_of(fix: FixTemplate, values: Values, catalog: Catalog) -> list[Chosen]:
    """A fix that names no remedy is its own one way. Raises TemplateError."""
    if fix.remedy:
        given = arguments_of(fix, values)
    elif fix.has_paste:
        return [Chosen(fix, values)]
    else:
        given = {"release": fill(fix.upgrade, values)}
    id = fix.remedy or UPGRADE
    return remedy_ways(id, remedy_values(catalog.remedy(id), given, values), catalog)


def remedy_values(remedy: Remedy, given: Values, values: Values) -> Values:
    """A remedy sees its arguments, and none of a pattern's captures."""
    given = {name: value for name, value in given.items() if is_given(value)}
    own = {name: values[name] for name in _SHARED_VALUES} | given | {"given": list(given)}
    for name, argument in remedy.arguments.items():
        if name not in given:
            own[name] = evaluate(argument.default, own) if argument.default else None
    return own


def remedy_ways(id: str, values: Values, catalog: Catalog) -> list[Chosen]:
    """Those of the first product that has any; else the remedy's own; else its fallback's."""
    remedy = catalog.remedy(id)
    if not holds(remedy.when, values):
        return []
    id = remedy.via or id
    done = catalog.remedy(id) if remedy.via else remedy

    def suiting(ways: Sequence[Way], product: str | None) -> list[Chosen]:
        fitting = (way for way in ways if values["may_be"](way.versions) and way.is_for(values))
        return [Chosen(way, values, remedy, product) for way in fitting]

    for product in asked_in_turn(values["env"], catalog):
        if id in catalog.product(product).cannot:
            return []
        if found := suiting(catalog.ways(product, id), product):
            return found
    return suiting(done.way, None) or [
        chosen
        for product in done.fallback
        for chosen in suiting(catalog.ways(product, id), product)
    ]


def asked_in_turn(environment: Environment, catalog: Catalog) -> Iterator[str]:
    """Each product of the run with those that it is like, then the API of the run's language."""
    for id in environment.products:
        yield from (id, *catalog.product(id).like)
    if environment.language:
        yield f"{environment.language}-api"


def arguments_of(fix: FixTemplate, values: Values) -> Values:
    return {name: _argument(source, values) for name, source in fix.arguments.items()}


def is_given(value: object) -> bool:
    return bool(value) or value == 0


def _argument(source: str | int, values: Values) -> object:
    """One that needs a capture which this log lacks is absent, like the capture."""
    with suppress(TemplateError):
        return evaluate(source, values) if isinstance(source, str) else source
    return None
