"""The players of a match as the rows and columns of matrices."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from sidecar.features.engagements import Pair, TimedHit
from sidecar.match.accounts import Member
from sidecar.match.session import GRACE_S
from sidecar.messages import Player

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Indexes: TypeAlias = NDArray[np.intp]
Link: TypeAlias = tuple[int, int]
"""Two places of a roster, the lower first."""

_NO_TEAM = -1


@lru_cache(maxsize=64)
def pairs_of(size: int) -> tuple[Indexes, Indexes]:
    """The lower and the higher place of every pair, in the order of `combinations`."""
    first, second = np.triu_indices(size, 1)
    return first, second


def ranks_within(groups: Indexes) -> Indexes:
    """For each entry, how many before it are in the same group. Groups are small numbers."""
    counts, order = np.bincount(groups), groups.astype(np.int16).argsort(kind="stable")
    ranks = np.empty_like(groups)
    ranks[order] = np.arange(len(groups)) - (counts.cumsum() - counts).repeat(counts)
    return ranks


@dataclass(frozen=True, slots=True)
class Lineup:
    """Who was playing at each of a series of hits. Matrices have players in rows and hits in columns."""

    times: Floats
    attackers: Indexes
    victims: Indexes
    playing: Flags
    teams: Indexes
    """A number for each player's team, and a negative one where they had none."""
    friendly: Flags
    """Which hits were on a team-mate."""

    def counts(self) -> Floats:
        """The hits between rivals, with attackers in rows. All hits must be between players of the roster."""
        cells = np.zeros((len(self.playing), len(self.playing)))
        np.add.at(cells, (self.attackers, self.victims), ~self.friendly)
        return _without_diagonal(cells)

    def fair_shares(self) -> Floats:
        """The hits that each would deal to each, were those between rivals spread evenly over all playing.

        Exposure is thus measured in hits and not in seconds, so a quiet spell counts for nothing.
        """
        playing = self.playing.astype(float)
        sides = [(self.teams == team).astype(float) for team in range(self.teams.max(initial=_NO_TEAM) + 1)]
        crowd, crowds = playing.sum(axis=0), [side.sum(axis=0) for side in sides]
        pairs = crowd * (crowd - 1) - sum(each * (each - 1) for each in crowds)
        weights = ~self.friendly / np.maximum(pairs, 1)
        shares = (playing * weights) @ playing.T - sum((side * weights) @ side.T for side in sides)
        return _without_diagonal(np.maximum(shares, 0.0))


class Roster:
    """One place for each id, so that someone who left and came back is one player."""

    def __init__(self, members: Iterable[Member]) -> None:
        self._members = list(members)
        latest = {member.player.id: member.player for member in self._members}
        self.players: list[Player] = list(latest.values())
        places = {player: place for place, player in enumerate(latest)}
        self.place = {member.session.index: places[member.player.id] for member in self._members}
        """By the index of a session."""
        self.remembered = np.zeros(len(latest), dtype=bool)
        """Whom an alert may name."""
        self.remembered[[places[m.player.id] for m in self._members if m.remembered]] = True

    @classmethod
    def by_id(cls, members: Iterable[Member]) -> "Roster":
        """In the order of the keys under which pairs are stored."""
        return cls(sorted(members, key=lambda member: member.player.id))

    def by_arrival(self) -> "Roster":
        return Roster(sorted(self._members, key=lambda member: member.session.index))

    def __len__(self) -> int:
        return len(self.players)

    def places(self, sessions: Indexes) -> Indexes:
        """The place of each session. One that has none gets a negative number of its own."""
        every = range(sessions.max(initial=0) + 1)
        return np.array([self.place.get(session, ~session) for session in every]).take(sessions)

    def matrix(self, counts: Mapping[Pair, float]) -> Floats:
        """Attackers are in rows, and victims in columns."""
        size, place = len(self), self.place
        cells = [0.0] * size**2
        for (attacker, victim), count in counts.items():
            if attacker in place and victim in place:
                cells[place[attacker] * size + place[victim]] += count
        return _without_diagonal(np.array(cells, dtype=float).reshape(size, size))

    def together_s(self, since: float, now: float) -> Floats:
        """The seconds for which each pair was playing."""
        spans = [
            (self.place[member.session.index], max(start, since), min(end, now))
            for member in self._members
            for start, end in member.session.intervals(now)
            if end > since
        ]
        times = sorted({since, now, *(t for _, start, end in spans for t in (start, end))})
        columns = {t: column for column, t in enumerate(times)}
        playing = np.zeros((len(self), len(times) - 1))
        for place, start, end in spans:
            playing[place, columns[start] : columns[end]] = 1.0
        return _without_diagonal((playing * np.diff(times)) @ playing.T)

    def lineup(
        self,
        hits: Sequence[TimedHit],
        now: float,
        teams: Mapping[int, Sequence[tuple[float, str]]],
        *,
        active_only: bool = False,
    ) -> Lineup:
        """`hits` are in order of time, and `teams` has each session's teams with when it joined them.

        `active_only` leaves out the time before a player's first action and after their last, since someone
        who is away from the keyboard can be shot but cannot shoot.
        """
        rows = np.fromiter(chain.from_iterable(hits), float).reshape(-1, 3)
        times, sessions = rows[:, 0].copy(), rows[:, 1:].T.astype(np.intp)
        playing = np.zeros((len(self), len(hits)), dtype=bool)
        numbered, numbers = np.full(playing.shape, _NO_TEAM), dict[str, int]()
        for session in (member.session for member in self._members):
            here = (sessions == session.index).any(axis=0) & (not active_only)
            for start, end in session.intervals(now):
                first = max(start, session.first_action - GRACE_S) if active_only else start
                last = min(end, session.last_action + GRACE_S) if active_only else end
                here[times.searchsorted(first) : times.searchsorted(last, "right")] = True
            place = self.place[session.index]
            playing[place] |= here
            for nth, (since, team) in enumerate(teams.get(session.index, ())):
                numbered[place, here & (times >= since) if nth else here] = numbers.setdefault(
                    team, len(numbers)
                )
        places = self.places(sessions)
        own, other = np.where(places >= 0, numbered[np.maximum(places, 0), np.arange(len(hits))], _NO_TEAM)
        return Lineup(times, places[0], places[1], playing, numbered, (own == other) & (own != _NO_TEAM))


def _without_diagonal(square: Floats) -> Floats:
    np.fill_diagonal(square, 0.0)
    return square
