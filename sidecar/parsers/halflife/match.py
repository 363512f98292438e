"""When a Half-Life match begins, counts and ends, from the lines that the server writes of itself."""

import re
from collections.abc import Mapping
from typing import Literal, Protocol

import msgspec

from sidecar import events
from sidecar.events import SPECTATOR
from sidecar.parsers import text
from sidecar.parsers.halflife import terms

HALF_ROUNDS = 3
"""A knife round is one, and a false start is noticed by the second."""
HALF_S = 600.0
_MAX_SIDES = 256


class CountedPlay(msgspec.Struct):
    """The play that has counted since the match began or was last restarted."""

    opens_level: bool = False
    """It began when the level was loaded, which is when people warm up."""
    first_kill: float | None = None
    last_kill: float = 0.0
    rounds: int = 0
    """Those that had a kill and were played to their end."""
    round_has_kill: bool = False
    sides: dict[int, str | None] = {}
    """The teams of those who fought in the last round that had a kill."""

    def count_kill(self, t: float, sides: Mapping[int, str | None]) -> None:
        if not self.round_has_kill or len(self.sides) > _MAX_SIDES:
            self.sides.clear()
        self.sides.update(sides)
        self.round_has_kill, self.last_kill = True, t
        if self.first_kill is None:
            self.first_kill = t

    def end_round(self) -> None:
        self.rounds += self.round_has_kill
        self.round_has_kill = False

    def was_half(self, teams_now: Mapping[int, str | None], *, endless_warm_up: bool) -> bool:
        """In a game with an `endless_warm_up`, time alone shows nothing."""
        if self.first_kill is None:
            return False
        is_long = self.last_kill - self.first_kill >= HALF_S
        if self.rounds < 2:
            return is_long and not endless_warm_up
        return is_long or (self.rounds >= HALF_ROUNDS and not self.opens_level) or self._swapped(teams_now)

    def _swapped(self, teams_now: Mapping[int, str | None]) -> bool:
        playing = [slot for slot in self.sides if teams_now.get(slot) not in (None, SPECTATOR)]
        return len(playing) > 1 and all(teams_now[slot] != self.sides[slot] for slot in playing)


_NEW_FILE = re.compile(rb'Log file started \(file "[^"]*"\) \(game "([^"]*)"\) \(version "([^"]{0,64})"\)')
_MAP = re.compile(rb'(Loading|Started) map "([^"]*)"')
_WORLD = re.compile(rb'World triggered "([^"]*)"(?: on "([^"]*)")?')
_GAME_OVER = re.compile(rb"Game Over: (\w++) ++(?:\S++ ++)?(\S++) score \d")
_TEAM_SCORE = re.compile(rb'Team "(\w{1,32})" (?:scored|current score|final score) "(-?\d{1,6})"')
_ALL_ENEMIES = b"mp_teammates_are_enemies|mp_freeforall|cssdm_ffa_enabled|dm_free_for_all"
"""CS:GO and CS2; ReGameDLL and CSDM; CS:S DM; the deathmatch plugin for CS:GO."""
_RULE = re.compile(
    rb'(?:[Ss]erver[ _]cvar:? )?"(%b|mp_teamplay|mp_friendlyfire)" (?:= )?"([\w.]+)"' % _ALL_ENEMIES
)
_CHATTER = re.compile(
    rb'[Ss]erver[ _]|"\w+" ?[=:] |(?:Bad )?[Rr]con|Team |Match ?(?:Status:|pause|unpause)'
    rb"|[\x00-\x20]*\["
    rb"|JSON_BEGIN|\}|Molotov proj|Start(?:ing|ed:)|Log file|Tournament mode|Your server|eBot |Kick|Ban|Addip"
    rb"|Vote |ACCOLADE|(?:Red|Blue) Team:|\([A-Z]{3,12}\) |\s*\Z"
)
_NEWS = re.compile(
    b"|".join(each.pattern for each in (_WORLD, _TEAM_SCORE, _RULE, _MAP, _NEW_FILE, _GAME_OVER))
)
_TEAM_GAMES = frozenset({"tf2", "tfc", "dod", "dods", "left4dead", "left4dead2", "insurgency", "doi"})
_COUNTER_STRIKES = frozenset({"cstrike", "czero", "css", "csgo", "cs2"})
_DEATHMATCH_GAMES = frozenset({"hldm", "hl1mp", "hl2dm", "dmc", "gearbox"})
_ENDLESS_WARM_UP = frozenset({"csgo", "cs2"})
_PREMATCH_END = b"Match_Begins_Now"
_RESTARTS = (b"Match_Start", b"Restart_Round", b"Round_Restart", _PREMATCH_END)
_ROUND_ENDS = (b"Round_End", b"Round_Win", b"Round_Stalemate")
_ONLY_IN_A_ROUND = (b"Mini_Round_Win", b"Round_Overtime", b"Round_Setup_End")
_WARM_UP = {b"Warmup_Start": True, b"Warmup_End": False, b"Warmup_Begin": True, b"Warmup_Ends": False}


class MapState(msgspec.Struct):
    """`phase` is `idle` until a match is announced, and `over` from its end to the next start."""

    t: float | None = None
    phase: Literal["idle", "playing", "over"] = "idle"
    game: str = ""
    map: str = ""
    mode: str = ""
    teamplay: bool | None = None
    all_enemies: bool | None = None
    enemies_by: str = ""
    """The setting that decided `all_enemies`. A server can have several."""
    friendly_fire: bool = False
    mode_changed: bool = False
    """The next kill belongs to another match."""
    in_round: bool = False
    warming_up: bool = False
    counting: bool = True
    seen_loading: bool = False
    """The log has covered this level from its start, so it has announced every player."""
    maybe_in_round: bool = False
    """The log began in mid-level, and has not yet shown whether a round was under way."""
    game_over: bool = False
    """It was said while `maybe_in_round`, and a round's result may still follow."""
    stretch: CountedPlay = msgspec.field(default_factory=CountedPlay)


