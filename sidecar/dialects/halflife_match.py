"""When a Half-Life match begins, counts and ends, from the lines that the server writes of itself."""

import re
from collections.abc import Callable
from typing import Literal

import msgspec

from sidecar import events
from sidecar.dialects import halflife_terms as terms
from sidecar.dialects import text

_NEW_FILE = re.compile(rb'Log file started \(file "[^"]*"\) \(game "([^"]*)"\) \(version "([^"]{0,64})"\)')
_MAP = re.compile(rb'(Loading|Started) map "([^"]*)"')
_WORLD = re.compile(rb'World triggered "([^"]*)"(?: on "([^"]*)")?')
_GAME_OVER = re.compile(rb"Game Over: (\w++) ++(?:\S++ ++)?(\S++) score \d")
_TEAM_SCORE = re.compile(rb'Team "(\w{1,32})" (?:scored|current score|final score) "(-?\d{1,6})"')
_RULE = re.compile(rb'(?:[Ss]erver[ _]cvar:? )?"(mp_teammates_are_enemies|mp_teamplay)" (?:= )?"(\w*)"')
_CHATTER = re.compile(
    rb'[Ss]erver[ _]|"\w+" ?[=:] |(?:Bad )?[Rr]con|Team |Match ?(?:Status:|pause|unpause)'
    rb"|[\x00-\x20]*\["
    rb"|JSON_BEGIN|\}|Molotov proj|Start(?:ing|ed:)|Log file|Tournament mode|Your server|eBot |Kick|Ban|Addip"
    rb"|Vote |ACCOLADE|(?:Red|Blue) Team:|\s*\Z"
)
_NEWS = re.compile(
    b"|".join(each.pattern for each in (_WORLD, _TEAM_SCORE, _RULE, _MAP, _NEW_FILE, _GAME_OVER))
)
_TEAM_GAMES = frozenset({"tf2", "tfc", "cstrike", "czero", "css", "csgo", "cs2", "dod", "dods"})
_DEATHMATCH_GAMES = frozenset({"hldm", "hl2dm", "dmc", "gearbox"})
_RESTARTS = (b"Match_Start", b"Restart_Round", b"Match_Begins_Now")
_ROUND_ENDS = (b"Round_Win", b"Round_Stalemate")


class Level(msgspec.Struct):
    """`phase` is `idle` until a match is announced, and `over` from its end to the next start."""

    t: float | None = None
    phase: Literal["idle", "playing", "over"] = "idle"
    game: str = ""
    map: str = ""
    mode: str = ""
    teamplay: bool | None = None
    all_enemies: bool = False
    in_round: bool = False
    warming_up: bool = False
    counting: bool = True
    seen_loading: bool = False
    """The log has covered this level from its start, so it has announced every player."""


class Referee:
    def __init__(self, out: list[events.Event], level: Level, clear_seats: Callable[[], None]) -> None:
        self._emit = out.append
        self._level = level
        self._clear_seats = clear_seats

    def read(self, body: bytes) -> bool:
        if not _NEWS.match(body):
            return _CHATTER.match(body) is not None
        level = self._level
        if found := _WORLD.match(body):
            self._triggered(found[1], found[2])
        elif found := _TEAM_SCORE.match(body):
            if level.phase == "playing":
                self._emit(events.TeamScore(level.t, text.label(found[1]), float(found[2])))
        elif found := _RULE.match(body):
            on = found[2] not in (b"0", b"false")
            if found[1] == b"mp_teamplay":
                level.teamplay = on
            else:
                level.all_enemies = on
            self._amend()
        elif found := _MAP.match(body):
            name = text.label(found[2].rpartition(b"/")[2])
            if found[1] == b"Loading" or name != level.map or level.phase == "over":
                self.unload()
                level.map, level.seen_loading = name, True
        elif found := _NEW_FILE.match(body):
            self.learn_game(terms.game(found[1], found[2]))
        elif found := _GAME_OVER.match(body):
            level.mode, level.map = text.label(found[1]), level.map or text.label(found[2])
            self._amend()
            self._end()
        return True

    def begin(self) -> None:
        """Announce the match. It waits for a player or a round, by when the settings are known."""
        level = self._level
        level.phase, level.counting = "playing", True
        self._emit(events.MatchStart(level.t, *self._header(), level.t))
        self._settle()

    def learn_game(self, game: str) -> None:
        if game != self._level.game:
            self._level.game = game
            self._amend()
            self._settle()

    def interrupt(self) -> None:
        """The match and its players are gone, though the level may be the same."""
        self._end()
        self._clear_seats()
        self._level.phase, self._level.seen_loading = "idle", False

    def unload(self) -> None:
        self.interrupt()
        level = self._level
        level.map = level.mode = ""
        level.in_round = level.warming_up = False

    def _triggered(self, what: bytes, on_map: bytes | None) -> None:
        level = self._level
        if on_map and not level.map:
            level.map = text.label(on_map.rpartition(b"/")[2])
            self._amend()
        if what == b"Round_Start":
            level.in_round = True
            if level.phase == "idle" or (level.phase == "over" and level.game == "tf2"):
                self.begin()
            self._settle()
            if level.phase == "playing":
                self._emit(events.RoundStart(level.t))
        elif what in _ROUND_ENDS:
            level.in_round = False
        elif what == b"Game_Over":
            self.learn_game(level.game or "tf2")
            self._end()
            level.in_round = False
        elif what in (b"Warmup_Start", b"Warmup_End"):
            level.warming_up = what == b"Warmup_Start"
        elif what.startswith(_RESTARTS) and level.game != "tf2":
            level.warming_up = False
            if level.phase == "playing":
                level.counting = True
                self._emit(events.MatchVoid(level.t))
            else:
                self.begin()
        self._settle()

    def _header(self) -> tuple[str, str, str, bool | None]:
        level = self._level
        teams: bool | None = None
        if level.all_enemies:
            teams = False
        elif level.game in _DEATHMATCH_GAMES:
            teams = level.teamplay
        elif level.game in _TEAM_GAMES:
            teams = True
        prefix, mark, _ = level.map.partition("_")
        mode = "ffa" if teams is False else level.mode or (prefix if mark and level.game == "tf2" else "")
        return level.game or "unknown", level.map, mode, teams

    def _amend(self) -> None:
        if self._level.phase == "playing":
            self._emit(events.MatchInfo(self._level.t, *self._header()))

    def _settle(self) -> None:
        """Say so if play has begun or ceased to count."""
        level = self._level
        counting = level.in_round if level.game == "tf2" else not level.warming_up
        if level.phase == "playing" and counting != level.counting:
            level.counting = counting
            self._emit(events.PlayStart(level.t) if counting else events.PlayStop(level.t))

    def _end(self) -> None:
        if self._level.phase == "playing":
            self._emit(events.MatchEnd(self._level.t))
            self._level.phase = "over"
