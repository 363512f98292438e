"""When to watch a pair, in a log that does not say who saw whom."""

from collections.abc import Iterable

import numpy as np

from sidecar.analysis.collusion.roster import Floats, Roster
from sidecar.features.encounters import Clash

TIMES_SHOWN = 3
SAME_SCENE_S = 10.0


def distinct_scenes(best_first: Iterable[float]) -> tuple[float, ...]:
    """The first few times that are not part of one scene, in order."""
    times: list[float] = []
    for t in best_first:
        if all(abs(t - shown) > SAME_SCENE_S for shown in times):
            times.append(t)
            if len(times) == TIMES_SHOWN:
                break
    return tuple(sorted(round(t, 1) for t in times))


class Moments:
    def __init__(self, clashes: Iterable[Clash], roster: Roster) -> None:
        fights: list[list[tuple[float, int]]] = [[] for _ in roster.players]
        for t, attacker, victim in clashes:
            for own, foe in ((attacker, victim), (victim, attacker)):
                if own in roster.place:
                    fights[roster.place[own]].append((t, roster.place.get(foe, -1 - foe)))
        self._fights: list[Floats] = [np.array(own, dtype=float).reshape(-1, 2).T for own in fights]

    def of_pair(self, one: int, other: int) -> tuple[float, ...]:
        """When both fought the same third player, and so were near. Failing that, when both were fighting."""
        (t, foe), (other_t, other_foe) = self._fights[one], self._fights[other]
        if not len(t) or not len(other_t):
            return ()
        nearest = _nearest(other_t, t)
        gap = np.abs(other_t[nearest] - t)
        apart = (foe != other_foe[nearest]) | (gap > SAME_SCENE_S)
        own = t[foe == other]
        at_war = np.abs(own[_nearest(own, t)] - t) <= SAME_SCENE_S if len(own) else np.zeros_like(apart)
        return distinct_scenes(np.minimum(t, other_t[nearest])[np.lexsort((gap, apart, at_war))].tolist())


def _nearest(ordered: Floats, times: Floats) -> list[int]:
    places: list[int] = np.searchsorted((ordered[1:] + ordered[:-1]) / 2, times).tolist()
    return places