class _Seats(Protocol):
    def teams(self) -> dict[int, str | None]: ...

    def clear(self) -> None: ...


class MatchTracker:
    def __init__(self, out: list[events.Event], level: MapState, seats: _Seats) -> None:
        self._emit = out.append
        self._level = level
        self._seats = seats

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
            self._set_rule(found[1].decode(), found[2])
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
        is_first = level.phase == "idle"
        level.maybe_in_round = is_first and not (level.seen_loading or level.in_round)
        level.stretch = CountedPlay(opens_level=is_first and level.seen_loading)
        level.phase, level.counting = "playing", True
        level.mode_changed = level.game_over = False
        self._emit(events.MatchStart(level.t, *self._header(), level.t))
        self._settle()

    def expect_kill(self, sides: dict[int, str | None]) -> None:
        """Comes before the event of each kill of one player by another, with their teams."""
        level = self._level
        if level.phase == "playing" and level.counting:
            if level.mode_changed:
                level.in_round |= level.maybe_in_round
                self._end()
                self.begin()
            level.stretch.count_kill(level.t or 0.0, sides)

    def learn_game(self, game: str) -> None:
        if game != self._level.game:
            self._level.game = game
            self._amend()
            self._settle()

    def interrupt(self) -> None:
        """The match and its players are gone, though the level may be the same."""
        self._end()
        self._seats.clear()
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
            self._start_round()
        elif what in _ROUND_ENDS:
            level.in_round = level.maybe_in_round = False
            level.stretch.end_round()
            if level.game_over:
                self._end()
        elif what in _ONLY_IN_A_ROUND and level.maybe_in_round:
            level.in_round, level.maybe_in_round = not level.game_over, False
        elif what == b"Game_Over":
            self.learn_game(level.game or "tf2")
            level.in_round = False
            if level.maybe_in_round and level.game == "tf2":
                level.game_over = True
            else:
                self._end()
        elif what in _WARM_UP:
            level.warming_up = _WARM_UP[what]
        elif what.startswith(_RESTARTS) and level.game != "tf2":
            self._restart(after_prematch=what == _PREMATCH_END)
        self._settle()

    def _start_round(self) -> None:
        level = self._level
        if level.maybe_in_round and level.game == "tf2" and level.phase == "playing":
            self._void()  # no round was won, so they were waiting for this one
        level.in_round, level.maybe_in_round, level.game_over = True, False, False
        if level.phase == "idle" or (level.phase == "over" and level.game == "tf2"):
            self.begin()
        self._settle()
        if level.phase == "playing":
            self._emit(events.RoundStart(level.t))

    def _restart(self, *, after_prematch: bool) -> None:
        level = self._level
        level.warming_up = False
        if not after_prematch and level.stretch.was_half(
            self._seats.teams(), endless_warm_up=level.game in _ENDLESS_WARM_UP
        ):
            self._end()
        if level.phase == "playing":
            self._void()
        else:
            self.begin()
        level.stretch.opens_level = False

    def _void(self) -> None:
        level = self._level
        level.counting, level.stretch = True, CountedPlay()
        self._emit(events.MatchVoid(level.t))
        if level.mode_changed:
            self.begin()

    def _set_rule(self, name: str, value: bytes) -> None:
        level, before = self._level, self._teams()
        on = value != b"false" and text.number(value) != 0
        if name == "mp_teamplay":
            level.teamplay = on
        elif name == "mp_friendlyfire":
            level.friendly_fire = on
        elif on or not level.all_enemies or level.enemies_by in ("", name):
            level.all_enemies, level.enemies_by = on, name
        after = self._teams()
        if after == before or level.phase != "playing":
            return
        # Kills are never judged by a later mode. A free-for-all that comes to light late accuses nobody.
        has_kills = level.stretch.first_kill is not None
        if after is None or (has_kills and (before, after) != (None, False)):
            level.mode_changed = True
        self._amend()

    def _teams(self) -> bool | None:
        """None leaves it to who kills whom."""
        level = self._level
        if level.all_enemies:
            return False
        if level.game in _DEATHMATCH_GAMES:
            return level.teamplay
        if level.game in _COUNTER_STRIKES:
            return None if level.all_enemies is None else True
        if level.game == "tf2" and level.friendly_fire:  # how its free-for-all plugins work
            return None
        return True if level.game in _TEAM_GAMES else None

    def _header(self) -> tuple[str, str, str, bool | None]:
        level, teams = self._level, self._teams()
        prefix, mark, _ = level.map.partition("_")
        mode = "ffa" if teams is False else level.mode or (prefix if mark and level.game == "tf2" else "")
        return level.game or "unknown", level.map, mode, teams

    def _amend(self) -> None:
        if self._level.phase == "playing" and not self._level.mode_changed:
            self._emit(events.MatchInfo(self._level.t, *self._header()))

    def _settle(self) -> None:
        """Say so if play has begun or ceased to count."""
        level = self._level
        if level.game == "tf2":
            counting = level.in_round or (level.maybe_in_round and not level.game_over)
        else:
            counting = not level.warming_up
        if level.phase == "playing" and counting != level.counting:
            level.counting = counting
            self._emit(events.PlayStart(level.t) if counting else events.PlayStop(level.t))

    def _end(self) -> None:
        if self._level.phase == "playing":
            self._emit(events.MatchEnd(self._level.t))
            self._level.phase = "over"
