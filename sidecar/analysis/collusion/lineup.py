"""Who was playing, and for which team, at each of a series of blows."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import chain

import numpy as np

from sidecar.analysis.protocol import MatchSnapshot
from sidecar.analysis.roster import Floats, Roster, clear_diagonal
from sidecar.features.engagements import Blow, HitLog

_NO_TEAM = -1


class Lineup:
    """Arrays have a row for each player of `roster`, and a column for each blow."""

    def __init__(self, lobby: MatchSnapshot, blows: Sequence[Blow]) -> None:
        members = sorted((m for m in lobby.members if m.session.fought), key=lambda m: m.player.id)
        self.roster = Roster(members)
        self.remembered = {self.roster.place[m.session.index] for m in members if m.remembered}
        place, each = self.roster.place, np.arange(len(blows))
        rows = np.fromiter(chain.from_iterable(blows), float).reshape(-1, 3)
        self.times, sessions = rows[:, 0].copy(), rows[:, 1:].T.astype(np.intp)
        self.attackers, self.victims = self.roster.places(sessions)
        times = self.times.tolist()
        here = np.zeros((len(lobby.members), len(blows)), dtype=bool)
        here[sessions, each] = True
        self.playing = np.zeros((len(self.roster), len(blows)), dtype=bool)
        self.teams = np.full(self.playing.shape, _NO_TEAM)
        worn = lobby.features(HitLog).teams if lobby.header.has_teams else {}
        numbers: dict[str, int] = {}
        for member in members:
            own, row = here[member.session.index], place[member.session.index]
            for start, end in member.session.intervals(lobby.now):
                own[bisect_left(times, start) : bisect_right(times, end)] = True
            self.playing[row] |= own
            for nth, (since, team) in enumerate(worn.get(member.session.index, ())):
                first = bisect_left(times, since) if nth else 0
                self.teams[row, first:][own[first:]] = numbers.setdefault(team, len(numbers))
        side = self.teams[self.attackers, each]
        self.mates = (self.teams == side) & (side != _NO_TEAM)
        """Who was on the attacker's team, the attacker included."""
        self.friendly = self.mates[self.victims, each]

    def counts(self, weights: Floats) -> Floats:
        """The sum of the blows' weights, with attackers in rows and victims in columns."""
        size = len(self.roster)
        cells = (
            np.bincount(self.attackers * size + self.victims, weights, size**2)
            .astype(float)
            .reshape(size, size)
        )
        clear_diagonal(cells)
        return cells

    def rival_shares(self) -> Floats:
        """What each would deal to each, were blows between rivals spread evenly over those then playing."""
        playing = self.playing.astype(float)
        sides = [(self.teams == team).astype(float) for team in range(self.teams.max(initial=_NO_TEAM) + 1)]
        crowd, crowds = playing.sum(axis=0), [side.sum(axis=0) for side in sides]
        pairs = crowd * (crowd - 1) - sum(each * (each - 1) for each in crowds)
        weights = ~self.friendly / np.maximum(pairs, 1)
        shares: Floats = (playing * weights) @ playing.T - sum((side * weights) @ side.T for side in sides)
        clear_diagonal(shares)
        return np.maximum(shares, 0.0)
