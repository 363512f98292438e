"""Where a broker is."""

from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote, unquote, urlsplit

from sidecar.errors import SidecarError
from sidecar.settings import Settings

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 1883


@dataclass(frozen=True, slots=True)
class Address:
    """Neither `str` nor `repr` shows the password."""

    host: str = LOOPBACK
    port: int = DEFAULT_PORT
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """The broker that is set, or else the one that `sidecar run` starts on this machine."""
        if settings.broker:
            return cls.parse(settings.broker.get_secret_value())
        if not settings.embedded_port:
            raise SidecarError(
                "embedded_port is 0, so the port varies: give --broker as `sidecar run` printed it"
            )
        return cls(port=settings.embedded_port)

    @classmethod
    def parse(cls, url: str) -> Self:
        try:
            parts = urlsplit(url.strip())
        except ValueError:
            raise _wrong("is not a URL") from None
        if parts.scheme in {"mqtts", "ssl", "tls", "wss"}:
            raise _wrong("asks for TLS, which is not supported (bridge through a local Mosquitto)")
        if parts.scheme != "mqtt":
            raise _wrong("must start with mqtt://")
        if parts.path not in {"", "/"} or parts.query or parts.fragment:
            raise _wrong("has something after the port (in a password, / ? # are %2F %3F %23)")
        if not parts.hostname or not _is_host(parts.hostname):
            raise _wrong("has no valid host")
        try:
            port = parts.port
        except ValueError:
            port = 0
        if port == 0:
            raise _wrong("needs a port from 1 to 65535")
        if parts.password and not parts.username:
            raise _wrong("has a password but no user")
        return cls(
            parts.hostname,
            port or DEFAULT_PORT,
            unquote(parts.username) if parts.username else None,
            unquote(parts.password) if parts.password else None,
        )

    def __str__(self) -> str:
        user = f"{quote(self.username, safe='')}@" if self.username else ""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"mqtt://{user}{host}:{self.port}"


def _is_host(host: str) -> bool:
    try:
        host.encode("idna")
    except UnicodeError:
        return False
    return host.isprintable() and " " not in host


def _wrong(problem: str) -> SidecarError:
    """Never quotes the URL: in a malformed one the password could be anywhere."""
    return SidecarError(f"the broker's address {problem}; write mqtt://[USER:PASSWORD@]HOST[:PORT]")
