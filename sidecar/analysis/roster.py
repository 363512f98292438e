"""The players of a lobby as the rows and columns of matrices."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from sidecar.features.engagements import Pair
from sidecar.match.accounts import Member
from sidecar.match.session import GRACE_S
from sidecar.messages import Player

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Indexes: TypeAlias = NDArray[np.intp]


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


def clear_diagonal(square: Floats) -> None:
    square.flat[:: len(square) + 1] = 0.0


class Roster:
    """One place for each id, so that someone who left and came back is one player."""

    def __init__(self, members: Iterable[Member]) -> None:
        self._members = list(members)
        latest = {member.player.id: member.player for member in self._members}
        self.players: list[Player] = list(latest.values())
        places = {player: place for place, player in enumerate(latest)}
        self.place = {member.session.index: places[member.player.id] for member in self._members}
        """By the index of a stay."""

    def __len__(self) -> int:
        return len(self.players)

    def places(self, sessions: Indexes) -> Indexes:
        """The place of each stay. One that has none gets a negative number of its own."""
        return np.array(
            [self.place.get(session, ~session) for session in range(sessions.max(initial=0) + 1)]
        ).take(sessions)

    def by_arrival(self) -> "Roster":
        return Roster(sorted(self._members, key=lambda member: member.session.index))

    def matrix(self, counts: Mapping[Pair, float]) -> Floats:
        """Attackers in rows, victims in columns."""
        size, place = len(self), self.place
        cells = [0.0] * size**2
        for (attacker, victim), count in counts.items():
            if attacker in place and victim in place:
                cells[place[attacker] * size + place[victim]] += count
        matrix = np.array(cells, dtype=float).reshape(size, size)
        clear_diagonal(matrix)
        return matrix

    def together_s(self, since: float, now: float) -> Floats:
        """Seconds for which each pair was playing."""
        times, playing = self._presence(since, now, active=False)
        return _shared(playing, times[1:] - times[:-1])

    def fair_shares(self, fight_times: Sequence[float], since: float, now: float) -> Floats:
        """The fights that each pair would have, were every fight dealt evenly among those then playing.

        So a lull counts for nothing, and neither does time before a player's first action or after their
        last: someone who is away from the keyboard can still be shot.
        """
        times, playing = self._presence(since, now, active=True)
        until = np.array([bisect_right(fight_times, t) for t in times.tolist()])
        fights = until[1:] - until[:-1]
        crowd = playing.sum(axis=0)
        return _shared(playing, fights / np.maximum(crowd * (crowd - 1) / 2, 1))

    def _presence(self, since: float, now: float, *, active: bool) -> tuple[Floats, Floats]:
        """The times at which anyone starts or stops, and for each player who plays between them."""
        intervals, moments = [], {since, now}
        for member in self._members:
            session, first, last = member.session, since, now
            if active:
                first, last = (
                    max(since, session.first_action - GRACE_S),
                    min(now, session.last_action + GRACE_S),
                )
            for start, end in session.intervals(now):
                clipped = start if start > first else first, end if end < last else last
                if clipped[0] < clipped[1]:
                    intervals.append((self.place[session.index], clipped))
                    moments.update(clipped)
        times = sorted(moments)
        playing = np.zeros((len(self), len(times) - 1))
        for place, (start, end) in intervals:
            playing[place, bisect_left(times, start) : bisect_left(times, end)] = 1.0
        return np.array(times), playing


def _shared(playing: Floats, weights: Floats) -> Floats:
    shared: Floats = (playing * weights) @ playing.T
    clear_diagonal(shared)
    return shared
