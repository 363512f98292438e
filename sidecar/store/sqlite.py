"""The store as one file in the state folder."""

import sqlite3
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, create_engine
from sqlalchemy.pool import NullPool

from sidecar.errors import SidecarError
from sidecar.store import files
from sidecar.store.backend import T

# A longer write-ahead log copies a busy page to the database less often.
_PRAGMAS = ("wal_autocheckpoint = 4000", "cache_size = -8000")


class Sqlite:
    brief_wait_s = 0.5

    def __init__(self, path: Path, lock_wait_s: float) -> None:
        self.name, self._path = str(path), path
        try:
            # A match must be on the disk before the journal lets go of it, or a power cut could lose it.
            driver = files.connect(path.parent, path, wait_s=lock_wait_s, pragmas=_PRAGMAS, sync="FULL")
        except (sqlite3.Error, OSError) as error:
            raise files.explain(error, path) from error
        self._driver = driver
        self._connection = create_engine("sqlite://", creator=lambda: driver, poolclass=NullPool).connect()

    def attempt(self, work: Callable[[Connection], T]) -> T:
        return work(self._connection)

    def begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def begin_writing(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    begin_migrating = begin_writing

    def explain(self, error: BaseException) -> SidecarError | None:
        return files.explain(error, self._path) if isinstance(error, sqlite3.Error | OSError) else None

    def wait_for_locks(self, seconds: float) -> None:
        self._driver.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}")

    def claim(self, servers: Collection[str]) -> None:
        """The journals lie beside the file, and their locks do it."""

    def is_claimed(self) -> bool:
        return False

    def rewrite(self) -> None:
        """Copies the database afresh. `secure_delete` misses what rows left when they changed page."""
        with self._connection.begin():
            self._connection.exec_driver_sql("VACUUM")

    def settle_log(self) -> None:
        with suppress(sqlite3.Error):  # a full disk, say, which the next write reports
            self._driver.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def empty_log(self) -> bool:
        with self._connection.begin():
            busy, _, _ = self._connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()
        return not busy

    def close(self) -> None:
        self._connection.close()
