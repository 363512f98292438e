"""Takes Quake's commonest lines apart. The same few players repeat them, so the parts are cached."""

import re
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from sidecar.events import Vector
from sidecar.parsers import idtech, text
from sidecar.parsers.idtech import MAX_RAW_NAME, MERGED, SLOTS
from sidecar.parsers.quake import terms
from sidecar.parsers.quake.games import QuakeGame

_KILL = re.compile(rb"(\d{1,4}) (\d{1,4})(?: \d{1,4})?: ")
_SHORT_KILL = re.compile(rb"(\d{1,4}) ([A-Z]\w{0,63}) (\d{1,4}) ?")  # World of Padman
_DIE = re.compile(rb"(\d{1,4}) (\d{1,4}) (\w{1,64})( \d{1,4} \d{1,4})?: ")
_HIT = re.compile(rb"(\d{1,4}) (\d{1,4}) \d{1,4} (\d{1,4}): (.*)", re.DOTALL)
# Mods add a weapon number, or both players' positions.
_CAUSE = re.compile(rb"(?:([A-Za-z_]\w{0,63})|<bad obituary>)(?: \d{1,4})?(?:\|(\S{1,80}) (\S{1,80}))? ?")
_GUID = re.compile(rb"[0-9A-Fa-f]{32}")
_GUID_KEYS = (b"guid", b"cl_guid", b"id")
_CLIENTS = [
    re.compile(shape)
    for shape in (
        # OpenJK, Tremulous and Unvanquished. A rename has the old name first.
        rb'\[(?P<ip>\S{0,64})\] \((?P<guid>\w{0,64})\) (?:"[^"]*" -> )?"(?P<name>[^"]{0,256})"'
        rb'(?: "[^"]*")?(?P<bot> \[BOT\])?',
        rb"\((?P<name>.{0,256})\) \[IP: (?P<ip>[^ ^]{0,64})(?:\^7)?\]",  # JA++
        rb"(?P<guid>[0-9A-Fa-f]{32}) +(?P<ip>\S{0,64})",  # World of Padman
        rb"-(?: \S{1,64}|(?P<bot> )) \[(?P<guid>\w{0,64})\]",  # Soldier of Fortune
    )
]
_TEAM_CHANGE = re.compile(rb'(\d{1,3}) (?:\[.*" [A-Z]+ -> ([A-Z]+)|([A-Za-z]+)(?:[: ].*)?)')
LONGEST_CACHED = 256
"""A longer line goes to `__wrapped__`, which bounds the caches in bytes."""


Death: TypeAlias = tuple[int, int, bytes | None, str, str, Vector | None, Vector | None]
"""Victim, attacker, "A killed B" if it is there, weapon, means, and where attacker and victim stood."""


class Client(NamedTuple):
    """What a ClientConnect or ClientRename line says of a slot. `raw` is the name as written."""

    raw: bytes | None
    account: str | None
    bot: bool


@lru_cache(maxsize=4096)
def kill_line(rest: bytes) -> Death | None:
    if not (head := _KILL.match(rest)):
        short = _SHORT_KILL.fullmatch(rest)
        return short and (int(short[3]), int(short[1]), None, *terms.cause_of_death(short[2]), None, None)
    names, _, tail = rest[head.end() :].rpartition(b" by ")
    if not (cause := _CAUSE.fullmatch(tail)):
        return None
    weapon, means = terms.cause_of_death(cause[1] or b"")
    here, there = (text.position(cause[2], b";"), text.position(cause[3], b";")) if cause[2] else (None, None)
    return int(head[2]), int(head[1]), names, weapon, means, here, there


def causeless_kill_line(rest: bytes) -> Death | None:
    """A Kill line that stops after the names. So does one that was cut short in the last name."""
    head = _KILL.match(rest)
    names = rest[head.end() :].rstrip(b" ").removesuffix(b" by") if head else b""
    return head and (int(head[2]), int(head[1]), names, "", "", None, None)


def die_line(rest: bytes) -> Death | None:
    """What Tremulous and Unvanquished write for Kill."""
    if not (head := _DIE.match(rest)):
        return None
    names = rest[head.end() :].replace(b"^*", b"^7")
    if head[4]:
        names = names.rpartition(b"; ")[0]  # and who assisted
    return int(head[2]), int(head[1]), names, *terms.cause_of_death(head[3]), None, None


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
def player_line(rest: bytes, game: QuakeGame) -> tuple[int, bytes, str, str | None, str | None, bool] | None:
    """Of ClientUserinfoChanged: slot, name as written and as read, team, account, and whether it is a bot."""
    number, _, pairs = rest.partition(b" ")
    slot, fields = SLOTS.get(number), idtech.info(pairs)
    raw = fields.get(b"n")
    if slot is None or raw is None or len(raw) > MAX_RAW_NAME or (b"t" not in fields and MERGED.search(raw)):
        return None
    if game.guid_key:
        guid = fields.get(game.guid_key, b"")
    else:  # only its look says that a value is a GUID
        guid = next(filter(_GUID.fullmatch, (fields.get(key, b"") for key in _GUID_KEYS)), b"")
    team = game.teams.get(fields.get(b"t", b""))
    return slot, raw, terms.player_name(raw, game), team, text.account(guid), b"skill" in fields


def client_line(rest: bytes) -> Client | None:
    """Reads what follows the slot. The address goes no further."""
    for shape in _CLIENTS:
        if found := shape.fullmatch(rest.rstrip(b" ")):
            said = found.groupdict(b"")
            guid, raw = said.get("guid", b""), said.get("name")
            bot = bool(said.get("bot")) or b"bot" in (guid.lower(), said.get("ip", b"").lower())
            return Client(raw and raw.replace(b"^*", b"^7"), None if bot else text.account(guid), bot)
    return None


def credentials(pairs: bytes) -> tuple[str | None, bool]:
    """The account, and whether it is a bot, in all that a client sent. Nothing else goes further."""
    sent = idtech.info(pairs)
    guid = sent.get(b"cl_guid", b"")
    account = None if guid.startswith(b"OMNIBOT") else text.account(guid)
    # A person can send these too, but has a GUID or an address.
    marked = b"skill" in sent or guid.startswith(b"OMNIBOT") or sent.get(b"ip") == b"bot"
    return account, marked and not account and sent.get(b"ip", b"bot") in (b"bot", b"localhost")


def team_line(rest: bytes) -> tuple[bytes, str | None] | None:
    """Of ChangeTeam: the slot as written, and the new team."""
    found = _TEAM_CHANGE.fullmatch(rest)
    word = (found[2] or found[3]).lower() if found else b""
    return (found[1], terms.TEAM_WORDS[word]) if found and word in terms.TEAM_WORDS else None
