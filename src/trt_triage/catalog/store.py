"""Open the compiled catalogue: the wheel's own, or one cached for these exact files."""

import os
import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from trt_triage.catalog import sources


def connect(extra: Sequence[Path]) -> sqlite3.Connection:
    if not extra and sources.SHIPPED_CATALOGUE.exists():
        return _read_only(sources.SHIPPED_CATALOGUE)
    import platformdirs

    folders = [sources.PATTERNS, *extra]
    family = f"catalogue-{zlib.crc32(repr(folders).encode()):08x}"
    name = f"{family}-{sources.fingerprint([*folders, sources.KB])}"
    cache = platformdirs.user_cache_path("trt-triage")
    with suppress(OSError, sqlite3.Error):
        for cached in cache.glob(f"{name}-*.db"):
            if cached.stem == f"{name}-{_checksum(cached)}":
                return _read_only(cached)

    from trt_triage.catalog.compile import compile_catalogue

    connection = compile_catalogue(folders)
    # With a read-only home or a full disk, the copy in memory serves.
    with suppress(OSError, sqlite3.Error):
        cached = _save_with_checksum(connection, cache / name)
        for stale in set(cache.glob(f"{family}-*.db")) - {cached}:
            stale.unlink()
    return connection


def save(connection: sqlite3.Connection, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as target:
        target.execute("pragma journal_mode = off")
        connection.backup(target)


def _save_with_checksum(connection: sqlite3.Connection, stem: Path) -> Path:
    """Write it under another name first, so that no reader sees half a catalogue."""
    partial = stem.with_suffix(f".{os.getpid()}.partial")
    try:
        save(connection, partial)
        return partial.replace(f"{stem}-{_checksum(partial)}.db")
    finally:
        partial.unlink(missing_ok=True)


def _checksum(path: Path) -> str:
    """SQLite notices only some damage, and only on reading the page that has it."""
    return f"{zlib.crc32(path.read_bytes()):08x}"


def _read_only(path: Path) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
    return sqlite3.connect(uri, uri=True, check_same_thread=False)
