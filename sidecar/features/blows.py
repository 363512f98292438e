"""When each kill and each aimed attack happened, and on which teams the log had everyone just then."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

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


class Blow(NamedTuple):
    """The players are indexes of stays."""

    t: float
    attacker: int
    victim: int


class Blows(Family):
    """It covers the whole match, and has no window."""

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self.kills: list[Blow] = []
        self.attacks: list[Blow] = []
        """Fights begun with aimed fire, between players who were settled in a team."""
        self.teams: defaultdict[int, list[tuple[float, str]]] = defaultdict(list)
        """For each stay, every team and when it was first seen in it."""
        self._stays: dict[int, Stay] = {}
        self._last_hit: dict[Pair, float] = {}

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {Hurt: self._fight, Kill: self._fight}

    def roll(self, now: float) -> None:
        self._last_hit = {pair: t for pair, t in self._last_hit.items() if now - t <= ENGAGEMENT_GAP_S}

    def _fight(self, event: Fight, attacker: Party, victim: Stay, now: float) -> None:
        if attacker is None or attacker is victim or len(self.kills) + len(self.attacks) >= MAX_BLOWS:
            return
        blow, fatal = Blow(now, attacker.index, victim.index), type(event) is Kill
        pair = min(attacker.index, victim.index), max(attacker.index, victim.index)
        last = self._last_hit.pop(pair, None)
        begins = last is None or now - last > ENGAGEMENT_GAP_S
        if begins or fatal:
            self._stays[attacker.index], self._stays[victim.index] = attacker, victim
            self._note_teams(now)
        if begins and self._settled(attacker, now) and self._settled(victim, now) and _is_aimed(event):
            self.attacks.append(blow)
        if fatal:
            self.kills.append(blow)
        else:
            self._last_hit[pair] = now

    def _note_teams(self, now: float) -> None:
        """Everyone's, since at half-time the bystanders change sides too."""
        for index, stay in self._stays.items():
            if stay.team and stay.team != SPECTATOR:
                worn = self.teams[index]
                if not worn or worn[-1][1] != stay.team:
                    worn.append((now, stay.team))

    def _settled(self, stay: Stay, now: float) -> bool:
        if not stay.team or stay.team == SPECTATOR:
            return False
        worn = self.teams[stay.index]
        return len(worn) == 1 or now - worn[-1][0] > SETTLING_S


def _is_aimed(event: Fight) -> bool:
    how = f"{event.weapon} {event.means}".lower()
    return not any(part in how for part in _BLASTS)
