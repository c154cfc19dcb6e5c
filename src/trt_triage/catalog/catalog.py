"""Look-ups in the compiled catalogue."""

import json
import re
import sqlite3
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from trt_triage.catalog import store
from trt_triage.catalog.kb import KnowledgeBase
from trt_triage.catalog.pattern import Pattern, Role
from trt_triage.catalog.product import Command, Product
from trt_triage.catalog.remedy import Remedy, Way
from trt_triage.errors import InputError
from trt_triage.log import Needles, needles_for
from trt_triage.log.signs import Vocabulary, Wording

MAX_QUERY_WORDS = 60

_WORD = r"[a-z][a-z0-9]+"
_EVERY_ERRORS_WORDS = frozenset(
    re.findall(
        _WORD, "assertion failed false error code internal api usage cpp the for is of to in at"
    )
)


class Entry(NamedTuple):
    id: str
    stage: str
    role: Role
    needle: str


class Catalog:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._patterns: dict[str, Pattern] = {}
        self._products: dict[str, Product] = {}
        self.kb = KnowledgeBase(self.kb_data)

    @cached_property
    def triggers(self) -> dict[str, list[str]]:
        """The needles of matchers and clues, each with the patterns that it can start."""
        found: dict[str, list[str]] = {}
        for needle, id, kind in self._query("select * from needles where kind != 'guard'"):
            found.setdefault(needle, []).extend([id] * (kind == "match"))
        return found

    @cached_property
    def needles(self) -> Needles:
        """All that a log is scanned for. Of `with` and `without`, only presence matters."""
        guards = [
            text for (text,) in self._query("select needle from needles where kind = 'guard'")
        ]
        wordings = self.vocabulary.wordings
        rare, frequent = ([w.needle for w in wordings if w.frequent is f] for f in (False, True))
        # A verbose log names a layer on line after line. The reader keeps the last, for clues too.
        progress = self.vocabulary.stating("layer")
        triggers = [needle for needle in self.triggers if needle not in progress]
        return needles_for([*triggers, *rare], [*guards, *frequent], self._scanners)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The lines of kb/products/."""
        return Vocabulary((Wording(*row) for row in self.kb_data("wordings")), self._scanners)

    @cached_property
    def _scanners(self) -> dict[str, bytes]:
        return dict(self._query("select * from scanners"))

    def product(self, id: str) -> Product:
        """Without its lines and its ways, which are looked up on their own."""
        if id not in self._products:
            self._products[id] = Product.model_validate(self._named("products", id))
        return self._products[id]

    def remedy(self, id: str) -> Remedy:
        return Remedy.model_validate(self._named("remedies", id))

    def ways(self, product: str, remedy: str) -> list[Way]:
        rows = self._query("select data from kb where name = ?", f"ways/{product}/{remedy}")
        return [Way.model_validate(way) for (data,) in rows for way in json.loads(data)]

    @cached_property
    def commands(self) -> dict[str, tuple[str, Command]]:
        """Every product's, by name, each with its product."""
        found = self.kb_data("commands").items()
        return {name: (id, Command.model_validate(data)) for name, (id, data) in found}

    def ids(self, folder: str) -> list[str]:
        """Those of the products, or of the remedies."""
        return [name.partition("/")[2] for name in self.kb_names(folder)]

    def _named(self, folder: str, id: str) -> Any:
        try:
            return self.kb_data(f"{folder}/{id}")
        except IndexError:
            raise InputError(f"kb/{folder}/ has no {id}") from None

    def for_cuda_status(self, status: int) -> list[str]:
        """The patterns that claim this status."""
        rows = self._query("select pattern from cuda_statuses where status = ?", status)
        return [id for (id,) in rows]

    def for_exit_status(self, status: int | None) -> list[str]:
        """The patterns that claim this status."""
        rows = self._query("select pattern from exit_statuses where status = ?", status)
        return [id for (id,) in rows]

    def entries(self) -> list[Entry]:
        rows = self._query("select id, stage, role, needle from patterns order by stage, id")
        return [Entry(*row) for row in rows]

    def entry(self, id: str) -> Entry:
        """Raises InputError for an unknown id."""
        rows = self._query("select id, stage, role, needle from patterns where id = ?", id)
        if not rows:
            near = ", ".join(entry.id for entry in self.search(id, 3))
            raise InputError(f"no pattern is called {id!r}" + (near and f"; nearest: {near}"))
        return Entry(*rows[0])

    def pattern(self, id: str) -> Pattern:
        if id not in self._patterns:
            [(data,)] = self._query("select data from patterns where id = ?", id)
            self._patterns[id] = Pattern.model_validate_json(data)
        return self._patterns[id]

    def search(self, text: str, limit: int) -> list[Entry]:
        """The patterns nearest to some words or a pasted line, best first."""
        words = _words(text)
        if not words:
            return []
        rows = self._query(
            "select p.id, p.stage, p.role, p.needle from patterns_fts"
            " join patterns p on p.rowid = patterns_fts.rowid"
            " where patterns_fts match ? order by bm25(patterns_fts, 4, 2, 1) limit ?",
            " OR ".join(f'"{word}"' for word in words),
            limit,
        )
        return [Entry(*row) for row in rows]

    def nearest(self, error: str, limit: int) -> list[Entry]:
        """Failures whose own error shares a fair part of this one's telling words."""
        words = set(_words(error)) - _EVERY_ERRORS_WORDS
        needed = max(2, len(words) / 3)
        shared = {
            entry: len(words.intersection(re.findall(_WORD, errors.lower())))
            for entry in self.search(" ".join(sorted(words)), 10 * limit)
            if entry.role in ("cause", "symptom")
            for (errors,) in self._query("select errors from patterns where id = ?", entry.id)
        }
        return [entry for entry, count in shared.items() if count >= needed][:limit]

    def kb_names(self, folder: str) -> list[str]:
        """The tables in one folder of kb/."""
        rows = self._query("select name from kb where name like ? order by name", f"{folder}/%")
        return [name for (name,) in rows]

    def kb_data(self, name: str) -> Any:
        return json.loads(self._query("select data from kb where name = ?", name)[0][0])

    def _query(self, sql: str, *values: object) -> list[Any]:
        return self._connection.execute(sql, values).fetchall()


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(_WORD, text.lower())))[:MAX_QUERY_WORDS]


def open_catalog(extra: Sequence[Path] = ()) -> Catalog:
    """The built-in patterns, and those in the `extra` folders."""
    for folder in extra:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder of patterns")
    return (
        Catalog(store.connect([folder.resolve() for folder in extra]))
        if extra
        else default_catalog()
    )


@cache
def default_catalog() -> Catalog:
    return Catalog(store.connect([]))
