"""The `play` and `input` views, which compare feature vectors in a space learned from the server's regulars.

The method is within-class covariance normalisation (Hatch, Kajarekar and Stolcke, 2006) with cosine scoring,
as in speaker verification. A linear calibration turns the cosine into a log likelihood ratio.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular

from sidecar.analysis.identity.explain import Explanation, compare_habits
from sidecar.analysis.identity.params import IdentityParams, ViewCalibration
from sidecar.analysis.identity.profiles import (
    INPUT,
    KEPT_SAMPLES,
    PLAY,
    TINY,
    Codes,
    FeatureVector,
    Floats,
    Profile,
    dense,
    greatest,
    pooled_weights,
    unpack,
    weights_of,
)
from sidecar.analysis.identity.views import BehaviourView, Cohort, Probe
from sidecar.state import StateCache

_CACHED_PROJECTIONS = 4096
_BATCH = 256
"""Profiles are projected so many at a time, which bounds the memory of a refit."""


@dataclass(frozen=True, slots=True)
class Metric:
    """A space in which one person's matches scatter about equally in every direction."""

    codes: Codes
    centre: Floats
    spread: Floats
    whitening: Floats
    regulars: Floats
    """Each person's mean less the centre."""
    _projected: dict[FeatureVector | None, Floats] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def fit(cls, people: Sequence[Sequence[FeatureVector]], view: str, params: IdentityParams) -> Self:
        """From each person's matches in one view."""
        vectors = [vector for person in people for vector in person]
        _, found, values = unpack(vectors)
        codes = np.unique(found)
        energy = np.bincount(codes.searchsorted(found), values**2, len(codes)).astype(np.float64)
        codes = codes[greatest(energy, params.max_dimensions)]
        samples, length = dense(vectors, codes), weights_of(vectors)
        owner = np.repeat(np.arange(len(people)), [len(person) for person in people])
        weights = np.eye(len(people))[:, owner] * length
        evidence = weights.sum(axis=1)
        means = weights @ samples / evidence[:, None]
        shrinkage = evidence / (evidence + params.half_shrunk_profile)
        centre = shrinkage @ means / shrinkage.sum()
        # A short match is mostly noise, and says less about how one person varies.
        within = (samples - means[owner]) * np.sqrt(length / length.mean())[:, None]
        between = (means - centre) * shrinkage[:, None]
        covariance = within.T @ within / max(len(samples) - len(people), 1)
        # Until someone has played twice, only the spread between people gives a scale.
        variance = covariance.diagonal() + samples.var(axis=0) / len(samples) + TINY
        typical = (variance**2).sum() / max(variance.sum(), TINY)
        covariance += params.common_style / len(people) * between.T @ between
        floor = params.spread_floors[view] * typical
        covariance += np.diag(params.ridges[view] * np.sqrt(typical * (variance + floor)))
        root = np.linalg.cholesky(covariance)
        whitening = solve_triangular(root, np.eye(len(codes)), lower=True).T if len(codes) else root
        return cls(codes, centre, np.sqrt(covariance.diagonal()), whitening, means - centre)

    def deviations(self, vectors: Sequence[FeatureVector | None]) -> Floats:
        """Each vector less the usual player. A missing one deviates in nothing."""
        return dense(vectors, self.codes) - np.outer([vector is not None for vector in vectors], self.centre)

    def project(self, vectors: Sequence[FeatureVector | None]) -> Floats:
        """The whitened deviations. They are cached, as a lobby asks for the same profiles at every tick."""
        cached = self._projected
        if len(cached) > _CACHED_PROJECTIONS:
            cached.clear()
        if missing := [*{vector: None for vector in vectors if vector not in cached}]:
            cached.update(zip(missing, self.deviations(missing) @ self.whitening, strict=True))
        return np.array([cached[vector] for vector in vectors]).reshape(len(vectors), len(self.codes))


