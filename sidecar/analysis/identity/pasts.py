"""Each regular's kept matches in one metric's space, which an account-sharing check cuts in two."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from operator import attrgetter

import numpy as np

from sidecar.analysis.identity.metric import Metric
from sidecar.analysis.identity.profiles import FeatureVector, Floats, Profile
from sidecar.analysis.identity.vectorize import PLAY

MIN_EARLIER_MATCHES = 5
_MAX_KEPT = 128
_SERIAL = attrgetter("serial")


class Past:
    """One account's matches, oldest first. A cut is the number of matches that count as earlier."""

    def __init__(self, serials: list[int], vectors: list[FeatureVector], deviations: Floats) -> None:
        self.serials, self.vectors, self.deviations = serials, vectors, deviations
        weights = [vector.weight for vector in vectors]
        self._weights = np.array(weights)
        self.evidence = [0.0, *accumulate(weights)]
        """By cut, the weight of the earlier matches."""
        self.placed: dict[int, Floats] = {}
        """By cut, the whitened sum of the earlier matches, for the cuts that have been asked for."""

    def cut(self, since: float) -> int:
        return bisect_left(self.serials, since)

    def sum_of(self, matches: slice) -> Floats:
        total: Floats = self._weights[matches] @ self.deviations[matches]
        return total


class Pasts:
    """Remembers each `Past` until its profile or the metric changes."""

    def __init__(self, known: Mapping[str, Profile]) -> None:
        self._known = known
        self._metric: Metric | None = None
        self._kept: dict[str, tuple[Profile, Past]] = {}

    def __contains__(self, player: str) -> bool:
        """Whether they have played enough to have one."""
        return player in self._known and self._known[player].matches >= MIN_EARLIER_MATCHES

    def forget(self, players: Iterable[str]) -> None:
        for player in players:
            self._kept.pop(player, None)

    def of(self, players: Sequence[str], metric: Metric) -> list[Past]:
        if metric is not self._metric or len(self._kept) > _MAX_KEPT:
            self._metric, self._kept = metric, {}
        kept, known = self._kept, self._known
        if stale := [p for p in players if p not in kept or kept[p][0] is not known[p]]:
            self._renew(stale, metric)
        return [kept[player][1] for player in players]

    def _renew(self, players: list[str], metric: Metric) -> None:
        """Mostly one match has been added to each, and only those are laid out, in one table."""
        plans, fresh = [], []
        for player in players:
            # A merge of accounts may have left the samples out of order.
            samples = sorted([s for s in self._known[player].samples if PLAY in s.views], key=_SERIAL)
            vectors = [sample.views[PLAY] for sample in samples]
            _, before = self._kept.get(player, (None, None))
            same = len(vectors) - 1
            reusable = before and same > 0 and before.vectors[-same:] == vectors[:-1]
            reused = before.deviations[-same:] if before and reusable else np.zeros((0, len(metric.codes)))
            plans.append((player, [*map(_SERIAL, samples)], vectors, reused))
            fresh += vectors[len(reused) :]
        table, end = metric.deviations(fresh), 0
        for player, serials, vectors, reused in plans:
            start, end = end, end + len(vectors) - len(reused)
            deviations = np.concatenate([reused, table[start:end]])
            self._kept[player] = self._known[player], Past(serials, vectors, deviations)


def earlier_sums(metric: Metric, cuts: Sequence[tuple[Past, int]]) -> Floats:
    """For each past and cut, the whitened sum of the matches before the cut."""
    if missing := [*{(past, cut): None for past, cut in cuts if cut not in past.placed}]:
        sums = metric.whitened(np.array([past.sum_of(slice(cut)) for past, cut in missing]))
        for (past, cut), placed in zip(missing, sums, strict=True):
            past.placed[cut] = placed
    return np.array([past.placed[cut] for past, cut in cuts])
