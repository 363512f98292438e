"""Bytes from a text log to names, labels and numbers that keep within the limits of the events."""

import re
from functools import lru_cache

from sidecar.events import Vector
from sidecar.ids import canonical_account

MAX_NAME = 128
MAX_LABEL = 64
_LARGEST = 1e9
_NOT_LABEL = re.compile(rb"[^a-z0-9_.+-]+")
_ACCOUNT = re.compile(rb"[\w:\[\]-]{1,64}")


def player_name(raw: bytes) -> str:
    """A name as people read it. The parser has already removed its game's colour codes.

    A byte that is not UTF-8 is spelled out, as in `Ren\\xe9`, so that different names stay different.
    """
    name = raw[: 4 * MAX_NAME].decode("utf-8", "backslashreplace")
    if not name.isprintable():
        name = "".join(filter(str.isprintable, name))
    return name.strip()[:MAX_NAME]


@lru_cache(maxsize=1024)
def _label(raw: bytes) -> str:
    return _NOT_LABEL.sub(b"_", raw.strip().lower()).decode("ascii")


def label(raw: bytes) -> str:
    return _label(raw[:MAX_LABEL])


@lru_cache(maxsize=1024)
def _account(raw: bytes) -> str | None:
    return canonical_account(raw.decode("ascii")) if _ACCOUNT.fullmatch(raw) else None


def account(raw: bytes) -> str | None:
    return _account(raw) if len(raw) <= MAX_LABEL else None


def number(raw: bytes) -> float | None:
    try:
        value = float(raw)
    except ValueError:
        return None
    return value if abs(value) <= _LARGEST else None


def position(raw: bytes, separator: bytes) -> Vector | None:
    try:
        x, y, z = map(float, raw.split(separator, 3))
    except ValueError:
        return None
    return (x, y, z) if abs(x) <= _LARGEST and abs(y) <= _LARGEST and abs(z) <= _LARGEST else None
