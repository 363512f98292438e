"""One connection to PostgreSQL: how it is opened, how a hang is noticed, and how its failures are worded.

Importing this module needs psycopg, which is an optional extra.
"""

import os
import re
import socket
import threading
import time
from contextlib import closing, suppress
from typing import Any, TypeAlias

import psycopg
from psycopg import errors
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from sidecar.errors import SidecarError
from sidecar.settings import DatabaseUrl, database_mistake
from sidecar.store.backend import StoreLocked, StoreUnavailable, damaged

Session: TypeAlias = psycopg.Connection[Any]

SILENCE_S = 3.0
"""After this long without an answer, a second connection asks whether the first is being served."""
LONGEST_STATEMENT_S = 900.0
_CHECKS_PER_SILENCE = 10

_DEFAULTS = {
    "connect_timeout": "3",
    "fallback_application_name": "game-sidecar",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
}
_IS_SERVED = (
    "SELECT FROM pg_stat_activity WHERE pid = %s"
    " AND extract(epoch FROM now() - state_change) < CASE state WHEN 'active' THEN %s ELSE %s END"
)
# libpq gives no code for a failure to connect.
_AWAY = re.compile(
    "Connection refused|Connection reset|time(d )?out|No route|unreachable|No such file|resolve host"
    "|translate host|closed the connection|SSL SYSCALL|unexpected eof|the database system is",
    re.IGNORECASE,
)


class _TextDumper(Dumper):
    """PostgreSQL's text cannot hold NUL, so NUL is stored as U+FFFF and `0`, and U+FFFF as itself and `1`."""

    def dump(self, obj: str) -> bytes:
        return obj.replace("\uffff", "\uffff1").replace("\0", "\uffff0").encode()


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        text = str(data, "utf-8")
        return text.replace("\uffff0", "\0").replace("\uffff1", "\uffff") if "\uffff" in text else text


def open_session(url: DatabaseUrl) -> Session:
    """Opens a connection that never waits for ever. The caller begins each transaction itself."""
    session = _connect(url)
    session.adapters.register_dumper(str, _TextDumper)
    session.adapters.register_loader("text", _TextLoader)
    threading.Thread(target=_watch, args=(session, url), name="postgresql-watchdog", daemon=True).start()
    return session


def _watch(session: Session, url: DatabaseUrl) -> None:
    """Disconnects the session if its server hangs, and ends when the session does.

    Keepalives notice a machine that has vanished, but not a server that hangs on a machine that lives. The
    server would have to enforce a `statement_timeout` itself, and a short one would cut honest work.
    """
    waiting = 0
    with suppress(psycopg.Error):  # the session was closed between two lines
        while not session.closed:
            waiting = waiting + 1 if _awaits_answer(session) else 0
            if waiting > _CHECKS_PER_SILENCE:
                waiting = 0
                if not _is_served(session.info.backend_pid, url):
                    _disconnect_if_waiting(session)
            time.sleep(SILENCE_S / _CHECKS_PER_SILENCE)


def _awaits_answer(session: Session) -> bool:
    return session.info.transaction_status == TransactionStatus.ACTIVE


def _is_served(pid: int, url: DatabaseUrl) -> bool:
    """Whether the server says that this session is running a statement, or has only just finished one."""
    with suppress(SidecarError, psycopg.Error), closing(_connect(url)) as other:
        deadline = threading.Timer(float(_DEFAULTS["connect_timeout"]), _disconnect_if_waiting, [other])
        deadline.daemon = True
        deadline.start()
        try:
            return bool(other.execute(_IS_SERVED, [pid, LONGEST_STATEMENT_S, SILENCE_S]).rowcount)
        finally:
            deadline.cancel()
    return False


def _disconnect_if_waiting(session: Session) -> None:
    """Wakes the waiting thread with a lost connection. Closing the session under it would not be safe."""
    with suppress(OSError, psycopg.Error):
        if _awaits_answer(session):
            with socket.fromfd(session.fileno(), socket.AF_INET, socket.SOCK_STREAM) as duplicate:
                duplicate.shutdown(socket.SHUT_RDWR)


def _connect(url: DatabaseUrl) -> Session:
    try:
        return psycopg.connect(autocommit=True, **_parameters(url))
    except psycopg.Error as error:
        failure = _not_let_in(error, str(url))
    raise failure  # out here it carries no trace of the frames that held the password


def _parameters(url: DatabaseUrl) -> dict[str, Any]:
    given = None
    # libpq would take the rest of a password for the host, port or database, and quote it in its errors.
    if not (mistake := database_mistake(url.get_secret_value())):
        with suppress(psycopg.Error, UnicodeError):
            given = conninfo_to_dict(url.get_secret_value())
    if given is None:
        cause = mistake or "libpq does not know one of its parameters, or cannot decode it"
        raise SidecarError(f"the database's URL is not valid: {cause}")
    defaults = _DEFAULTS | {"connect_timeout": os.getenv("PGCONNECT_TIMEOUT", _DEFAULTS["connect_timeout"])}
    return {**defaults, **given, "client_encoding": "UTF8"}


def unreachable(name: str) -> StoreUnavailable:
    return StoreUnavailable(f"cannot reach {name}: check that PostgreSQL is running, and the network")


def _not_let_in(error: psycopg.Error, name: str) -> SidecarError:
    said = str(error).partition("\n")[0]
    reason = " ".join(said.rpartition("failed: ")[2].removeprefix("FATAL:").split())
    if "password authentication failed" in reason:
        return SidecarError(f"{name} refuses the login: check the user and the password")
    if "no password supplied" in reason:
        return SidecarError(f"{name} wants a password: put it in the URL, or in the file PGPASSFILE names")
    if re.fullmatch('database ".*" does not exist', reason):
        return SidecarError(f"{name} does not exist: create it with `createdb --encoding UTF8`")
    if re.search("too many (clients|connections)|connection slots", reason):
        return StoreUnavailable(f"{name} has no connection to spare: raise its max_connections")
    if _AWAY.search(reason) or isinstance(error, errors.ConnectionTimeout):
        return unreachable(name)
    return SidecarError(f"cannot connect to {name}: {reason}")


def explain(error: psycopg.Error, name: str) -> SidecarError:
    """Words a failure that left the connection open. One trouble has one wording, and is logged once."""
    reason = error.diag.message_primary or str(error).partition("\n")[0]
    if isinstance(error, errors.LockNotAvailable | errors.DeadlockDetected):
        return StoreLocked(f"{name} is locked by another program: end its transaction, or try again")
    if isinstance(error, errors.DiskFull):
        return StoreUnavailable(f"cannot write {name}: the disk is full")
    if isinstance(error, errors.ReadOnlySqlTransaction):
        return StoreUnavailable(f"cannot write {name}: it is read-only, as a standby is")
    if isinstance(error, errors.InsufficientPrivilege):
        return SidecarError(f"cannot use {name} ({reason}): make this user the owner of the database")
    if isinstance(error, errors.UndefinedTable | errors.UndefinedColumn | errors.DataCorrupted):
        return damaged(name, reason)
    if isinstance(error, psycopg.OperationalError):
        return StoreUnavailable(f"cannot use {name}: {reason}")
    return SidecarError(f"cannot use {name}: {reason}")
