"""Opens a store that nobody else has open. A daemon would not see it being replaced."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, select, text

from sidecar.errors import SidecarError
from sidecar.settings import State
from sidecar.store import files, schema
from sidecar.store.database import Database

WAIT_S = 1.0

_OTHERS = text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    " AND application_name = 'game-sidecar'"
)


@contextmanager
def alone_with(state: State) -> Iterator[Database]:
    with closing(Database(state)) as database:
        if isinstance(state, Path):
            alone = database.ask(_lock_file)
        elif alone := _others_leave(database):
            database.claim(database.ask(lambda each: each.scalars(select(schema.servers.c.name)).all()))
        if not alone:
            raise in_use(database.name)
        yield database


def in_use(name: object) -> SidecarError:
    return SidecarError(f"{name} is in use: stop every daemon and command that has it open")


def _lock_file(connection: Connection) -> bool:
    """Whoever has the file open holds a shared lock on it. This one lasts until the connection closes."""
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {WAIT_S * 1000:.0f}")
    connection.exec_driver_sql("PRAGMA locking_mode = EXCLUSIVE")
    try:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    except Exception as error:
        if files.is_locked(getattr(error, "orig", error)):
            return False
        raise
    return True


def _others_leave(database: Database) -> bool:
    """The session of a program that has just ended takes a moment to go."""
    deadline = time.monotonic() + WAIT_S
    while database.is_claimed() or database.ask(lambda connection: connection.scalar(_OTHERS)):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
