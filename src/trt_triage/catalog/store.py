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
    name = f"{family}-{sources.fingerprint([*folders, sources.KB])}.db"
    cached = platformdirs.user_cache_path("trt-triage") / name
    with suppress(sqlite3.Error):
        return _read_only(cached)

    from trt_triage.catalog.compile import compile_catalogue

    connection = compile_catalogue(folders)
    # With a read-only home or a full disk, the copy in memory serves.
    with suppress(OSError, sqlite3.Error):
        save(connection, cached)
        for stale in set(cached.parent.glob(f"{family}-*.db")) - {cached}:
            stale.unlink()
    return connection


def save(connection: sqlite3.Connection, path: Path) -> None:
    """Write it under another name first, so that no reader sees half a catalogue."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}.partial")
    try:
        with closing(sqlite3.connect(partial)) as target:
            target.execute("pragma journal_mode = off")
            connection.backup(target)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _read_only(path: Path) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
    connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
    connection.execute("select count(*) from kb").fetchone()  # Fails on a damaged file.
    return connection
