"""The stamps, player tokens and names of the Half-Life log standard."""

import re
from datetime import UTC, datetime
from functools import lru_cache

import msgspec

from sidecar.events import SPECTATOR, Fire, Hurt
from sidecar.ids import canonical_account
from sidecar.parsers import text
from sidecar.parsers.base import Advice, Game
from sidecar.parsers.halflife.words import COUNTER_STRIKE, TEAM_FORTRESS

_FLUSH = Advice("`sv_logflush 1`, if not yet set, writes each line at once for `sidecar run`")
_DETAIL = Advice("`mp_logdetail 3` logs every hit and where it landed", (Hurt,))
_STATS = Advice("the SourceMod plugin Supplemental Stats 2 logs damage and shots", (Hurt, Fire))
_CS_BLASTS = ("c4", "inferno", "molotov", "decoy")

GAMES = (
    Game("tf2", "Team Fortress 2", advice=(_STATS, _FLUSH), words=TEAM_FORTRESS),
    Game("tfc", "Team Fortress Classic", blasts=("mirv", "detpack")),
    Game("cstrike", "Counter-Strike", blasts=_CS_BLASTS, advice=(_DETAIL,), words=COUNTER_STRIKE),
    Game(
        "czero", "Counter-Strike: Condition Zero", blasts=_CS_BLASTS, advice=(_DETAIL,), words=COUNTER_STRIKE
    ),
    Game("css", "Counter-Strike: Source", blasts=_CS_BLASTS, advice=(_DETAIL, _FLUSH), words=COUNTER_STRIKE),
    Game(
        "csgo",
        "Counter-Strike: Global Offensive",
        blasts=_CS_BLASTS,
        advice=(_DETAIL, _FLUSH),
        words=COUNTER_STRIKE,
    ),
    Game("cs2", "Counter-Strike 2", blasts=_CS_BLASTS, advice=(_DETAIL, _FLUSH), words=COUNTER_STRIKE),
    Game("dod", "Day of Defeat"),
    Game("dods", "Day of Defeat: Source", advice=(_FLUSH,)),
    Game("hldm", "Half-Life"),
    Game("hl1mp", "Half-Life Deathmatch: Source", advice=(_FLUSH,)),
    Game("hl2dm", "Half-Life 2: Deathmatch", advice=(_FLUSH,)),
    Game("left4dead", "Left 4 Dead", blasts=("inferno", "molotov"), advice=(_FLUSH,)),
    Game("left4dead2", "Left 4 Dead 2", blasts=("inferno", "molotov"), advice=(_FLUSH,)),
    Game("insurgency", "Insurgency", blasts=("c4", "molotov"), advice=(_FLUSH,)),
    Game("doi", "Day of Infamy", advice=(_FLUSH,)),
)

MAX_RAW_NAME = 128
"""32 characters of UTF-8."""
MAX_TOKEN = MAX_RAW_NAME + 256

_STAMP = rb"(\d\d/\d\d/\d{4} - \d\d:\d\d):(\d\d(?:\.\d{1,6})?)(?:: ?| - )"
STAMP = re.compile(_STAMP)
HEAD = re.compile(rb"(?:L |[L\d/ :.-]{0,32}?)" + _STAMP)
"""Gets past `L `, and the half stamp of a line that was cut."""

_SUFFIX = re.compile(rb'<(-?\d{1,9})><([^<>"]{0,64})><([^<>"]{0,32})\Z')
_CONDITION = re.compile(rb'><[\w ]{0,32}><[A-Z_]{1,16}><[-+\d]{1,24}><setpos[^<>"]{0,96}(?:><Area -?\d+)?\Z')
"""Left 4 Dead goes on after the team: class, state, health and place."""
_BOT_ID = re.compile(rb"BOT|0|00000000:\d+:0")
_STEAM_ID = re.compile(rb"(?:STEAM|VALVE)_\d:[01]:\d{1,10}|\[U:1:\d{1,10}(?::\d{1,5})?\]|765\d{14}")
_TEAMS = {"spectator": SPECTATOR, "spectators": SPECTATOR, "spec": SPECTATOR, "unassigned": None}
_FOLDER_GAMES = {"tf": "tf2", "valve": "hldm", "hl2mp": "hl2dm"}
_SOURCE_GAMES = {"cstrike": "css", "dod": "dods"}
_FIRST_CS2_BUILD = 9000
_SLASH = ord("/")


class Token(msgspec.Struct, frozen=True, gc=False):
    """`Name<user id><SteamID><team>`. `side` is empty where the line does not say."""

    raw: bytes
    user: int
    steam: bytes
    account: str | None
    side: bytes
    bot: bool
    is_long: bool
    """It holds the player's place too, so it is never written twice."""

    @property
    def is_player(self) -> bool:
        return not self.is_npc and self.steam != b"Console"

    @property
    def is_npc(self) -> bool:
        """Left 4 Dead's infected have an entity's number for a user id, and no SteamID."""
        return self.user < 0 or (self.is_long and not self.steam)


def has_stamp(words: bytes) -> bool:
    """Whether another line ran into these words."""
    return _SLASH in words and STAMP.search(words) is not None


def token(written: bytes) -> Token | None:
    """Read a token, less its last `>`. It is read from the right, where the server has the last word."""
    return _token(written) if len(written) <= MAX_TOKEN else None


@lru_cache(maxsize=2048)
def _token(written: bytes) -> Token | None:
    condition = _CONDITION.search(written) if written.find(b"><setpos") > 0 else None
    found = _SUFFIX.search(written, 0, condition.start() if condition else len(written))
    if found is None or found.start() > MAX_RAW_NAME:
        return None
    user, steam, side = found.groups()
    account = None
    if _STEAM_ID.fullmatch(steam):
        account = canonical_account(steam.decode().replace("VALVE", "STEAM"))
    bot = _BOT_ID.fullmatch(steam) is not None
    return Token(written[: found.start()], int(user), steam, account, side, bot, condition is not None)


@lru_cache(maxsize=64)
def minute(stamp: bytes) -> float | None:
    """Unix time of `month/day/year - hour:minute`. Logs name no zone, so it is read as UTC."""
    month, day, year, hour, minutes = map(int, re.findall(rb"\d+", stamp))
    try:
        moment = datetime(year, month, day, hour, minutes, tzinfo=UTC).timestamp()
    except ValueError:
        return None
    return moment if 0 <= moment <= 1e10 else None


@lru_cache(maxsize=64)
def team(side: bytes) -> str | None:
    """Without teams, GoldSrc repeats the user id in the team's place."""
    name = text.label(side.removeprefix(b"#Team_"))
    return None if not name.strip("-0123456789") else _TEAMS.get(name, name)


def game(folder: bytes, version: bytes) -> str:
    """The game, from its folder and build. GoldSrc's builds start with the protocol and a slash."""
    name = text.label(folder.replace(b"\\", b"/").rstrip(b"/").rpartition(b"/")[2])
    if version.isdigit():
        if name == "csgo" and int(version) >= _FIRST_CS2_BUILD:
            return "cs2"
        name = _SOURCE_GAMES.get(name, name)
    return _FOLDER_GAMES.get(name, name)
