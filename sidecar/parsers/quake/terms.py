"""The names and numbers of Quake III and its relatives, as the events spell them."""

import re
from functools import lru_cache
from typing import Literal, TypeAlias

from sidecar.events import SPECTATOR
from sidecar.parsers import text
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
