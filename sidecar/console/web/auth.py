"""The cookies that have been given out and not signed out.

The cookie of someone who has signed in: `2.<expiry>.<nonce>.<name>.<signature>`.

It is signed with the token and does not hold it. So it outlives a restart, and not a change of token.
"""

import hmac
import re
import secrets
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from ipaddress import ip_network
from pathlib import Path

import structlog

from sidecar.console.web.policy import Role

FREE_GUESSES = 5
PAUSE_S = 10.0
MOST_CLIENTS = 1024
_EVERYONE_ELSE = ""


class LoginLimiter:
    """Each wrong guess is a debt of `PAUSE_S`. Clients that find the table full share one debt."""

    def __init__(self) -> None:
        self._paid_at: dict[str, float] = {}

    def __len__(self) -> int:
        return len(self._paid_at)

    def wait_s(self, client: str, now: float) -> float:
        debt = self._paid_at.get(self._account(client, now), now) - now
        return max(0.0, debt - (FREE_GUESSES - 1) * PAUSE_S)

    def missed(self, client: str, now: float) -> None:
        account = self._account(client, now)
        self._paid_at[account] = max(now, self._paid_at.get(account, now)) + PAUSE_S

    def _account(self, client: str, now: float) -> str:
        if "." in client:  # a dual-stack proxy writes IPv4 as IPv6, and all of those are in one /64
            client = client.lower().removeprefix("::ffff:")
        try:
            account = str(ip_network(f"{client}/64", strict=False) if ":" in client else ip_network(client))
        except ValueError:
            return _EVERYONE_ELSE
        if account not in self._paid_at and len(self._paid_at) >= MOST_CLIENTS:
            self._paid_at = {each: due for each, due in self._paid_at.items() if due > now}
            if len(self._paid_at) >= MOST_CLIENTS:
                return _EVERYONE_ELSE
        return account


LIFE_S = 30 * 24 * 3600
_SHAPE = re.compile(
    r"(?P<claim>2\.(?P<expiry>[0-9]{1,12})\.[0-9a-f]{32}\.(?P<name>[\w-]{0,400}))\.[0-9a-f]{64}", re.ASCII
)


def issue(token: bytes, name: str, now: float) -> str:
    packed = urlsafe_b64encode(name.encode()).decode().rstrip("=")
    return _signed(token, f"2.{int(now) + LIFE_S}.{secrets.token_hex(16)}.{packed}")


def is_current(cookie: str, now: float) -> bool:
    parts = _SHAPE.fullmatch(cookie)
    return parts is not None and now < int(parts["expiry"])


def holder(cookie: str, tokens: Mapping[Role, bytes]) -> tuple[Role, str] | None:
    if parts := _SHAPE.fullmatch(cookie):
        for role, token in tokens.items():
            if hmac.compare_digest(cookie, _signed(token, parts["claim"])):
                return role, urlsafe_b64decode(parts["name"] + "==").decode(errors="replace")
    return None


def _signed(token: bytes, claim: str) -> str:
    return f"{claim}.{hmac.digest(token, f'game-sidecar console {claim}'.encode(), 'sha256').hex()}"


MOST_SESSIONS = 1024


class Sessions:
    """An empty file for each, named by its hash, so that they outlast a restart and consoles can share them.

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
