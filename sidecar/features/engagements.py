"""Groups hits into engagements. This is the only definition of a fight, and every analysis reads it."""

from collections import defaultdict, deque
from collections.abc import Mapping
from functools import lru_cache
from itertools import islice
from typing import TypeAlias

from msgspec import Struct

from sidecar.events import SPECTATOR, Event, Fight, Hurt, Kill
from sidecar.features.base import FeatureExtractor, Listener, Participant
from sidecar.features.window import SlidingCounts
from sidecar.match.session import PlayerSession
from sidecar.parsers import Game

Pair: TypeAlias = tuple[int, int]
"""The index of the attacker's session, then the victim's."""
TimedHit: TypeAlias = tuple[float, int, int]
"""A time, and the indexes of the attacker's session and the victim's."""

ENGAGEMENT_GAP_S = 3.0
"""A longer pause ends an engagement."""
SETTLING_S = 10.0
"""For this long after a change of team, shots are still in flight and people have yet to notice."""
MAX_ROWS = 20_000
MAX_LATEST = 400


class Engagement(Struct, gc=False):
    """A run of hits by one player on another, which a pause or the victim's death ends."""

    attacker: int
    victim: int
    start: float
    end: float
    opening: bool
    """It was not return fire, so counting openings counts each fight once, for whoever struck first."""
    deliberate: bool
    """It was an opening with an aimed weapon, between players who were both settled in a team."""
    hits: int = 1
    fatal: bool = False


class Engagements(FeatureExtractor):
    """The match's table of engagements. Harm from oneself or from the world is left out.

    The counts by pair are exact and have a window. The table holds the last `MAX_ROWS` of the match.
    """

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self.rows: deque[Engagement] = deque(maxlen=MAX_ROWS)
        """In order of their start. One that is under way still changes."""
        self.newest: dict[Pair, Engagement] = {}
        """Each pair's last engagement. An extractor that `uses` this one finds the present hit in it."""
        self.teams: defaultdict[int, list[tuple[float, str]]] = defaultdict(list)
        """For each session, every team that it was in and when it was first seen there."""
        self.mates: set[Pair] = set()
        """Sessions that shared a team at any time, both ways round. A swap of sides joins no opponents."""
        self._counts = SlidingCounts[str, Pair](periods)
        self._last_team: dict[PlayerSession, str | None] = {}

    @property
    def engagements(self) -> Mapping[Pair, float]:
        return self._counts.of("engagements")

    @property
    def openings(self) -> Mapping[Pair, float]:
        return self._counts.of("openings")

    @property
    def clashes(self) -> list[TimedHit]:
        """The first hit of every engagement, in order."""
        return [(row.start, row.attacker, row.victim) for row in self.rows]

    @property
    def attacks(self) -> list[TimedHit]:
        """The first hit of every deliberate engagement, in order."""
        return [(row.start, row.attacker, row.victim) for row in self.rows if row.deliberate]

    @property
    def kills(self) -> list[TimedHit]:
        return sorted((row.end, row.attacker, row.victim) for row in self.rows if row.fatal)

    def latest(self, count: float) -> list[Pair]:
        """The last engagements, oldest first. There are never more than `MAX_LATEST`."""
        rows = islice(reversed(self.rows), min(int(count), MAX_LATEST))
        return [(row.attacker, row.victim) for row in rows][::-1]

    def is_under_way(self, pair: Pair, now: float) -> bool:
        row = self.newest.get(pair)
        return row is not None and not row.fatal and now - row.end <= ENGAGEMENT_GAP_S

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {Hurt: self._on_hit, Kill: self._on_hit}

    def _on_hit(self, event: Fight, attacker: Participant, victim: PlayerSession, now: float) -> None:
        if attacker is None or attacker is victim:
            return
        pair, fatal = (attacker.index, victim.index), type(event) is Kill
        if self.is_under_way(pair, now):
            row = self.newest[pair]
            row.end, row.hits, row.fatal = now, row.hits + 1, fatal
            if fatal:
                self._note_teams(attacker, victim, now)
            return
        self._note_teams(attacker, victim, now)
        opening = not self.is_under_way((victim.index, attacker.index), now)
        deliberate = (
            opening
            and self._is_settled(attacker, now)
            and self._is_settled(victim, now)
            and not _is_blast(self.game, event.weapon, event.means)
        )
        row = self.newest[pair] = Engagement(*pair, now, now, opening, deliberate, fatal=fatal)
        self.rows.append(row)
        self._counts["engagements"][pair] += 1
        if opening:
            self._counts["openings"][pair] += 1

    def _note_teams(self, attacker: PlayerSession, victim: PlayerSession, now: float) -> None:
        """Looks at everyone who has fought, because at half-time the bystanders change sides too."""
        last_team = self._last_team
        last_team.setdefault(attacker)
        last_team.setdefault(victim)
        for session, team in last_team.items():
            if session.team != team:
                self._note_team(session, now)

    def _note_team(self, session: PlayerSession, now: float) -> None:
        team = self._last_team[session] = session.team
        if not team or team == SPECTATOR:
            return
        history = self.teams[session.index]
        if not history or history[-1][1] != team:
            history.append((now, team))
        for other in self._last_team:
            if other.team == team:
                self.mates |= {(session.index, other.index), (other.index, session.index)}

    def _is_settled(self, session: PlayerSession, now: float) -> bool:
        if not session.team or session.team == SPECTATOR:
            return False
        history = self.teams[session.index]
        return len(history) == 1 or now - history[-1][0] > SETTLING_S


@lru_cache(maxsize=1024)
def _is_blast(game: Game, weapon: str, means: str) -> bool:
    return game.is_blast(f"{weapon} {means}".lower())
