"""Signed cookies, the sessions that make them valid, and the rate limit on wrong tokens."""

import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from ipaddress import ip_network
from pathlib import Path

import structlog
from itsdangerous import BadData, URLSafeTimedSerializer
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from sidecar.console.web.policy import Role

FREE_GUESSES = 5
MOST_GUESSES = 5000
LIFE_S = 30 * 24 * 3600
MOST_SESSIONS = 1024


class LoginLimiter:
    """Allows a network `FREE_GUESSES` wrong tokens a minute, and all networks together `MOST_GUESSES`.

    The second limit bounds the memory that a guesser with many addresses can take up.
    """

    def __init__(self) -> None:
        self._windows = FixedWindowRateLimiter(MemoryStorage())
        self._each, self._all = RateLimitItemPerMinute(FREE_GUESSES), RateLimitItemPerMinute(MOST_GUESSES)

    def wait_s(self, client: str) -> float:
        """How long until this client may try a token. It is 0 if it may try now."""
        windows = (
            self._windows.get_window_stats(self._each, _network(client)),
            self._windows.get_window_stats(self._all),
        )
        return max([0.0, *(each.reset_time - time.time() for each in windows if not each.remaining)])

    def missed(self, client: str) -> None:
        self._windows.hit(self._each, _network(client))
        self._windows.hit(self._all)


def _network(client: str) -> str:
    """One IPv4 address, or the /64 that a single IPv6 customer is given."""
    if "." in client:  # a dual-stack proxy writes IPv4 as IPv6, and all of those are in one /64
        client = client.lower().removeprefix("::ffff:")
    try:
        return str(ip_network(f"{client}/64", strict=False) if ":" in client else ip_network(client))
    except ValueError:
        return "unknown"


def issue(token: bytes, name: str) -> str:
    """Makes a cookie that is signed with the token, and so outlives a restart but not a change of token."""
    return _serializer(token).dumps({"name": name, "nonce": secrets.token_hex(16)})


def holder(cookie: str, tokens: Mapping[Role, bytes]) -> tuple[Role, str] | None:
    """The role and name in a cookie, unless it is forged or has expired."""
    for role, token in tokens.items():
        with suppress(BadData):
            return role, _serializer(token).loads(cookie, max_age=LIFE_S)["name"]
    return None


def _serializer(token: bytes) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(token, salt="game-sidecar console", signer_kwargs={"digest_method": sha256})


class Sessions:
    """The cookies that have been given out and not signed out, so that signing out ends every copy of one.

    Each is an empty file that is named by its hash, so that it outlasts a restart and consoles can share it.
    Those that cannot be written are kept in memory. Past `MOST_SESSIONS`, the oldest end.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unwritten: list[Path] = []

    def __contains__(self, cookie: str) -> bool:
        path = self._path(cookie)
        try:
            return path in self._unwritten or path.exists()
        except OSError:
            return False

    def begin(self, cookie: str) -> None:
        try:
            for folder in (*self._folder.parents[1::-1], self._folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path(cookie).touch(mode=0o600)
        except OSError as error:
            structlog.get_logger().warning("this sign-in will end when the console stops", cause=str(error))
            self._unwritten = [*self._unwritten, self._path(cookie)][-MOST_SESSIONS:]
        with suppress(OSError):  # another console may be at it too
            self._prune()

    def end(self, cookie: str) -> None:
        path = self._path(cookie)
        if path in self._unwritten:
            self._unwritten.remove(path)
        elif cookie in self:
            path.unlink(missing_ok=True)

    def _prune(self) -> None:
        newest_first = sorted(((path.stat().st_mtime, path) for path in self._folder.iterdir()), reverse=True)
        for rank, (begun, path) in enumerate(newest_first):
            if rank >= MOST_SESSIONS or begun + LIFE_S < time.time():
                path.unlink()

    def _path(self, cookie: str) -> Path:
        return self._folder / sha256(cookie.encode(errors="replace")).hexdigest()
