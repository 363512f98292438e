"""The players of a lobby as the rows and columns of matrices."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from sidecar.features.fights import Pair
from sidecar.messages import Player
from sidecar.play.members import Member
from sidecar.play.stay import GRACE_S

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]


class Roster:
    """One place for each id, so that someone who left and came back is one player."""

    def __init__(self, members: Iterable[Member]) -> None:
        self._members = list(members)
        latest = {member.player.id: member.player for member in self._members}
        self.players: list[Player] = list(latest.values())
        places = {player: place for place, player in enumerate(latest)}
        self.place = {member.stay.index: places[member.player.id] for member in self._members}
        """By the index of a stay."""

    def __len__(self) -> int:
        return len(self.players)

    def matrix(self, counts: Mapping[Pair, float]) -> Floats:
        """Attackers in rows, victims in columns."""
        size = len(self)
        cells = [0.0] * size**2
        for (attacker, victim), count in counts.items():
            row, column = self.place.get(attacker), self.place.get(victim)
            if row is not None and column is not None and row != column:
                cells[row * size + column] += count
        return np.array(cells).reshape(size, size)

    def together_s(self, since: float, now: float) -> Floats:
        """Seconds for which each pair was playing."""
        times, playing = self._presence(since, now, active=False)
        return _shared(playing, np.diff(times))

    def fair_shares(self, fight_times: Sequence[float], since: float, now: float) -> Floats:
        """The fights that each pair would have, were every fight dealt evenly among those then playing.

        So a lull counts for nothing, and neither does time before a player's first action or after their
        last: someone who is away from the keyboard can still be shot.
        """
        times, playing = self._presence(since, now, active=True)
        fights = np.diff([bisect_right(fight_times, t) for t in times.tolist()])
        crowd = playing.sum(axis=0)
        return _shared(playing, fights / np.maximum(crowd * (crowd - 1) / 2, 1))

    def _presence(self, since: float, now: float, *, active: bool) -> tuple[Floats, Floats]:
        """The times at which anyone starts or stops, and for each player who plays between them."""
        spells = []
        for member in self._members:
            stay, first, last = member.stay, since, now
            if active:
                first, last = max(since, stay.first_action - GRACE_S), min(now, stay.last_action + GRACE_S)
            clipped = ((max(start, first), min(end, last)) for start, end in stay.spells(now))
            spells += [(self.place[stay.index], start, end) for start, end in clipped if start < end]
        times = sorted({since, now, *(t for _, start, end in spells for t in (start, end))})
        playing = np.zeros((len(self), len(times) - 1))
        for place, start, end in spells:
            playing[place, bisect_left(times, start) : bisect_left(times, end)] = 1.0
        return np.array(times), playing


def _shared(playing: Floats, weights: Floats) -> Floats:
    shared: Floats = (playing * weights) @ playing.T
    np.fill_diagonal(shared, 0.0)
    return shared
