"""Whether `sidecar run` would find its broker and its state in order."""

import asyncio
import errno
import os
import socket
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sidecar.bus.address import LOOPBACK, Address
from sidecar.bus.connection import BrokerAwayError, connect
from sidecar.settings import Settings
from sidecar.store import files
from sidecar.store.database import FILE_NAME
from sidecar.store.schema import REVISION


@dataclass(frozen=True, slots=True)
class Check:
    ok: bool
    text: str


def check_broker(settings: Settings) -> Check:
    if settings.broker is None:
        return _check_port(settings.embedded_port)
    address = Address.of(settings)
    try:
        asyncio.run(_visit(address))
    except BrokerAwayError as error:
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


def check_state(state: Path) -> Check:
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
        return Check(False, str(files.explain(error, path)))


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
            from sidecar.store import migrations

            if version not in migrations.revisions():
                return Check(False, str(files.too_new(path)))
            return Check(True, f"{path}: version {version}, to be upgraded on the next run")
        (waiting,) = database.execute("SELECT count(*) FROM outbox").fetchone()
    return Check(True, f"{path}: version {version}, writable, {waiting:,} in the outbox")
