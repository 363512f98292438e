"""What a map and mode do to everyone's habits, and to each player's."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np

from sidecar.analysis.identity.columns import distinct
from sidecar.analysis.identity.metric import Metric, lengths
from sidecar.analysis.identity.profiles import FeatureVector, Floats, MapContext, Mask, Profile, unpack

_RECENT_GROUNDS = 6
_SHORTLIST = 16
_HALF_TRUSTED_WEIGHT = 2.0
_MAX_CACHED_PLAYERS = 2048
_YARDSTICK_PEOPLE = 32
_YARDSTICK_MAX_WEIGHT = 2.0
_TINY = 1e-9


def yardstick(profiles: Iterable[Profile], ground: str) -> dict[int, float]:
    """By code, the summed `shares` of the first few who have played there. No one person dominates."""
    there = (profile.grounds[ground].shares for profile in profiles if ground in profile.grounds)
    vectors = list(islice(there, _YARDSTICK_PEOPLE))
    places, codes, values = unpack(vectors)
    weights = np.minimum([vector.weight for vector in vectors], _YARDSTICK_MAX_WEIGHT)
    every = distinct(codes)
    sums = np.bincount(every.searchsorted(codes), values * weights[places])
    return dict(zip(every.tolist(), sums.tolist(), strict=True))


def by_ground(past: Profile | None, latest: Mapping[str, MapContext]) -> list[tuple[str, FeatureVector]]:
    """An account's play on its last few grounds, and in this match."""
    earlier = [*past.grounds.items()][-_RECENT_GROUNDS:] if past else []
    return [(name, ground.habits) for name, ground in (*earlier, *latest.items())]


class GroundShifts:
    """How each known player departs from their own mean on each ground, in one metric's space."""

    def __init__(self, metric: Metric, view: str) -> None:
        self._metric, self._view = metric, view
        self._known: Mapping[str, Profile] = {}
        self._ids: list[str] = []
        self._shifts: defaultdict[str, dict[str, Floats]] = defaultdict(dict)
        """By player and ground."""

    def update(self, known: Mapping[str, Profile], changed: Iterable[str]) -> None:
        """`known` is in the order of the columns."""
        self._known, self._ids = known, list(known)
        for player in changed:
            self._shifts.pop(player, None)

    def agreement(
        self, accounts: Sequence[Sequence[tuple[str, FeatureVector]]], likeness: Floats, possible: Mask | None
    ) -> Floats:
        """The product of each account's sketches, by weight, with each player's shift on their grounds.

        It averages 0 and seldom lifts a poor candidate far, so only each row's best `likeness` get one, and
        of those only the `possible`.
        """
        most = min(_SHORTLIST, likeness.shape[1])
        best = (-likeness).argpartition(most - 1, axis=1)[:, :most].ravel()
        rows = np.arange(len(accounts)).repeat(most)
        if possible is not None:
            kept = possible[rows, best]
            rows, best = rows[kept], best[kept]
        found = np.zeros(likeness.shape)
        if not len(best):
            return found
        columns = sorted(set(best.tolist()))
        places = np.searchsorted(columns, best)
        shortlists: list[list[int]] = [[] for _ in accounts]
        for row, place in zip(rows.tolist(), places.tolist(), strict=True):
            shortlists[row].append(place)
        played: defaultdict[str, list[tuple[int, FeatureVector]]] = defaultdict(list)
        sought: defaultdict[str, set[int]] = defaultdict(set)
        for row, each in enumerate(accounts):
            for ground, vector in each if shortlists[row] else ():
                played[ground].append((row, vector))
                sought[ground].update(shortlists[row])
        players = [self._ids[column] for column in columns]
        grounds = [self._known[player].grounds for player in players]
        there = {ground: [at for at in sorted(sought[ground]) if ground in grounds[at]] for ground in played}
        for ground in [ground for ground in played if not there[ground]]:
            del played[ground]
        shifts = self._shifted([(players[at], ground) for ground in played for at in there[ground]])
        entries = [entry for each in played.values() for entry in each]
        placed = self._metric.placed([vector for _, vector in entries])
        products = np.zeros((len(entries), len(columns)))
        first_entry = first_shift = 0
        for ground, on_it in played.items():
            ours = slice(first_entry, first_entry + len(on_it))
            theirs = slice(first_shift, first_shift + len(there[ground]))
            products[ours, there[ground]] = placed[ours] @ shifts[theirs].T
            first_entry, first_shift = ours.stop, theirs.stop
        weights = np.zeros((len(accounts), len(entries)))
        for at, (row, vector) in enumerate(entries):
            weights[row, at] = vector.weight
        found[rows, best] = (weights @ products)[rows, places]
        return found

    def _shifted(self, wanted: list[tuple[str, str]]) -> Floats:
        """A row for each player and ground."""
        kept, known = self._shifts, self._known
        if len(kept) > _MAX_CACHED_PLAYERS:
            kept.clear()
        if missing := [(player, ground) for player, ground in wanted if ground not in kept[player]]:
            vectors = [known[player].grounds[ground].habits for player, ground in missing]
            overall = [known[player].views.get(self._view) for player, _ in missing]
            placed = self._metric.placed([*vectors, *overall])
            means = placed[len(missing) :]
            weights = np.array([vector.weight for vector in vectors])
            scale = weights / (weights + _HALF_TRUSTED_WEIGHT) / np.maximum(lengths(means), _TINY)
            shifts = placed[: len(missing)] - means
            shifts *= scale[:, None]
            for (player, ground), shift in zip(missing, shifts, strict=True):
                kept[player][ground] = shift
            if len(missing) == len(wanted):
                return shifts
        rows = [kept[player][ground] for player, ground in wanted]
        return np.array(rows).reshape(len(wanted), len(self._metric.centre))
