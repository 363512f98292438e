"""When each kill and each aimed attack happened, and on which teams the log had everyone just then."""

from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from functools import lru_cache
from math import inf
from typing import TypeAlias

from sidecar.events import SPECTATOR, Event, Fight, Hurt, Kill
from sidecar.features.base import FeatureExtractor, Listener, Party
from sidecar.match.session import PlayerSession

Pair: TypeAlias = tuple[int, int]
"""The index of the attacker's stay, then the victim's."""

ENGAGEMENT_GAP_S = 3.0
LATEST_KEPT = 400


class Fights(FeatureExtractor):
    """Hits come in bursts, so it counts the bursts. Harm from oneself or the world is left out."""

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self.engagements: defaultdict[Pair, int] = defaultdict(int)
        """Runs of hits on one victim. A pause or the victim's death ends a run."""
        self.openings: defaultdict[Pair, int] = defaultdict(int)
        """Engagements that were not return fire, so a fight counts once, for whoever struck first."""
        self.opened_at = array("d")
        """The time of every opening, in order: how busy the lobby was when."""
        self._log: list[Pair] = []
        """The engagements of the window, and at least the `LATEST_KEPT` last, oldest first."""
        self._period_starts = deque([0], maxlen=periods)
        self._last_hit: dict[Pair, float] = {}

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {Hurt: self._hurt, Kill: self._hurt}

    def roll(self, now: float) -> None:
        starts = self._period_starts
        starts.append(len(self._log))
        if (spent := starts[0] - LATEST_KEPT) > LATEST_KEPT:
            del self._log[:spent]
            self._period_starts = deque((start - spent for start in starts), maxlen=starts.maxlen)

    def recent_engagements(self) -> Mapping[Pair, int]:
        """Those of the period under way and the ones before it, `periods` in all."""
        return Counter(self._log[self._period_starts[0] :])

    def latest(self, count: int) -> list[Pair]:
        """The last engagements, oldest first. There are never more than `LATEST_KEPT`."""
        return self._log[-min(count, LATEST_KEPT) :] if count else []

    def _hurt(self, event: Event, attacker: Party, victim: PlayerSession, now: float) -> None:
        if attacker is None or attacker is victim:
            return
        pair, last_hit = (attacker.index, victim.index), self._last_hit
        if now - last_hit.pop(pair, -inf) > ENGAGEMENT_GAP_S:
            self.engagements[pair] += 1
            self._log.append(pair)
            if now - last_hit.get((victim.index, attacker.index), -inf) > ENGAGEMENT_GAP_S:
                self.openings[pair] += 1
                self.opened_at.append(now)
        if type(event) is not Kill:
            last_hit[pair] = now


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


class HitLog(FeatureExtractor):
    """It covers the whole match, and has no window."""

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self.kills: list[Blow] = []
        self.attacks: list[Blow] = []
        """Fights begun with aimed fire, between players who were settled in a team."""
        self.teams: defaultdict[int, list[tuple[float, str]]] = defaultdict(list)
        """For each stay, every team and when it was first seen in it."""
        self._noted: dict[PlayerSession, str | None] = {}
        self._last_hit: dict[Pair, float] = {}

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {Hurt: self._fight, Kill: self._fight}

    def _fight(self, event: Fight, attacker: Party, victim: PlayerSession, now: float) -> None:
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
        for session, team in noted.items():  # everyone, since at half-time the bystanders change sides too
            if session.team != team:
                self._note_team(session, now)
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

    def _note_team(self, session: PlayerSession, now: float) -> None:
        self._noted[session] = session.team
        if session.team and session.team != SPECTATOR:
            worn = self.teams[session.index]
            if not worn or worn[-1][1] != session.team:
                worn.append((now, session.team))

    def _settled(self, session: PlayerSession, now: float) -> bool:
        if not session.team or session.team == SPECTATOR:
            return False
        worn = self.teams[session.index]
        return len(worn) == 1 or now - worn[-1][0] > SETTLING_S


@lru_cache(maxsize=1024)
def _is_aimed(weapon: str | None, means: str | None) -> bool:
    how = f"{weapon} {means}".lower()
    return not any(part in how for part in _BLASTS)


MAX_CLASHES = 8192
SAME_CLASH_S = 3.0


Clash: TypeAlias = tuple[float, int, int]
"""When, and the indexes of the attacker's stay and the victim's."""


class Encounters:
    def __init__(self) -> None:
        self.clashes: deque[Clash] = deque(maxlen=MAX_CLASHES)
        """In order of time. A run of hits is noted once every few seconds."""
        self.mates: set[tuple[int, int]] = set()
        """Stays that shared a team at any time, both ways round. A swap of ends leaves opponents out."""
        self._noted: dict[int, Clash] = {}
        self._teams: dict[PlayerSession, str | None] = {}

    def note(self, attacker: PlayerSession, victim: PlayerSession, now: float) -> None:
        last = self._noted.get(attacker.index)
        if last is None or last[2] != victim.index or now - last[0] > SAME_CLASH_S:
            clash = self._noted[attacker.index] = now, attacker.index, victim.index
            self.clashes.append(clash)
        if attacker.team is not None and self._teams.get(attacker) != attacker.team:
            self._note_team(attacker)
        if victim.team is not None and self._teams.get(victim) != victim.team:
            self._note_team(victim)

    def _note_team(self, session: PlayerSession) -> None:
        self._teams[session] = session.team
        for other in self._teams:
            if other.team == session.team:
                self.mates |= {(session.index, other.index), (other.index, session.index)}
