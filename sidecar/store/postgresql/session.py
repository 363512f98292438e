"""One connection to PostgreSQL, which never waits for ever."""

import os
import time
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from sidecar.errors import SidecarError
from sidecar.settings import DatabaseUrl, database_mistake
from sidecar.store.postgresql.arrays import send_packed_arrays
from sidecar.store.postgresql.failures import not_let_in
from sidecar.store.postgresql.text import keep_any_text

SILENCE_S = 3.0
"""After this long without an answer, a second connection asks whether the first is being served."""
LONGEST_STATEMENT_S = 900.0

_DEFAULTS = {
    "connect_timeout": "3",
    "fallback_application_name": "game-sidecar",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}
_AT_WORK = (
    "SELECT FROM pg_stat_activity WHERE pid = %s AND state = 'active'"
    " AND wait_event_type IS DISTINCT FROM 'Client'"
)


class Session(psycopg.Connection[Any]):
    """Keepalives miss a server that hangs while its machine lives, and a time limit would cut honest work."""

    url: DatabaseUrl | None = None
    """Where to ask after this session. The one that asks has none."""

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        return super().wait(self._watched(gen), *args, **kwargs)

    def _watched(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes an exchange when the socket is ready, and ten times a second when it is not."""
        began = heard = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                ready = yield wanted
                now = time.monotonic()
                if ready:
                    heard = now
                elif now - heard > SILENCE_S:
                    # An answer that came while we asked gets one more look.
                    served = now - began < LONGEST_STATEMENT_S and self._is_served()
                    if not served and not (ready := (yield wanted)):
                        self.pgconn.finish()
                        raise psycopg.OperationalError("no answer")
                    heard = time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value

    def _is_served(self) -> bool:
        if self.url is not None:
            with suppress(SidecarError, psycopg.Error), _connect(self.url) as other:
                return bool(other.execute(_AT_WORK, [self.info.backend_pid]).rowcount)
        return False


def open_session(url: DatabaseUrl) -> Session:
    """The caller begins each transaction itself."""
    session = _connect(url)
    session.url = url
    keep_any_text(session.adapters)
    send_packed_arrays(session.adapters)
    return session


def _connect(url: DatabaseUrl) -> Session:
    try:
        return Session.connect(autocommit=True, **_parameters(url))
    except psycopg.Error as error:
        failure = not_let_in(error, str(url))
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
