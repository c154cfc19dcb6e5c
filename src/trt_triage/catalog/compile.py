"""Compile patterns/ and kb/ into one SQLite database."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

from sqlite_utils import Database

from trt_triage.catalog import Catalog, sources
from trt_triage.catalog.kb import KnowledgeBase
from trt_triage.catalog.pattern import Pattern
from trt_triage.catalog.product import Product
from trt_triage.catalog.references import known_names, unknown_names
from trt_triage.catalog.remedy import Remedy
from trt_triage.catalog.templates import without_tags
from trt_triage.errors import InputError
from trt_triage.log.signs import Wording

_PRODUCT_KEYS = ("name", "sources", "language", "api", "lacks", "ahead_of", "like", "cannot")


def compile_catalogue(folders: Sequence[Path]) -> sqlite3.Connection:
    """In memory. A pattern in a later folder replaces an earlier folder's of the same id."""
    files = {id: path for folder in folders for id, path in _files_by_id(folder).items()}
    patterns = {id: sources.read_pattern(path) for id, path in sorted(files.items())}
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    database = Database(connection, execute_plugins=False)
    database.table("kb").insert_all(
        {"name": name, "data": json.dumps(data, default=str)} for name, data in _kb_rows()
    )
    catalog, known = Catalog(connection), known_names()
    for id, pattern in patterns.items():
        if problems := list(unknown_names(pattern, known)):
            raise sources.PatternError(files[id], problems)
    table = database.table("patterns")
    table.insert_all([_row(id, files[id], p, catalog.kb) for id, p in patterns.items()], pk="id")
    table.enable_fts(["id", "errors", "prose"], tokenize="porter")
    database.table("needles").insert_all(
        {"needle": needle, "pattern": id, "kind": kind}
        for id, pattern in patterns.items()
        for needle, kind in _needles(pattern).items()
    )
    database.table("cuda_statuses").insert_all(
        {"status": status, "pattern": id}
        for id, pattern in patterns.items()
        for status in pattern.cuda_statuses
    )
    database.table("exit_statuses").insert_all(
        {"status": status, "pattern": id}
        for id, pattern in patterns.items()
        for status in pattern.exit_statuses
    )
    database.table("scanners").create({"key": str, "data": bytes})
    scanners = (catalog.needles, catalog.vocabulary.needles)
    database.table("scanners").insert_all({"key": s.key, "data": s.serialize()} for s in scanners)
    connection.commit()
    return connection


def _kb_rows() -> Iterator[tuple[str, object]]:
    """A product is stored in parts, since a diagnosis needs few of them."""
    wordings: list[Wording] = []
    commands: dict[str, tuple[str, object]] = {}
    for path in sources.toml_files(sources.KB):
        name, id = path.relative_to(sources.KB).with_suffix("").as_posix(), path.stem
        if path.parent == sources.REMEDIES:
            yield name, sources.read_file(path, Remedy).model_dump(exclude_defaults=True)
        elif path.parent == sources.PRODUCTS:
            product = sources.read_file(path, Product)
            data = product.model_dump(exclude_defaults=True)
            wordings += product.wordings(id)
            for command, table in data.get("commands", {}).items():
                if commands.setdefault(command, (id, table))[0] != id:
                    raise sources.PatternError(path, [((command,), "another product has it too")])
            yield from ((f"ways/{id}/{r}", ways) for r, ways in data.get("remedy", {}).items())
            yield name, {key: data[key] for key in _PRODUCT_KEYS if key in data}
        else:
            yield name, sources.read_toml(path)
    yield from (("wordings", wordings), ("commands", commands))


def _files_by_id(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sources.toml_files(folder):
        if files.setdefault(path.stem, path) != path:
            raise InputError(f"{path} has the same id as {files[path.stem]}")
    return files


def _row(id: str, path: Path, pattern: Pattern, kb: KnowledgeBase) -> dict[str, str]:
    prose = [pattern.title, pattern.cause, *(f"{c.title} {c.cause}" for c in pattern.case)]
    prose += [fix.summary for fix in pattern.all_fixes]
    errors = [f"{matcher.needle}\n{matcher.examples[0]}" for matcher in pattern.match]
    errors += [f"{s.name} {s.text}" for s in kb.cuda_statuses if s.number in pattern.cuda_statuses]
    return {
        "id": id,
        "stage": path.parent.name,
        "role": pattern.role,
        "needle": pattern.match[0].needle,
        "errors": "\n".join(errors),
        "prose": without_tags("\n".join(prose)),
        "data": pattern.model_dump_json(by_alias=True, exclude_defaults=True),
    }


def _needles(pattern: Pattern) -> dict[str, str]:
    """Every literal that the pattern looks for, by its most demanding use."""
    return (
        {text: "guard" for m in pattern.match for text in (*m.with_, *m.without)}
        | {clue.needle: "clue" for clue in pattern.all_clues}
        | {matcher.needle: "match" for matcher in pattern.match}
    )
