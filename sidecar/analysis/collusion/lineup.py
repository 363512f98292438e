"""Who was playing, and for which team, at each of a series of blows."""

from collections.abc import Sequence

import numpy as np

from sidecar.analysis.collusion.roster import Floats, Roster
from sidecar.analysis.protocol import Lobby
from sidecar.features.blows import Blow, Blows

_NO_TEAM = -1


class Lineup:
    """Arrays have a row for each player of `roster`, and a column for each blow."""

    def __init__(self, lobby: Lobby, blows: Sequence[Blow]) -> None:
        members = sorted((m for m in lobby.members if m.stay.fought), key=lambda m: m.player.id)
        self.roster = Roster(members)
        self.remembered = {self.roster.place[m.stay.index] for m in members if m.remembered}
        place = self.roster.place
        self.times = np.array([blow.t for blow in blows])
        self.attackers = np.array([place[blow.attacker] for blow in blows], dtype=int)
        self.victims = np.array([place[blow.victim] for blow in blows], dtype=int)
        self.playing = np.zeros((len(self.roster), len(blows)), dtype=bool)
        self.teams = np.full(self.playing.shape, _NO_TEAM)
        worn = lobby.features(Blows).teams if lobby.header.has_teams else {}
        numbers: dict[str, int] = {}
        for member in members:
            here = np.zeros(len(blows), dtype=bool)
            for start, end in member.stay.spells(lobby.now):
                here |= (start <= self.times) & (self.times <= end)
            here |= np.array([member.stay.index in blow[1:] for blow in blows], dtype=bool)
            row = place[member.stay.index]
            self.playing[row] |= here
            for nth, (since, team) in enumerate(worn.get(member.stay.index, ())):
                then = here & (self.times >= since) if nth else here
                self.teams[row, then] = numbers.setdefault(team, len(numbers))
        each = np.arange(len(blows))
        side = self.teams[self.attackers, each]
        self.mates = (self.teams == side) & (side != _NO_TEAM)
        """Who was on the attacker's team, the attacker included."""
        self.friendly = self.mates[self.victims, each]

    def counts(self, weights: Floats) -> Floats:
        """The sum of the blows' weights, with attackers in rows and victims in columns."""
        cells = np.zeros((len(self.roster), len(self.roster)))
        np.add.at(cells, (self.attackers, self.victims), weights)
        np.fill_diagonal(cells, 0.0)
        return cells

    def rival_shares(self) -> Floats:
        """What each would deal to each, were blows between rivals spread evenly over those then playing."""
        playing = self.playing.astype(float)
        sides = [(self.teams == team).astype(float) for team in range(self.teams.max(initial=_NO_TEAM) + 1)]
        loners = playing - sum(sides)
        pairs = playing.sum(axis=0) ** 2 - sum(side.sum(axis=0) ** 2 for side in sides) - loners.sum(axis=0)
        weights = ~self.friendly / np.maximum(pairs, 1)
        shares: Floats = (playing * weights) @ playing.T - sum((side * weights) @ side.T for side in sides)
        np.fill_diagonal(shares, 0.0)
        return np.maximum(shares, 0.0)
