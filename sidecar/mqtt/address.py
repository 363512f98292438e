"""Where a broker is, and how to log in to it.

A port does not say who listens on it, so the owner's commands never send their token to an embedded broker.
Each run of that broker also takes a key of its own, which it leaves in a private file. Once the run is over,
the key opens nothing.
"""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

from msgspec import DecodeError, Struct, json

from sidecar.errors import SidecarError
from sidecar.mqtt.tls import context_for
from sidecar.owner_token import ACCESS_FOLDER, access_folder, write_private
from sidecar.settings import Settings, TlsSettings, broker_url, default_state_dir

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 1883
DEFAULT_TLS_PORT = 8883
OWNER = "admin"
"""The owner's user name on the embedded broker."""


class BrokerKey(Struct, frozen=True):
    """`folder` is the access folder of the broker's daemon."""

    password: str
    folder: str | None


@dataclass(frozen=True, slots=True)
class Address:
    """Neither `str` nor `repr` shows the password."""

    host: str = LOOPBACK
    port: int = DEFAULT_PORT
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: TlsSettings | None = None
    """None for plain MQTT."""
    key: str | None = field(default=None, repr=False, compare=False)
    """That of this process's own embedded broker."""
    access_folder: Path | None = field(default=None, compare=False)
    """Where the key of another process's may be, besides the default state folder."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """The broker that is set, or else the one that `sidecar run` starts on this machine."""
        if settings.broker:
            address = cls.parse(settings.broker.get_secret_value())
            if settings.broker_password:
                address = replace(address, password=settings.broker_password.get_secret_value())
            if address.tls:
                context_for(settings.tls)  # a wrong file stops the command now, and is no outage
                address = replace(address, tls=settings.tls)
            return replace(address, access_folder=access_folder(settings))
        if not settings.embedded_port:
            raise SidecarError(
                "embedded_port is 0, so the port varies: give --broker as `sidecar run` printed it"
            )
        return cls(port=settings.embedded_port, access_folder=access_folder(settings))

    @classmethod
    def parse(cls, url: str) -> Self:
        try:
            parts = broker_url(url)
        except ValueError as error:
            raise SidecarError(f"the broker's address is not valid: {error}") from None
        secure = parts.scheme == "mqtts"
        return cls(
            unquote(parts.host or "").strip("[]").lower(),
            parts.port or (DEFAULT_TLS_PORT if secure else DEFAULT_PORT),
            unquote(parts.username) if parts.username else None,
            unquote(parts.password) if parts.password else None,
            TlsSettings() if secure else None,
        )

    def found_key(self) -> BrokerKey | None:
        """That of this user's embedded broker here, unless the address has a login of its own."""
        if self.username or self.tls or self.host not in (LOOPBACK, "localhost"):
            return None
        return find_key(self.port, self.access_folder)

    def with_login(self) -> Self:
        """Ask again for each connection, since an embedded broker's key changes with each run."""
        key = self.key or (found.password if (found := self.found_key()) else None)
        # Not `localhost`, which may lead to another user's program at ::1.
        return replace(self, host=LOOPBACK, username=OWNER, password=key) if key else self

    def __str__(self) -> str:
        user = f"{quote(self.username, safe='')}@" if self.username else ""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{user}{host}:{self.port}"


@contextmanager
def new_key(port: int, folder: Path | None) -> Iterator[str]:
    """It is left in the default state folder too, where a command looks that is given no `--state`."""
    key = BrokerKey(secrets.token_hex(16), str(folder.absolute()) if folder else None)
    with ExitStack() as stack:
        for path in _places(port, folder):
            with suppress(OSError):  # a service may have no home
                for made in reversed([each for each in path.parents if not each.exists()]):
                    stack.callback(_remove, made)
                write_private(path, json.encode(key).decode())
                stack.callback(_remove, path)
        yield key.password


def find_key(port: int, folder: Path | None) -> BrokerKey | None:
    """The newest, since a daemon that was killed leaves its key behind."""
    found = {}
    for path in _places(port, folder):
        with suppress(OSError, DecodeError):
            found[path.stat().st_mtime_ns] = json.decode(path.read_bytes(), type=BrokerKey)
    return found[max(found)] if found else None


def _places(port: int, folder: Path | None) -> set[Path]:
    return {each / f"broker-{port}.json" for each in (folder, default_state_dir() / ACCESS_FOLDER) if each}


def _remove(path: Path) -> None:
    with suppress(OSError):  # such as a folder that has come into use meanwhile
        (path.rmdir if path.is_dir() else path.unlink)()
