"""How the owner's own commands get into a running embedded broker.

A port does not say who listens on it, so they never send the owner's token. Each run of the broker takes a
key of its own too, and leaves it in a private file. Once that run is over, the key opens nothing.
"""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from msgspec import DecodeError, Struct, json

from sidecar.owner_token import ACCESS_FOLDER, write_private
from sidecar.settings import default_state_dir


class BrokerKey(Struct, frozen=True):
    """`folder` is the access folder of the broker's daemon."""

    password: str
    folder: str | None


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
