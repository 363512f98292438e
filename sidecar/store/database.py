"""Transactions on the store's database. All that is particular to SQLite stays here and in `files`."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import msgspec
from pydantic import ValidationError
from sqlalchemy import Connection, bindparam, create_engine, inspect, select, text, update
from sqlalchemy.exc import DBAPIError
from sqlalchemy.pool import NullPool

from sidecar.errors import SidecarError
from sidecar.store import files
from sidecar.store.schema import REVISION, counter

FILE_NAME = "sidecar.db"
LOCK_WAIT_S = 5.0

# A longer write-ahead log copies a busy page to the database less often.
_PRAGMAS = ("wal_autocheckpoint = 4000", "cache_size = -8000")

_ADVANCE = update(counter).values(stamp=counter.c.stamp + bindparam("count"))
_LAST = select(counter.c.stamp)


def take_stamps(connection: Connection, count: int = 1) -> range:
    """A change begins with this: the lock on the counter's row puts stamps in the order of commits."""
    connection.execute(_ADVANCE, {"count": count})
    last = connection.execute(_LAST).scalar_one()
    return range(last - count + 1, last + 1)


def note_removal(connection: Connection, stamp: int) -> None:
    connection.execute(update(counter).values(last_removal=stamp))


class Database:
    """One connection, which threads take in turn."""

    def __init__(self, state: Path) -> None:
        self.path = state / FILE_NAME
        self._lock = threading.Lock()
        with self._guarded():
            driver = files.connect(state, self.path, wait_s=LOCK_WAIT_S, pragmas=_PRAGMAS)
            self._connection = create_engine(
                "sqlite://", creator=lambda: driver, poolclass=NullPool
            ).connect()
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def reading(self) -> AbstractContextManager[Connection]:
        """Sees one moment throughout, and blocks no other process."""
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN IMMEDIATE")

    def rewrite(self) -> None:
        """Copies the database afresh. `secure_delete` misses what rows left when they changed page."""
        with self._guarded(), self._connection.begin():
            self._connection.exec_driver_sql("VACUUM")

    def empty_log(self) -> bool:
        """Drops the old pages in the write-ahead log. False if another program is still reading them."""
        with self._guarded(), self._connection.begin():
            busy, _, _ = self._connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()
        return not busy

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self._guarded(), self._connection.begin():
            self._connection.exec_driver_sql(begin)
            yield self._connection

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except DBAPIError as error:
                raise files.explain(error.orig or error, self.path) from error
            except (sqlite3.Error, OSError) as error:
                raise files.explain(error, self.path) from error
            except (msgspec.DecodeError, ValidationError) as error:
                raise files.damaged(self.path, error) from error

    def _migrate(self) -> None:
        with self.reading() as connection:
            if self._revision(connection) == REVISION:
                return
        from sidecar.store import migrations

        with self.writing() as connection:
            if self._revision(connection) not in (None, *migrations.revisions()):
                raise files.too_new(self.path)
            migrations.upgrade(connection)

    def _revision(self, connection: Connection) -> str | None:
        tables = inspect(connection).get_table_names()
        if not tables:
            return None
        if "alembic_version" not in tables:
            raise SidecarError(f"{self.path} is another program's database: give another --state")
        return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()
