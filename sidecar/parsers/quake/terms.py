"""The names and numbers of Quake III and its relatives, and the parts of their commonest lines.

The same few players repeat these lines all match long, so the results are cached.
"""

import re
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from sidecar.events import SPECTATOR, Vector
from sidecar.parsers import idtech, text
from sidecar.parsers.idtech import MAX_RAW_NAME, MERGED, SLOTS
from sidecar.parsers.quake.games import QuakeGame

ItemKind: TypeAlias = Literal["weapon", "ammo", "health", "armor", "powerup", "objective", "other"]

TEAM_WORDS = {b"red": "red", b"blue": "blue", b"spectator": SPECTATOR, b"free": None, b"none": None}
TEAM_WORDS |= {b"alien": "aliens", b"aliens": "aliens", b"human": "humans", b"humans": "humans"}
FLAGS = {b"team_CTF_redflag": "red", b"team_CTF_blueflag": "blue"}
AWARDS = {
    b"0": "gauntlet",
    b"1": "excellent",
    b"2": "impressive",
    b"3": "defence",
    b"4": "capture",
    b"5": "assist",
}
WORLD_NAMES = (b"<world>", b"<non-client>")
TEAM_CHANGES = frozenset({"change_team", "switchteam", "team_change", "teamchange"})
"""Causes of a death that is none."""
HAZARDS = frozenset({"falling", "lava", "slime", "water", "crush", "trigger_hurt", "target_laser"})

# Hit lines number the weapons, and differently from Kill lines. Releases agree up to 19.
_HIT_WEAPONS = {
    1: "knife",
    2: "beretta",
    3: "deagle",
    4: "spas",
    5: "mp5k",
    6: "ump45",
    7: "hk69",
    8: "lr300",
}
_HIT_WEAPONS |= {9: "g36", 10: "psg1", 14: "sr8", 15: "ak103", 17: "negev", 19: "m4"}
_HIT_WEAPONS_41 = _HIT_WEAPONS | {21: "hegrenade", 22: "knife"}
_HIT_WEAPONS_42 = _HIT_WEAPONS | {20: "glock", 21: "colt1911", 22: "mac11", 24: "kicked", 25: "knife"}
_HIT_WEAPONS_43 = _HIT_WEAPONS_42 | {23: "frf1", 24: "benelli", 25: "p90", 26: "magnum", 27: "tod50"}
_HIT_WEAPONS_43 |= {29: "kicked", 30: "knife"}
_HIT_WEAPONS_BY_RELEASE = {"4.1": _HIT_WEAPONS_41, "4.2": _HIT_WEAPONS_42}

_MEANS = {
    "gauntlet": ("gauntlet", "melee"),
    "knife": ("knife", "melee"),
    "kicked": ("kicked", "melee"),
    "knife_thrown": ("knife", "thrown"),
    "hk69": ("hk69", "splash"),
    "hk69_hit": ("hk69", ""),
    "hegrenade": ("hegrenade", "splash"),
}
_ITEM_VALUES = {"item_armor_shard": 5, "item_armor_combat": 50, "item_armor_body": 100}
_ITEM_VALUES |= {"item_health_small": 5, "item_health": 25, "item_health_large": 50, "item_health_mega": 100}
_ITEM_VALUES |= {"ammo_shells": 10, "ammo_bullets": 50, "ammo_grenades": 5, "ammo_cells": 30, "ammo_bfg": 15}
_ITEM_VALUES |= {"ammo_lightning": 60, "ammo_rockets": 5, "ammo_slugs": 10}
_ITEM_VALUES |= {"ammo_nails": 20, "ammo_mines": 10, "ammo_belt": 100}
_ITEM_KINDS: tuple[tuple[tuple[str, ...], ItemKind], ...] = (
    (("team_", "ut_weapon_bomb", "item_redcube", "item_bluecube"), "objective"),
    (("weapon_", "ut_weapon_"), "weapon"),
    (("ammo_", "ut_item_extraammo"), "ammo"),
    (("item_health", "ut_item_medkit"), "health"),
    (("item_armor", "ut_item_vest", "ut_item_helmet"), "armor"),
    (("item_", "holdable_"), "powerup"),
)
_ITEM = re.compile(rb"[A-Za-z0-9]+_\w+")
_BODY_PART = re.compile(rb"[A-Za-z ]+")


@lru_cache(maxsize=512)
def player_name(raw: bytes, game: QuakeGame) -> str:
    return text.player_name(game.colours.sub(b"", raw))


