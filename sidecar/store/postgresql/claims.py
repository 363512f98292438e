"""Keeps two daemons from serving one server's name, with advisory locks that last as long as the session."""

import hashlib
import time
from collections.abc import Collection

from sidecar.store.postgresql.session import Session

WAIT_S = 1.0
"""The session of a daemon that was just killed takes a moment to end."""
_DAEMON = 0x53494445
"""The upper half of a lock that every daemon shares. It tells them from other programs that take locks."""


def lock_key(*name: str) -> int:
    """Daemons of different versions have to agree on it."""
    return int.from_bytes(
        hashlib.sha256("/".join(("game-sidecar", *name)).encode()).digest()[:8], signed=True
    )


def any_elsewhere(session: Session) -> bool:
    held = (
        "SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database WHERE locktype = 'advisory'"
        " AND datname = current_database() AND pid <> pg_backend_pid() AND classid = %s::oid AND objsubid = 1"
    )
    return bool(session.execute(held, [_DAEMON]).rowcount)


def take(session: Session, servers: Collection[str]) -> list[str]:
    """Claims them all. Failing that it claims none, and returns those that another session has."""
    wanted = {lock_key("server", server): server for server in servers}
    missing, deadline = list(wanted), time.monotonic() + WAIT_S
    refused = "SELECT key FROM unnest(%s::bigint[]) AS key WHERE NOT pg_try_advisory_lock(key)"
    while missing := [key for (key,) in session.execute(refused, [missing])]:
        if time.monotonic() >= deadline:
            release = "SELECT pg_advisory_unlock(key) FROM unnest(%s::bigint[]) AS key"
            session.execute(release, [list(wanted.keys() - missing)])
            return sorted(wanted[key] for key in missing)
        time.sleep(0.05)
    session.execute("SELECT pg_advisory_lock_shared(%s)", [_DAEMON << 32])
    return []
