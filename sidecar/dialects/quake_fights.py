"""Takes Quake's Kill and Hit lines apart. The same few players repeat them, so the parts are cached."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from sidecar.dialects import quake_terms as terms
from sidecar.dialects import text
from sidecar.dialects.idtech import SLOTS
from sidecar.events import Vector

_KILL = re.compile(rb"(\d{1,4}) (\d{1,4}) \d{1,4}: ")
_HIT = re.compile(rb"(\d{1,4}) (\d{1,4}) \d{1,4} (\d{1,4}): (.*)", re.DOTALL)
# Mods add a weapon number, or both players' positions.
_CAUSE = re.compile(rb"([A-Za-z_][A-Za-z0-9_]{0,63})(?: \d{1,4})?(?:\|(\S{1,80}) (\S{1,80}))? ?")
_LONGEST_CACHED = 160

_Parts = TypeVar("_Parts")


def _cached_if_short(read: Callable[[bytes], _Parts]) -> Callable[[bytes], _Parts]:
    cached = lru_cache(maxsize=4096)(read)
    return lambda rest: cached(rest) if len(rest) <= _LONGEST_CACHED else read(rest)


@_cached_if_short
def kill_line(rest: bytes) -> tuple[int, int | None, bytes, str, str, Vector | None, Vector | None] | None:
    """Victim, attacker, "A killed B", weapon, means, and where the attacker and the victim stood."""
    head = _KILL.match(rest)
    if not head or (victim := SLOTS.get(head[2])) is None:
        return None
    names, _, tail = rest[head.end() :].rpartition(b" by ")
    if not (cause := _CAUSE.fullmatch(tail)):
        return None
    weapon, means = terms.cause_of_death(cause[1])
    here, there = (text.position(cause[2], b";"), text.position(cause[3], b";")) if cause[2] else (None, None)
    return victim, SLOTS.get(head[1]), names, weapon, means, here, there


@_cached_if_short
def hit_line(rest: bytes) -> tuple[int, int | None, bytes, bytes, str] | None:
    """Victim, attacker, "A hit B", the weapon's number and the body part."""
    if not (head := _HIT.match(rest)):
        return None
    number, by_number, weapon_number, words = head.groups()
    victim = SLOTS.get(number)
    names, _, part = words.rpartition(b" in the ")
    if victim is None or len(part) > text.MAX_LABEL or not (location := terms.body_part(part)):
        return None
    return victim, SLOTS.get(by_number), names, weapon_number, location