def release_of(settings: dict[bytes, bytes]) -> str:
    """The Urban Terror release, such as 4.3, if the server tells it."""
    by_name = {b"q3ut4": "4.1", b"q3urt42": "4.2"}.get(settings.get(b"gamename", b""), "")
    return text.label(settings.get(b"g_modversion", b"")[:3]) or by_name


@lru_cache(maxsize=128)
def hit_weapon(release: str, digits: bytes) -> str:
    number = int(digits)
    return _HIT_WEAPONS_BY_RELEASE.get(release, _HIT_WEAPONS_43).get(number) or f"weapon{number}"


@lru_cache(maxsize=64)
def body_part(raw: bytes) -> str | None:
    return text.label(raw) if _BODY_PART.fullmatch(raw) else None


@lru_cache(maxsize=256)
def cause_of_death(raw: bytes) -> tuple[str, str]:
    """The weapon and the means in a name such as MOD_ROCKET_SPLASH."""
    cause = text.label(raw).removeprefix("ut_").removeprefix("mod_")
    if cause.endswith("_splash"):
        return cause.removesuffix("_splash"), "splash"
    return _MEANS.get(cause, (cause, ""))


@lru_cache(maxsize=512)
def item(raw: bytes) -> tuple[str, ItemKind, float | None] | None:
    """An item's label, kind and value; None for what cannot be an item's name."""
    if not _ITEM.fullmatch(raw):
        return None
    name = text.label(raw)
    value = float(_ITEM_VALUES[name]) if name in _ITEM_VALUES else None
    for prefixes, kind in _ITEM_KINDS:
        if name.startswith(prefixes):
            return name, kind, value
    return name, "other", value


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


class ClientLine(NamedTuple):
    """What a ClientConnect or ClientRename line says of a slot. `raw` is the name as written."""

    raw: bytes | None
    account: str | None
    bot: bool
    address: bytes


@lru_cache(maxsize=4096)
def kill_line(rest: bytes) -> Death | None:
    if not (head := _KILL.match(rest)):
        short = _SHORT_KILL.fullmatch(rest)
        return short and (int(short[3]), int(short[1]), None, *cause_of_death(short[2]), None, None)
    names, _, tail = rest[head.end() :].rpartition(b" by ")
    if not (cause := _CAUSE.fullmatch(tail)):
        return None
    weapon, means = cause_of_death(cause[1] or b"")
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
    return int(head[2]), int(head[1]), names, *cause_of_death(head[3]), None, None


@lru_cache(maxsize=4096)
def hit_line(rest: bytes, release: str) -> tuple[int, int | None, bytes, str, str] | None:
    """Victim, attacker, "A hit B", weapon and body part."""
    if not (head := _HIT.match(rest)):
        return None
    number, by_number, weapon_number, words = head.groups()
    victim = SLOTS.get(number)
    names, _, part = words.rpartition(b" in the ")
    if victim is None or len(part) > text.MAX_LABEL or not (location := body_part(part)):
        return None
    return victim, SLOTS.get(by_number), names, hit_weapon(release, weapon_number), location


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
    return slot, raw, player_name(raw, game), team, text.account(guid), b"skill" in fields


def client_line(rest: bytes) -> ClientLine | None:
    """Reads what follows the slot."""
    for shape in _CLIENTS:
        if found := shape.fullmatch(rest.rstrip(b" ")):
            said = found.groupdict(b"")
            guid, raw = said.get("guid", b""), said.get("name")
            bot = bool(said.get("bot")) or b"bot" in (guid.lower(), said.get("ip", b"").lower())
            account = None if bot else text.account(guid)
            return ClientLine(raw and raw.replace(b"^*", b"^7"), account, bot, said.get("ip", b""))
    return None


def credentials(sent: dict[bytes, bytes]) -> tuple[str | None, bool]:
    """The account, and whether it is a bot, in all that a client sent."""
    guid = sent.get(b"cl_guid", b"")
    account = None if guid.startswith(b"OMNIBOT") else text.account(guid)
    # A person can send these too, but has a GUID or an address.
    marked = b"skill" in sent or guid.startswith(b"OMNIBOT") or sent.get(b"ip") == b"bot"
    return account, marked and not account and sent.get(b"ip", b"bot") in (b"bot", b"localhost")


def team_line(rest: bytes) -> tuple[bytes, str | None] | None:
    """Of ChangeTeam: the slot as written, and the new team."""
    found = _TEAM_CHANGE.fullmatch(rest)
    word = (found[2] or found[3]).lower() if found else b""
    return (found[1], TEAM_WORDS[word]) if found and word in TEAM_WORDS else None
