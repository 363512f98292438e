"""Who may look, who may decide, and under which names the console answers."""

import hmac
import socket
from dataclasses import dataclass, field
from enum import Enum
from hashlib import sha256
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Self
from urllib.parse import urlsplit

from sidecar.errors import SidecarError
from sidecar.settings import Settings

SHORTEST_TOKEN = 16
_HOW_TO_MAKE_ONE = "`openssl rand -hex 16` makes one"


class Role(Enum):
    ADMIN = "admin_token"
    READER = "console.read_token"


@dataclass(frozen=True, slots=True)
class Policy:
    """`exposed` means that other machines are meant to reach it. `origin` is `console.url`, normalised."""

    tokens: dict[Role, bytes] = field(repr=False)
    exposed: bool
    names: frozenset[str]
    origin: str | None

    @classmethod
    def of(cls, settings: Settings, owner_token: str) -> Self:
        """Raises `SidecarError` for settings that would let strangers in."""
        console = settings.console
        tokens = {Role.ADMIN: _typed(owner_token)}
        if console.read_token:
            tokens[Role.READER] = _typed(console.read_token.get_secret_value())
        origin = origin_of(console.url) if console.url else None
        if console.url and not origin:
            raise SidecarError("console.url is not valid; use http[s]://HOST[:PORT]")
        names = {public_name(console.host).lower(), *([name_in(origin)] if origin else [])}
        outside = min((name for name in names if not is_loopback(name)), default=None)
        if is_wildcard(console.host):
            outside = console.host
        _check(tokens, outside)
        return cls(tokens, bool(outside), frozenset(names), origin)

    def answers_to(self, host: str) -> bool:
        """Any port will do, for tunnels. Another site can rebind a name of its own, but not an address."""
        name = name_in(f"//{host}")
        return is_loopback(name) or name in self.names or (self.exposed and _address(name) is not None)

    def role_of(self, token: str) -> Role | None:
        given = sha256(token.strip().encode(errors="replace")).digest()  # so that no length shows either
        found = [
            role for role, own in self.tokens.items() if hmac.compare_digest(given, sha256(own).digest())
        ]
        return found[0] if found else None


def is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name.lower() == "localhost"


def is_wildcard(host: str) -> bool:
    address = _address(host)
    return address is not None and address.is_unspecified


def public_name(host: str) -> str:
    return socket.gethostname() if is_wildcard(host) else host.strip("[]")


def name_in(url: str) -> str:
    try:
        return "" if "@" in url else urlsplit(url).hostname or ""
    except ValueError:
        return ""


def origin_of(url: str) -> str | None:
    """As a browser writes it: in lower case and ASCII, without the scheme's own port."""
    try:
        parts = urlsplit(url)
        name, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return None
    suffix = "" if port in (None, {"http": 80, "https": 443}.get(parts.scheme)) else f":{port}"
    return f"{parts.scheme}://{f'[{name}]' if ':' in name else name}{suffix}" if name else None


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name.strip("[]"))
    except ValueError:
        return None


def _typed(token: str) -> bytes:
    """Space around a token is lost in a header, and added by pasting."""
    return token.strip().encode(errors="replace")


def _check(tokens: dict[Role, bytes], outside: str | None) -> None:
    for role, token in tokens.items():
        if not token:
            raise SidecarError(f"{role.value} is blank, so it would let anyone in: remove it, or set a token")
    if len(set(tokens.values())) < len(tokens):
        raise SidecarError(
            "console.read_token is the same as admin_token, so moderators could decide: change one"
        )
    if outside is None:
        return
    exposure = f"at {outside} other machines can reach the console"
    for role, token in tokens.items():
        if len(token) < SHORTEST_TOKEN:
            raise SidecarError(
                f"{exposure}, so {role.value} needs at least {SHORTEST_TOKEN} characters ({_HOW_TO_MAKE_ONE})"
            )
