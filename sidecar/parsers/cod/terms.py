"""The names that Call of Duty uses, as the events spell them."""

import re
from functools import lru_cache
from typing import TypeAlias

from sidecar.events import SPECTATOR
from sidecar.parsers import text
from sidecar.parsers.base import Game
from sidecar.parsers.cod.words import WORDS

Hit: TypeAlias = tuple[str, str, str, float | None]
"""Weapon, means, body part and damage."""

_TITLES = {
    "cod": "Call of Duty",  # a release that writes no settings
    "cod1": "Call of Duty",
    "coduo": "Call of Duty: United Offensive",
    "cod2": "Call of Duty 2",
    "cod4": "Call of Duty 4",
    "cod5": "Call of Duty: World at War",
    "codmw2": "Call of Duty: Modern Warfare 2",
    "codmw3": "Call of Duty: Modern Warfare 3",
    "codbo": "Call of Duty: Black Ops",
    "codbo2": "Call of Duty: Black Ops II",
    "codbo3": "Call of Duty: Black Ops III",
}
_BLASTS = ("c4", "claymore", "molotov", "decoy", "destructible")
GAMES = tuple(Game(name, title, blasts=_BLASTS, words=WORDS) for name, title in _TITLES.items())

TEAMS = {b"axis": "axis", b"allies": "allies", b"spectator": SPECTATOR}

# Matched in order against the game's name, with all but letters and digits removed.
_NAME_PARTS = {
    b"unitedoffensive": "coduo",
    b"worldatwar": "cod5",
    b"codwaw": "cod5",
    b"blackopsiii": "codbo3",
    b"blackops3": "codbo3",
    b"blackopsii": "codbo2",
    b"blackops2": "codbo2",
    b"blackops": "codbo",
    b"modernwarfare2": "codmw2",
    b"modernwarfare3": "codmw3",
    b"iw4": "codmw2",
    b"iw5": "codmw3",
    b"callofduty2": "cod2",
    b"cod2": "cod2",
    b"callofduty4": "cod4",
    b"cod4": "cod4",
}
_SHORT_NAMES = {b"callofduty": "cod1", b"main": "cod1", b"iw3": "cod4", b"t4": "cod5", b"pt4": "cod5"}
_SHORT_NAMES |= {b"t5": "codbo", b"pt5": "codbo", b"t6": "codbo2", b"pt6": "codbo2", b"t7": "codbo3"}
_BLACK_OPS_SETTINGS = frozenset({b"xblive_basictraining", b"xblive_wagermatch"})
_MODES = {"dm": "ffa", "war": "tdm", "koth": "hq", "gg": "gungame", "gun": "gungame"}
_SOLO_MODES = frozenset({"ffa", "gungame", "oic", "shrp", "hlnd", "sas"})
_TEAM_MODES = frozenset({"tdm", "hq", "ctf", "dom", "sab", "sd", "sr", "csd", "re", "bel", "dd", "dem"})
_TEAM_MODES |= {"twar", "conf", "bas"}
_UNBROKEN_MODES = _SOLO_MODES | {"tdm", "hq", "ctf", "dom", "bel", "twar", "conf", "bas"}
_PLAYED_IN_HALVES = dict.fromkeys(("cod5", "codmw2", "codmw3", "codbo"), frozenset({"ctf"}))
_PLAYED_IN_HALVES |= dict.fromkeys(("codbo2", "codbo3"), frozenset({"ctf", "dom"}))
_MEANS = {"head_shot": "headshot", "rifle_bullet": "", "pistol_bullet": "", "bayonet": "melee"}
_WEAPON = re.compile(rb"[\w+-]+")
_COLOUR = re.compile(rb"\^[0-9]")
_CLAN_TAG = re.compile(rb"^\[[^\]]{1,12}\](?=.)")
_NOT_ALPHANUMERIC = re.compile(rb"[^a-z0-9]")


@lru_cache(maxsize=512)
def player_name(raw: bytes) -> str:
    # The game strips codes once, so players double them (^^11) to keep a colour.
    return text.player_name(_COLOUR.sub(b"", _COLOUR.sub(b"", raw)))


def untagged(raw: bytes) -> bytes:
    """A name without the clan tag that the game puts before it."""
    return _CLAN_TAG.sub(b"", raw)


def game_of(settings: dict[bytes, bytes]) -> str:
    """The game that an InitGame line names or gives away; empty if it does neither."""
    name = settings.get(b"gamename", b"")
    if not name:
        is_black_ops = settings.get(b"shortversion") == b"7" or not _BLACK_OPS_SETTINGS.isdisjoint(settings)
        return "codbo" if is_black_ops else ""
    return _game(name) if len(name) <= text.MAX_LABEL else _game.__wrapped__(name)


@lru_cache(maxsize=16)
def _game(written: bytes) -> str:
    name = _NOT_ALPHANUMERIC.sub(b"", written)
    if short := _SHORT_NAMES.get(name.removesuffix(b"mp")):  # Plutonium writes PT6MP
        return short
    return next((game for part, game in _NAME_PARTS.items() if part in name), text.label(name))


def mode_of(gametype: bytes) -> tuple[str, bool | None]:
    """The mode, and whether it has teams."""
    mode = text.label(gametype)
    mode = _MODES.get(mode, mode)
    return mode, True if mode in _TEAM_MODES else False if mode in _SOLO_MODES else None


def has_rounds(game: str, mode: str) -> bool:
    """Whether the level restarts within a match. A mode that is unknown, or that a mod adds, is taken to."""
    return mode not in _UNBROKEN_MODES or mode in _PLAYED_IN_HALVES.get(game, ())


def slots_under(settings: dict[bytes, bytes]) -> int | None:
    allowed = [settings.get(key, b"")[:3] for key in (b"sv_maxclients", b"com_maxclients")]
    return max((int(number) for number in allowed if number.isdigit()), default=None)


@lru_cache(maxsize=512)
def weapon(raw: bytes) -> str:
    """Empty for what cannot be a weapon's name."""
    return text.label(raw).removesuffix("_mp") if _WEAPON.fullmatch(raw) else ""


@lru_cache(maxsize=8192)
def hit(fields: bytes) -> Hit | None:
    """Read `weapon;damage;means;body part`. Where there is no weapon, as in a fall, the cause stands in."""
    parts = fields.split(b";", 2)
    if len(parts) != 3 or (how := _cause_and_place(parts[2])) is None:
        return None
    cause, means, location = how
    used, damage = weapon(parts[0]), text.number(parts[1])
    if damage is not None and (damage < 0 or cause == "suicide"):
        damage = None  # a suicide's 100000 is a token
    return (cause, "", location, damage) if used in ("none", "") else (used, means, location, damage)


@lru_cache(maxsize=512)
def _cause_and_place(fields: bytes) -> tuple[str, str, str] | None:
    """The cause, the means that it stands for, and the body part."""
    parts = fields.split(b";")
    if len(parts) != 2 or not (parts[0].startswith(b"MOD_") or parts[0] in (b"", b"none")):
        return None
    cause, location = text.label(parts[0][4:]), text.label(parts[1])
    means = "splash" if cause.endswith("_splash") else _MEANS.get(cause, cause)
    return cause, means, "" if location == "none" else location
