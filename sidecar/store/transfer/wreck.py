"""Makes way for a restore where the SQLite file is too damaged to be written over."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from sidecar.store import files
from sidecar.store.database import FILE_NAME
from sidecar.store.transfer.solitude import WAIT_S, in_use


def set_aside_if_damaged(state: Path) -> tuple[Path, dict[str, float]] | None:
    """Returns where the file went, and the tombstones that could still be read from it."""
    path = state / FILE_NAME
    if not path.is_file():
        return None
    tombstones: dict[str, float] = {}
    try:
        with closing(sqlite3.connect(path, timeout=WAIT_S, isolation_level=None)) as connection:
            if not _is_damaged(connection):
                return None
            with suppress(sqlite3.DatabaseError):
                tombstones.update(connection.execute("SELECT digest, erased_at FROM tombstones"))
        wreck = path.with_name(f"{FILE_NAME}.damaged")
        for suffix in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").replace(f"{wreck}{suffix}")
    except (sqlite3.Error, OSError) as error:
        raise (in_use(path) if files.is_locked(error) else files.explain(error, path)) from error
    return wreck, tombstones


def _is_damaged(connection: sqlite3.Connection) -> bool:
    try:
        connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE; COMMIT")
        return bool(connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",))
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return True
        raise