class Similarity(NamedTuple):
    """With a row for each probe and a column for each profile."""

    cosine: Floats
    shrinkage: Floats
    """Rises from 0 to 1 with how much has been seen of both."""
    on_map: Floats
    """What the cosine gains from how the known player plays on the maps where the probe was seen."""

    def log_ratio(self, scale: ViewCalibration) -> Floats:
        linear = scale.slope * self.cosine + scale.map_slope * self.on_map - scale.offset * self.shrinkage
        return self.shrinkage * linear


class MetricView(BehaviourView):
    def __init__(self, state_cache: StateCache, game: str, params: IdentityParams) -> None:
        super().__init__(state_cache, game, params)
        self._cohort = Cohort(
            self.name, params.cohort_people, KEPT_SAMPLES - params.refit_every, params.min_weight
        )
        self._learned_from: list[list[FeatureVector]] = []
        self._metric: Metric | None = None
        self._stale: set[str] = set()
        """Those who changed since the last comparison with everyone, which a backlog seldom needs."""
        self._rows: dict[str, int] = {}
        """A player keeps their row of `_directions`, so that a match moves only those who were in it."""
        self._directions, self._weights = np.zeros((0, 0)), np.zeros(0)
        self._row_of_column = np.zeros(0, dtype=np.intp)
        self._ids: list[str] = []
        self._shifts: dict[tuple[str, str], Floats] = {}

    def fit(self, known: Mapping[str, Profile], changed: Collection[str], before_serial: int) -> None:
        params, people = self.params, self._cohort.choose(known, changed, before_serial)
        # Taking an alias for a second person would teach the metric to discount what the two share.
        settled = [matches for matches in people if len(matches) >= params.settled_matches]
        people = settled if len(settled) >= params.enough_settled else people
        if people != self._learned_from:
            self._learned_from, self._rows = people, {}
            self._metric = Metric.fit(people, self.name, params) if people else None
        if any(player not in known for player in changed):
            self._rows = {}
        self.known, self._shifts = known, {}
        if self._rows:
            self._stale.update(changed)

    def score(self, probes: Sequence[Probe], against: Sequence[Profile] | None = None) -> Floats | None:
        similarity = self.compare(probes, against)
        return similarity.log_ratio(self.params.model.views[self.name]) if similarity else None

    def habits(self, probe: Probe, known: Profile, names: Collection[str]) -> Explanation:
        if (metric := self._metric) is None:
            return Explanation([], [])
        pair = self._pooled(metric.deviations, [probe, Probe(known, {})])[0] / metric.spread
        usual, regulars = metric.centre / metric.spread, metric.regulars / metric.spread
        return compare_habits(self.game, metric.codes, names, pair, usual, regulars)

    def compare(self, probes: Sequence[Probe], against: Sequence[Profile] | None = None) -> Similarity | None:
        """The similarity before its calibration. Only a comparison with the gallery goes map by map."""
        params, metric = self.params, self._metric
        if metric is None:
            return None
        means, weights = self._pooled(metric.project, probes)
        if against is None:
            self._index(metric)
            cosine = (_units(means) @ self._directions.T).take(self._row_of_column, axis=1)
            theirs = self._weights[self._row_of_column]
        else:
            vectors = [profile.views.get(self.name) for profile in against]
            cosine, theirs = _units(means) @ _units(metric.project(vectors)).T, weights_of(vectors)
        # Among very few people, nothing shows what is unusual.
        ours = np.sqrt(weights / (weights + params.half_shrunk_probe)) * (1 - 1 / len(metric.regulars))
        shrinkage = np.outer(ours, np.sqrt(theirs / (theirs + params.half_shrunk_profile)))
        if against is not None or self.name != PLAY or not any(probe.map_key for probe in probes):
            return Similarity(cosine, shrinkage, np.zeros(cosine.shape))
        on_map = self._map_agreement(metric, probes, cosine * shrinkage)
        return Similarity(cosine, shrinkage, on_map / (_lengths(means) * np.maximum(weights, TINY)[:, None]))

    def _pooled(
        self, rows_of: Callable[[Sequence[FeatureVector | None]], Floats], probes: Sequence[Probe]
    ) -> tuple[Floats, Floats]:
        """Each probe's mean over its past and its latest match, and the weight of that mean."""
        pairs = [probe.vectors(self.name) for probe in probes]
        weights = np.array([pooled_weights(*pair) for pair in pairs])
        rows, totals = rows_of([vector for pair in pairs for vector in pair]), weights.sum(axis=1)
        sums = rows[::2] * weights[:, :1] + rows[1::2] * weights[:, 1:]
        return sums / np.maximum(totals, TINY)[:, None], totals

    def _index(self, metric: Metric) -> None:
        """Brings the unit vectors of the known players up to date."""
        known, rows = self.known, self._rows
        if not rows or len(known) > len(self._weights):
            rows.clear()
            size = len(known) + len(known) // 16 + 16
            self._directions, self._weights = np.zeros((size, len(metric.codes)), order="F"), np.zeros(size)
            self._stale = set(known)
        if not self._stale:
            return
        stale, self._stale = sorted(self._stale), set()
        for start in range(0, len(stale), _BATCH):
            batch = stale[start : start + _BATCH]
            at = [rows.setdefault(player, len(rows)) for player in batch]
            vectors = [known[player].views.get(self.name) for player in batch]
            self._directions[at] = _units(metric.deviations(vectors) @ metric.whitening)
            self._weights[at] = weights_of(vectors)
        self._ids = list(known)
        self._row_of_column = np.fromiter(map(rows.__getitem__, known), np.intp, len(known))

    def _map_agreement(self, metric: Metric, probes: Sequence[Probe], similarity: Floats) -> Floats:
        """The product of each probe's play on a map with how each known player departs from their mean there.

        It averages 0 and seldom lifts a poor candidate far, so only each probe's most similar get one.
        """
        params, known, ids = self.params, self.known, self._ids
        most = min(params.map_shortlist, len(ids))
        shortlists = (-similarity).argpartition(most - 1, axis=1)[:, :most]
        played: defaultdict[str, list[tuple[int, FeatureVector]]] = defaultdict(list)
        for row, probe in enumerate(probes):
            for key, context in [*probe.past.grounds.items()][-params.recent_maps :] if probe.past else ():
                played[key].append((row, context.habits))
            if probe.map_key and PLAY in probe.latest:
                played[probe.map_key].append((row, probe.latest[PLAY]))
        found, listed = np.zeros(similarity.shape), np.zeros(similarity.shape, dtype=bool)
        np.put_along_axis(listed, shortlists, values=True, axis=1)
        for key, entries in played.items():
            rows, vectors = [row for row, _ in entries], [vector for _, vector in entries]
            columns = [at for at in np.unique(shortlists[rows]).tolist() if key in known[ids[at]].grounds]
            if columns:
                shifts = self._shifts_on(key, [ids[at] for at in columns], metric)
                products = metric.project(vectors) @ shifts.T * weights_of(vectors)[:, None]
                np.add.at(found, np.ix_(rows, columns), products)
        return found * listed

    def _shifts_on(self, key: str, players: Sequence[str], metric: Metric) -> Floats:
        """How known players depart from their own means on one map, shrunk by how little they played it."""
        if missing := [player for player in players if (player, key) not in self._shifts]:
            there = [self.known[player].grounds[key].habits for player in missing]
            means = metric.project([self.known[player].views.get(PLAY) for player in missing])
            weights = weights_of(there)[:, None]
            scale = weights / (weights + self.params.half_shrunk_profile) / _lengths(means)
            shifts = (metric.project(there) - means) * scale
            self._shifts.update(zip([(player, key) for player in missing], shifts, strict=True))
        return np.array([self._shifts[player, key] for player in players])


class PlayView(MetricView):
    name, alike, unlike = PLAY, "plays alike", "plays differently"


class InputView(MetricView):
    name, alike, unlike = INPUT, "handles mouse and keys alike", "handles mouse and keys differently"


def _lengths(rows: Floats) -> Floats:
    lengths: Floats = np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), TINY)
    return lengths


def _units(rows: Floats) -> Floats:
    return rows / _lengths(rows)
