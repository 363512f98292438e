"""Whether `sidecar run` would find its broker and its state in order."""

import asyncio
import errno
import os
import socket
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import text

from sidecar.errors import SidecarError
from sidecar.mqtt.address import LOOPBACK, Address
from sidecar.mqtt.client import BrokerUnavailableError, connect
from sidecar.settings import DatabaseUrl, Settings, State
from sidecar.store import sqlite
from sidecar.store.backend import too_new
from sidecar.store.database import FILE_NAME, Database
from sidecar.store.schema import REVISION

# By the store's table if there is one, else by its schema if there is one, else by the database.
_MAY_WRITE = text(
    "SELECT NOT pg_is_in_recovery() AND coalesce(has_table_privilege(to_regclass('counter'), 'UPDATE'),"
    " has_schema_privilege(to_regnamespace('sidecar'), 'CREATE'),"
    " has_database_privilege(current_database(), 'CREATE'))"
)


@dataclass(frozen=True, slots=True)
class Check:
    ok: bool
    text: str


def check_broker(settings: Settings) -> Check:
    if settings.broker is not None:
        return _check_address(Address.of(settings))
    port = _check_port(settings.embedded_port)
    if not port.ok and settings.embedded_port:
        address = Address.of(settings)
        if address.found_key() and _check_address(address).ok:
            return Check(True, f"embedded in your running daemon; a second `run` needs --broker {address}")
    return port


def _check_address(address: Address) -> Check:
    try:
        # The default loop of Windows lacks add_reader, which the MQTT client needs.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(_visit(address))
    except BrokerUnavailableError as error:
        return Check(False, f"{address}: {error}")
    return Check(True, f"{address} answers" + (" and accepts the login" if address.username else ""))


async def _visit(address: Address) -> None:
    async with connect(address, queue=1):
        pass


def _check_port(port: int) -> Check:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            use = f"if a broker is there, add --broker {Address(LOOPBACK, port)}"
            return Check(False, f"port {port} is taken: {use}; otherwise choose an --embedded-port")
        return Check(False, f"cannot listen on port {port}: choose another --embedded-port")
    return Check(True, f"embedded; port {port} is free" if port else "embedded, on any free port")


def check_state(state: State) -> Check:
    try:
        return _check_folder(state) if isinstance(state, Path) else _check_postgresql(state)
    except SidecarError as error:
        return Check(False, str(error))


def _check_postgresql(url: DatabaseUrl) -> Check:
    with closing(Database(url, migrate=False)) as database:
        version = database.revision()
        with database.reading() as connection:
            if not connection.scalar(_MAY_WRITE):
                return Check(
                    False, f"this user cannot write in {url}: give the primary, and own the database"
                )
            if version is None:
                return Check(True, f"nothing in {url} yet; it can be written")
            if version != REVISION:
                return _check_other_version(str(url), version)
            waiting = connection.scalar(text("SELECT count(*) FROM outbox"))
    return Check(True, f"{url}: version {version}, writable, {waiting:,} in the outbox")


def _check_other_version(name: str, version: str) -> Check:
    from sidecar.store import migrations

    if version not in migrations.revisions():
        return Check(False, str(too_new(name)))
    return Check(True, f"{name}: version {version}, to be upgraded on the next run")


def _check_folder(state: Path) -> Check:
    path = state / FILE_NAME
    try:
        nearest = next(place for place in (state, *state.absolute().parents) if place.exists())
        if not nearest.is_dir():
            return Check(False, f"{nearest} is not a folder: give another --state")
        exists = path.exists()
        if not os.access(nearest, os.W_OK | os.X_OK) or (exists and not os.access(path, os.W_OK)):
            return Check(False, f"this user cannot write in {nearest}: give another --state")
        return _check_database(path) if exists else Check(True, f"nothing in {state} yet; it can be written")
    except (sqlite3.Error, OSError) as error:
        return Check(False, str(sqlite.explain(error, path)))


def _check_database(path: Path) -> Check:
    # Even a read-only connection leaves -wal and -shm files behind. Without a -wal, nobody has it open.
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        if not tables:
            return Check(True, f"{path} is empty; it can be written")
        if "alembic_version" not in tables:
            return Check(False, f"{path} is another program's database: give another --state")
        (version,) = database.execute("SELECT max(version_num) FROM alembic_version").fetchone()
        if version != REVISION:
            return _check_other_version(str(path), version)
        (waiting,) = database.execute("SELECT count(*) FROM outbox").fetchone()
    return Check(True, f"{path}: version {version}, writable, {waiting:,} in the outbox")
