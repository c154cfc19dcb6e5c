"""Compile patterns/ and kb/ into one SQLite database."""

import json
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from sqlite_utils import Database

from trt_triage.catalog import Catalog, sources
from trt_triage.catalog.kb import KnowledgeBase
from trt_triage.catalog.pattern import Pattern
from trt_triage.catalog.templates import without_tags
from trt_triage.errors import InputError


def compile_catalogue(folders: Sequence[Path]) -> sqlite3.Connection:
    """In memory. A pattern in a later folder replaces an earlier folder's of the same id."""
    files = {id: path for folder in folders for id, path in _files_by_id(folder).items()}
    patterns = {id: sources.read_pattern(path) for id, path in sorted(files.items())}
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    database = Database(connection, execute_plugins=False)
    database.table("kb").insert_all(
        {
            "name": path.relative_to(sources.KB).with_suffix("").as_posix(),
            "data": json.dumps(sources.read_toml(path), default=str),
        }
        for path in sources.toml_files(sources.KB)
    )
    catalog = Catalog(connection)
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
    needles = catalog.needles
    database.table("scanners").insert({"key": needles.key, "data": needles.serialize()})
    connection.commit()
    return connection


def _files_by_id(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sources.toml_files(folder):
        if files.setdefault(path.stem, path) != path:
            raise InputError(f"{path} has the same id as {files[path.stem]}")
    return files


def _row(id: str, path: Path, pattern: Pattern, kb: KnowledgeBase) -> dict[str, str]:
    prose = [pattern.title, pattern.cause, *(fix.summary for fix in pattern.fix)]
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
        | {clue.needle: "clue" for clue in pattern.clue}
        | {matcher.needle: "match" for matcher in pattern.match}
    )
