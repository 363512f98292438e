"""When each kill and each aimed attack happened, and on which teams the log had everyone just then."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from math import inf
from typing import TypeAlias

from sidecar.events import SPECTATOR, Event, Fight, Hurt, Kill
from sidecar.features.family import Family, Listener, Party
from sidecar.features.fights import ENGAGEMENT_GAP_S, Pair
from sidecar.play.stay import Stay

MAX_BLOWS = 20_000
SETTLING_S = 10.0
"""After a change of team, shots are still in flight and people have yet to notice."""

_BLASTS = (
    "splash", "nade", "frag", "explo", "bomb", "c4", "mine", "claymore", "inferno", "molotov", "flash",
    "smoke", "decoy", "artillery", "airstrike", "barrel", "destructible", "mirv", "detpack",
)  # fmt: skip
"""Parts of the names of weapons and means that hurt whoever is near. `frag` covers telefrags too."""


Blow: TypeAlias = tuple[float, int, int]
"""When, and the indexes of the attacker's stay and the victim's."""


class Blows(Family):
    """It covers the whole match, and has no window."""

    windowed = False

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self.kills: list[Blow] = []
        self.attacks: list[Blow] = []
        """Fights begun with aimed fire, between players who were settled in a team."""
        self.teams: defaultdict[int, list[tuple[float, str]]] = defaultdict(list)
        """For each stay, every team and when it was first seen in it."""
        self._noted: dict[Stay, str | None] = {}
        self._last_hit: dict[Pair, float] = {}

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {Hurt: self._fight, Kill: self._fight}

    def roll(self, now: float) -> None:
        """Nothing here expires."""

    def _fight(self, event: Fight, attacker: Party, victim: Stay, now: float) -> None:
        if attacker is None or attacker is victim:
            return
        by, of, fatal = attacker.index, victim.index, type(event) is Kill
        pair = (by, of) if by < of else (of, by)
        begins = now - self._last_hit.pop(pair, -inf) > ENGAGEMENT_GAP_S
        if not fatal:
            self._last_hit[pair] = now
        if not (begins or fatal) or len(self.kills) + len(self.attacks) >= MAX_BLOWS:
            return
        noted = self._noted
        if attacker not in noted or victim not in noted:
            noted.setdefault(attacker)
            noted.setdefault(victim)
        for stay, team in noted.items():  # everyone, since at half-time the bystanders change sides too
            if stay.team != team:
                self._note_team(stay, now)
        if (
            begins
            and attacker.team
            and self._settled(attacker, now)
            and self._settled(victim, now)
            and _is_aimed(event.weapon, event.means)
        ):
            self.attacks.append((now, by, of))
        if fatal:
            self.kills.append((now, by, of))

    def _note_team(self, stay: Stay, now: float) -> None:
        self._noted[stay] = stay.team
        if stay.team and stay.team != SPECTATOR:
            worn = self.teams[stay.index]
            if not worn or worn[-1][1] != stay.team:
                worn.append((now, stay.team))

    def _settled(self, stay: Stay, now: float) -> bool:
        if not stay.team or stay.team == SPECTATOR:
            return False
        worn = self.teams[stay.index]
        return len(worn) == 1 or now - worn[-1][0] > SETTLING_S


@lru_cache(maxsize=1024)
def _is_aimed(weapon: str | None, means: str | None) -> bool:
    how = f"{weapon} {means}".lower()
    return not any(part in how for part in _BLASTS)
