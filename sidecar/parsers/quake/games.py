"""One table for each game built on Quake III. They write the same lines, and mean different things by them.

To add such a game, write its `QuakeGame` here and name it in `GAMES`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from sidecar.events import SPECTATOR, Hurt
from sidecar.parsers import text
from sidecar.parsers.base import Advice, Game
from sidecar.parsers.quake.words import ARENA_WORDS, PREFIXES, URBAN_TERROR_WORDS

MAX_CLIENTS = 64
LOG_SYNC = Advice("`set g_logsync 1`, if not yet set, writes each line at once for `sidecar run`")

_LOG_FILE_SYNC = Advice("`set g_logFileSync 1`, if not yet set, writes each line at once for `sidecar run`")
_LOG_HITS = Advice("`set g_loghits 1` logs every hit and where it landed", (Hurt,))
_TAP = Advice("`sidecar tap install` adds movement, aim, hits and key input, unless the mod is only a QVM")
_RED_AND_BLUE = {b"1": "red", b"2": "blue", b"3": SPECTATOR}
_AXIS_AND_ALLIES = {b"1": "axis", b"2": "allies", b"3": SPECTATOR}
_ALIENS_AND_HUMANS = {b"0": SPECTATOR, b"1": "aliens", b"2": "humans"}
_NUMBER = re.compile(rb"\d{1,3}")
_SIGNED_NUMBER = re.compile(rb"-?\d{1,3}")


_DEFAULT_SETTINGS = frozenset({
    "model=sarge", "headmodel=sarge", "model=sarge/default", "headmodel=sarge/default", "team_model=james",
    "team_headmodel=*james", "color1=4", "color2=5", "cg_rgb=128 128 128", "handicap=100", "sex=male",
    "rate=25000", "snaps=20", "ut_timenudge=0",
})  # fmt: skip


@dataclass(frozen=True, eq=False)
class QuakeGame(Game):
    """The defaults are all that is assumed of a game that has no table."""

    advice: tuple[Advice, ...] = (LOG_SYNC,)
    words: Mapping[str, str] = field(default_factory=PREFIXES.copy)
    default_settings: frozenset[str] = _DEFAULT_SETTINGS
    gamename: bytes = b""
    """A pattern for that setting, which holds the name of the mod."""
    signs: bytes = b""
    """A pattern for the `key=value` of another setting that gives the game away under any mod."""
    maps: tuple[bytes, ...] = ()
    """How the names of its maps begin."""
    lines: bytes = b""
    """A pattern for a line that gives it away in a log with no InitGame."""
    solo_modes: Mapping[int | str, str] = field(default_factory=dict)
    team_modes: Mapping[int | str, str] = field(default_factory=dict)
    always_teams: bool = False
    teams: Mapping[bytes, str] = field(default_factory=_RED_AND_BLUE.copy)
    keeps_teams: bool = False
    """Players stay on their teams over a change of map, and the log does not say so again."""
    guid_key: bytes = b""
    """Where ClientUserinfoChanged has the GUID."""
    slots: int = 0
    """Higher numbers are NPCs, vehicles and the like."""
    colours: re.Pattern[bytes] = re.compile(rb"\^(?:[xX][0-9A-Fa-f]{6}|[0-9A-Za-z])")

    def mode_of(self, gametype: bytes) -> tuple[str, bool | None]:
        """The mode, and whether it has teams."""
        digits = _SIGNED_NUMBER.search(gametype)
        key = int(digits[0]) if digits else text.label(gametype)
        if key in self.solo_modes:
            return self.solo_modes[key], False
        if key in self.team_modes:
            return self.team_modes[key], True
        return f"gametype{key}" if isinstance(key, int) else key, self.always_teams or None

    def slots_under(self, settings: Mapping[bytes, bytes]) -> int:
        allowed = _NUMBER.fullmatch(settings.get(b"sv_maxclients", b""))
        return max(self.slots, int(allowed[0]) if allowed else 0) or MAX_CLIENTS


_ANY_CHARACTER = re.compile(rb"\^[^^]")

URBAN_TERROR = QuakeGame(
    "urbanterror",
    "Urban Terror",
    advice=(_LOG_HITS, LOG_SYNC),
    words=URBAN_TERROR_WORDS,
    gamename=rb"q3ur?t.*",
    signs=rb"version=.* urt |g_gear=",
    maps=(b"ut4_",),
    lines=rb"Kill:.* by UT_MOD_\w+$|Item:\d+ ut_|Hit:|ClientSpawn:|ClientUserinfo:",
    solo_modes={0: "ffa", 1: "lms", 2: "ffa", 9: "jump", 11: "gungame"},
    team_modes={3: "tdm", 4: "ts", 5: "ftl", 6: "cah", 7: "ctf", 8: "bomb", 10: "freeze"},
    guid_key=b"id",
    slots=MAX_CLIENTS,
)
OPENARENA = QuakeGame(
    "openarena",
    "OpenArena",
    advice=(_TAP, LOG_SYNC),
    words=ARENA_WORDS,
    gamename=rb"baseoa|oax",
    signs=rb"version=.*\+oa|g_delaghitscan=",
    maps=(b"oa_",),
    lines=rb"ClientUserinfoChanged:.*\\id\\|PlayerScore:|Challenge:|Award:\d+ \d|CTF:",
    solo_modes={0: "ffa", 1: "duel", 2: "ffa", 10: "lms"},
    team_modes={
        3: "tdm",
        4: "ctf",
        5: "oneflag",
        6: "overload",
        7: "harvester",
        8: "elimination",
        9: "ctf_elimination",
        11: "dd",
        12: "dom",
    },
    guid_key=b"id",
    slots=MAX_CLIENTS,
)
QUAKE3 = QuakeGame(
    "quake3",
    "Quake III",
    words=ARENA_WORDS,
    # Its mods' names are mere signs, because they also run on OpenArena, and `osp` on Wolfenstein.
    signs=rb"gamename=(?:baseq3|missionpack|osp|cpma|excessive|q3plus|defrag|arena$|threewave|freeze|instagib)"
    rb"|com_gamename=quake3arena|version=(?:q3 1\.|cnq3)",
    maps=(b"q3dm", b"q3tourney", b"q3ctf", b"pro-q3"),
    solo_modes={0: "ffa", 1: "duel", 2: "ffa"},
    team_modes={3: "tdm", 4: "ctf"},  # mods disagree about the higher numbers
    guid_key=b"id",
    slots=MAX_CLIENTS,
)
ENEMY_TERRITORY = QuakeGame(
    "enemyterritory",
    "Enemy Territory",
    gamename=rb"et(?:main|pro|pub|jump|legacy)|legacy|jaymod|silent|nitmod|noquarter|nq",
    signs=rb"version=et[ :l]|protocol=8[234]$",
    lines=rb"Kill:.* by MOD_(?:MP40|THOMPSON|PANZERFAUST)$|Userinfo:\\|Medic_Revive:|WeaponStats:",
    team_modes={2: "objective", 3: "stopwatch", 4: "campaign", 5: "lms", 6: "mapvote"},
    always_teams=True,
    teams=_AXIS_AND_ALLIES,
    slots=MAX_CLIENTS,
    colours=_ANY_CHARACTER,
)
WOLFENSTEIN = QuakeGame(
    "rtcw",
    "Return to Castle Wolfenstein",
    gamename=rb"rtcw.*|wolf(?:mp|pro)",
    signs=rb"version=(?:wolf |iortcw|rtcw)|protocol=(?:5[0789]|6[01])$",
    team_modes={5: "objective", 6: "stopwatch", 7: "checkpoint", 8: "cah"},
    teams=_AXIS_AND_ALLIES,
    slots=MAX_CLIENTS,
    colours=_ANY_CHARACTER,
)
MOVIE_BATTLES = QuakeGame(
    "moviebattles",
    "Movie Battles II",  # a mod of Jedi Academy that runs its duels and its team modes under one number
    gamename=rb"movie ?battles.*|mbii",
    slots=32,
)
JEDI_ACADEMY = QuakeGame(
    "jediacademy",
    "Jedi Academy",
    gamename=rb"basejka|openjk.*|japro.*|japlus.*|ja\+.*",
    signs=rb"version=(?:\(internal\))?jamp|protocol=2[56]$",
    maps=(b"mp/",),
    lines=rb"Kill:.* by MOD_SABER$",
    solo_modes={0: "ffa", 1: "holocron", 2: "jedimaster", 3: "duel", 5: "ffa"},
    team_modes={4: "powerduel", 6: "tdm", 7: "siege", 8: "ctf", 9: "cty"},
    keeps_teams=True,
    slots=32,
)
JEDI_OUTCAST = QuakeGame(
    "jedioutcast",
    "Jedi Outcast",
    gamename=rb"basejk|jk2.*|sabermod.*",
    signs=rb"version=jk2m[pv]|protocol=1[56]$",
    solo_modes={0: "ffa", 1: "holocron", 2: "jedimaster", 3: "duel", 4: "ffa"},
    team_modes={5: "tdm", 6: "saga", 7: "ctf", 8: "cty"},
    slots=32,
)
WORLD_OF_PADMAN = QuakeGame(
    "worldofpadman",
    "World of Padman",
    gamename=rb"wop|padmod|world ?of ?padman",
    signs=rb"version=wop|com_gamename=worldofpadman|g_lps_startlives=",
    maps=(b"wop_",),
    lines=rb"Kill:\d+ MOD_\w+ \d+$",
    solo_modes={0: "ffa", 1: "duel", 2: "ffa", 3: "spray", 4: "lps"},
    # Releases put new modes in the middle of the list. 5 has had teams and none; the rest always had them.
    team_modes={number: f"gametype{number}" for number in range(6, 11)},
    slots=MAX_CLIENTS,
)
SMOKIN_GUNS = QuakeGame(
    "smokinguns",
    "Smokin' Guns",
    blasts=("molotov",),
    gamename=rb"smokin.*|westernq3|wq3",
    signs=rb"version=smokin",
    lines=rb"Kill:.* by MOD_(?:REM58|SCHOFIELD|PEACEMAKER)$|ClientUserinfoChanged:\d+ guid\\",
    solo_modes={0: "ffa", 1: "duel", 2: "ffa"},
    team_modes={3: "tdm", 4: "rtp", 5: "bank_robbery"},
    teams=_RED_AND_BLUE | {b"4": "red", b"5": "blue"},  # the dead, until the next round
    guid_key=b"guid",
    slots=MAX_CLIENTS,
)
UNVANQUISHED = QuakeGame(
    "unvanquished",
    "Unvanquished",
    advice=(_LOG_FILE_SYNC,),
    gamename=rb"unv|unvanquished",
    signs=rb"version=(?:unvanquished|daemon)|protocol=86$",
    lines=rb"(?:Die|ClientConnect):.*\^\*",
    always_teams=True,
    teams=_ALIENS_AND_HUMANS,
    slots=MAX_CLIENTS,
    colours=re.compile(rb"\^(?:#[0-9A-Fa-f]{6}|x[0-9A-Fa-f]{3}|[0-9:-O*a-o])"),
)
TREMULOUS = QuakeGame(
    "tremulous",
    "Tremulous",
    advice=(_LOG_FILE_SYNC,),
    gamename=rb"gpp|trem.*",
    signs=rb"version=trem|com_gamename=trem|g_(?:alien|human)(?:buildpoints|stage|maxstage)=",
    maps=(b"atcs", b"tremor", b"niveus", b"nexus6", b"karith", b"arachnid2", b"uncreation"),
    lines=rb"Die:\d",
    always_teams=True,
    teams=_ALIENS_AND_HUMANS,
    slots=MAX_CLIENTS,
)
SOLDIER_OF_FORTUNE = QuakeGame(
    "sof2",
    "Soldier of Fortune II",
    gamename=rb"sof2.*",
    signs=rb"version=sof2",
    solo_modes={"dm": "ffa"},
    team_modes={mode: mode for mode in ("tdm", "ctf", "inf", "elim", "dem")},
    slots=MAX_CLIENTS,
    colours=_ANY_CHARACTER,
)

# In the order in which their signs are tried: the last three share theirs with the others.
GAMES = (
    *(ENEMY_TERRITORY, WOLFENSTEIN, MOVIE_BATTLES, JEDI_ACADEMY, JEDI_OUTCAST, WORLD_OF_PADMAN, SMOKIN_GUNS),
    *(UNVANQUISHED, TREMULOUS, SOLDIER_OF_FORTUNE, URBAN_TERROR, OPENARENA, QUAKE3),
)
_BY_NAME = {game.name: game for game in GAMES}
_UNKNOWN = QuakeGame("", "")
_GAMENAMES = re.compile(b"|".join(b"(?P<%b>%b)" % (g.name.encode(), g.gamename) for g in GAMES if g.gamename))
_SIGNS = [(game, re.compile(b"^(?:%b)" % game.signs, re.MULTILINE)) for game in GAMES if game.signs]
_LINES = re.compile(b"|".join(b"(?P<%b>%b)" % (g.name.encode(), g.lines) for g in GAMES if g.lines))


def table_of(name: str) -> QuakeGame:
    return _BY_NAME.get(name, _UNKNOWN)


def named_by(settings: Mapping[bytes, bytes]) -> str:
    """The game that an InitGame line names or gives away; empty if it does neither."""
    gamename = _UNKNOWN.colours.sub(b"", settings.get(b"gamename", b""))
    if named := _GAMENAMES.fullmatch(gamename):
        return named.lastgroup or ""
    pairs, level = b"\n".join(map(b"=".join, settings.items())), settings.get(b"mapname", b"")
    by_sign = next((game.name for game, signs in _SIGNS if signs.search(pairs)), "")
    return by_sign or next((g.name for g in GAMES if level.startswith(g.maps)), text.label(gamename))


def hinted_by(line: bytes) -> str:
    """The game that a line, less its stamp and the space after its keyword, gives away; or empty."""
    hint = _LINES.match(line)
    return (hint and hint.lastgroup) or ""


def stamps_milliseconds(settings: Mapping[bytes, bytes]) -> bool:
    """Of all Enemy Territory's mods, only ET: Legacy's own does."""
    return settings.get(b"gamename") in (b"legacy", b"etlegacy")
