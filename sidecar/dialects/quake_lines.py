"""Takes Quake's commonest lines apart. The same few players repeat them, so the parts are cached."""

import re
from functools import lru_cache

from sidecar.dialects import idtech, text
from sidecar.dialects import quake_terms as terms
from sidecar.dialects.idtech import MAX_RAW_NAME, MERGED, SLOTS
from sidecar.events import Vector

_KILL = re.compile(rb"(\d{1,4}) (\d{1,4}) \d{1,4}: ")
_HIT = re.compile(rb"(\d{1,4}) (\d{1,4}) \d{1,4} (\d{1,4}): (.*)", re.DOTALL)
# Mods add a weapon number, or both players' positions.
_CAUSE = re.compile(rb"([A-Za-z_][A-Za-z0-9_]{0,63})(?: \d{1,4})?(?:\|(\S{1,80}) (\S{1,80}))? ?")
LONGEST_CACHED = 256
"""A longer line goes to `__wrapped__`, which bounds the caches in bytes."""


@lru_cache(maxsize=4096)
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


@lru_cache(maxsize=4096)
def hit_line(rest: bytes, release: str) -> tuple[int, int | None, bytes, str, str] | None:
    """Victim, attacker, "A hit B", weapon and body part."""
    if not (head := _HIT.match(rest)):
        return None
    number, by_number, weapon_number, words = head.groups()
    victim = SLOTS.get(number)
    names, _, part = words.rpartition(b" in the ")
    if victim is None or len(part) > text.MAX_LABEL or not (location := terms.body_part(part)):
        return None
    return victim, SLOTS.get(by_number), names, terms.hit_weapon(release, weapon_number), location


@lru_cache(maxsize=512)
def player_line(rest: bytes) -> tuple[int, bytes, str, str | None, str | None, bool] | None:
    """Of ClientUserinfoChanged: slot, name as written and as read, team, account, and whether it is a bot."""
    number, _, pairs = rest.partition(b" ")
    slot, fields = SLOTS.get(number), idtech.info(pairs)
    raw = fields.get(b"n")
    if slot is None or raw is None or len(raw) > MAX_RAW_NAME or (b"t" not in fields and MERGED.search(raw)):
        return None
    team, account = terms.TEAMS.get(fields.get(b"t", b"")), text.account(fields.get(b"id", b""))
    return slot, raw, terms.player_name(raw), team, account, b"skill" in fields
