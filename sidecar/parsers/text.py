"""Bytes from a text log to names, labels and numbers that keep within the limits of the events."""

import codecs
import re
from functools import lru_cache

from sidecar.events import Vector
from sidecar.ids import canonical_account

MAX_NAME = 128
MAX_LABEL = 64
_LARGEST = 1e9
_CYRILLIC_RUN = re.compile(rb"[\xc0-\xff]{3}")
_LATIN_LETTER = re.compile(rb"[A-Za-z]")
_NOT_LABEL = re.compile(rb"[^a-z0-9_.+-]+")
_ACCOUNT = re.compile(rb"[\w:\[\]-]{1,64}")


def _decode(raw: bytes) -> str:
    """Logs do not state their encoding, and old clients send their own code page."""
    try:
        return raw.decode()
    except UnicodeDecodeError as error:
        # A name cut at the engine's length limit. A lone last byte after plain ASCII is more likely Latin-1.
        cut = error.reason == "unexpected end of data"
        if cut and (len(raw) - error.start > 1 or not raw[: error.start].isascii()):
            return raw[: error.start].decode()
    # Western names have an accent here and there; Cyrillic ones are high bytes throughout.
    cyrillic = _CYRILLIC_RUN.search(raw) or not _LATIN_LETTER.search(raw)
    return codecs.decode(raw, "cp1251" if cyrillic else "cp1252", "ignore")


def player_name(raw: bytes) -> str:
    """A name as people read it. Colour codes are the dialect's business, and are gone already."""
    name = _decode(raw[: 4 * MAX_NAME])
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
