"""PostgreSQL's failures in an admin's words. One trouble has one wording, so that it is logged once."""

import re

import psycopg
from psycopg import errors

from sidecar.errors import SidecarError
from sidecar.store.sqlite import StoreLocked, StoreUnavailable, damaged

# libpq gives no code for a failure to connect.
_AWAY = re.compile(
    "Connection refused|Connection reset|time(d )?out|No route|unreachable|No such file|resolve host"
    "|translate host|closed the connection|SSL SYSCALL|unexpected eof|the database system is",
    re.IGNORECASE,
)


def unreachable(name: str) -> StoreUnavailable:
    return StoreUnavailable(f"cannot reach {name}: check that PostgreSQL is running, and the network")


def not_let_in(error: psycopg.Error, name: str) -> SidecarError:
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
    """For a failure that left the connection open."""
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
