"""Learns from a server's regulars which differences between two sketches matter."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from sidecar.analysis.identity.columns import Columns, distinct
from sidecar.analysis.identity.profiles import Codes, FeatureVector, Floats, greatest, unpack

MAX_DIMENSIONS = 320
_COMMON_STYLE = 0.5
"""How far to discount what many players differ in. Being a sniper does not make one a particular sniper."""
_SPREAD_FLOOR = 0.05
_TINY = 1e-9
_MAX_PLACED = 12_288
_INVERTED_WHOLE = 32
_STRIP = 80


@dataclass(frozen=True, slots=True)
class Metric:
    """A space in which one person's matches scatter about equally in every direction."""

    columns: Columns
    centre: Floats
    spread: Floats
    whitening: Floats
    """Upper triangular."""
    people: int
    _placed: dict[FeatureVector | None, Floats] = field(default_factory=dict, repr=False, compare=False)

    @property
    def codes(self) -> Codes:
        return self.columns.codes

    @classmethod
    def fit(cls, people: Sequence[Sequence[FeatureVector]], ridge: float) -> "Metric":
        """From the sketches of each person's matches. `ridge` is the distrust of their covariance."""
        vectors = [vector for person in people for vector in person]
        columns, samples = _most_marked(vectors)
        owner = np.repeat(np.arange(len(people)), [len(person) for person in people])
        weights = np.eye(len(people))[:, owner] * [vector.weight for vector in vectors]
        evidence = weights.sum(axis=1)
        means = weights @ samples / evidence[:, None]
        trust = evidence / (evidence + 2)
        centre = trust @ means / trust.sum()
        # A short match is mostly noise, and says less about how one person varies.
        length = weights.sum(axis=0)
        within = means[owner]
        np.subtract(samples, within, out=within)
        within *= np.sqrt(length / length.mean())[:, None]
        between = (means - centre) * trust[:, None]
        covariance = within.T @ within
        covariance /= max(len(samples) - len(people), 1)
        # Until someone has played twice, only the spread between people gives a scale.
        variance = covariance.diagonal() + _variance(samples) / len(samples) + _TINY
        typical = (variance**2).sum() / max(variance.sum(), _TINY)
        padding = ridge * np.sqrt(typical * (variance + _SPREAD_FLOOR * typical))
        covariance += _COMMON_STYLE / len(people) * between.T @ between
        covariance[np.diag_indices(len(padding))] += padding
        whitening = _inverse_root(covariance).T
        return cls(columns, centre, np.sqrt(covariance.diagonal()), whitening, len(people))

    def deviations(self, vectors: Sequence[FeatureVector | None]) -> Floats:
        """Each sketch less the usual player. A missing one deviates in nothing."""
        present = [vector for vector in vectors if vector]
        deviations = self.columns.table(present) - self.centre
        if len(present) == len(vectors):
            return deviations
        found = np.zeros((len(vectors), len(self.centre)))
        found[[at for at, vector in enumerate(vectors) if vector]] = deviations
        return found

    def placed(self, vectors: Sequence[FeatureVector | None]) -> Floats:
        """The whitened deviations. They are remembered, as a lobby asks for the same ones at every tick."""
        placed = self._placed
        if len(placed) > _MAX_PLACED:
            placed.clear()
        if missing := [*{vector: None for vector in vectors if vector not in placed}]:
            placed.update(zip(missing, self.whitened(self.deviations(missing)), strict=True))
        return np.array([placed[vector] for vector in vectors]).reshape(len(vectors), len(self.centre))

    def release(self, vectors: Iterable[FeatureVector]) -> None:
        """These will not be asked for again."""
        for vector in vectors:
            self._placed.pop(vector, None)

    def directions(self, deviations: Floats) -> Floats:
        """Unit vectors, whose products say how alike two players are."""
        return units(self.whitened(deviations))

    def whitened(self, deviations: Floats) -> Floats:
        """By strips, which leaves out most of the zeros under the diagonal."""
        found = np.empty(deviations.shape)
        for start in range(0, len(self.centre), _STRIP):
            end = start + _STRIP
            np.matmul(deviations[:, :end], self.whitening[:end, start:end], out=found[:, start:end])
        return found


def lengths(rows: Floats) -> Floats:
    found: Floats = np.sqrt(np.einsum("...j,...j->...", rows, rows))
    return found


def units(rows: Floats) -> Floats:
    return rows / np.maximum(lengths(rows), _TINY)[:, None]


def _variance(samples: Floats) -> Floats:
    """Of each column, without the copies that `var` makes."""
    variance: Floats = np.einsum("ij,ij->j", samples, samples) / len(samples) - samples.mean(axis=0) ** 2
    return np.maximum(variance, 0.0)


def _most_marked(vectors: Sequence[FeatureVector]) -> tuple[Columns, Floats]:
    """The habits that get a column, and the table of them."""
    rows, found, values = unpack(vectors)
    columns = Columns(distinct(found))
    places = columns.of(found)
    if len(columns.codes) > MAX_DIMENSIONS:
        energy = np.asarray(np.bincount(places, values**2, len(columns.codes)), dtype=float)
        every, columns = columns.codes, Columns(columns.codes[greatest(energy, MAX_DIMENSIONS)])
        places = columns.of(every).take(places)
    return columns, columns.spread(len(vectors), rows, places, values)


def _inverse_root(covariance: Floats) -> Floats:
    """The inverse of its Cholesky factor. By halves, as products are far faster than factoring."""
    if len(covariance) <= _INVERTED_WHOLE:
        return np.asarray(np.linalg.inv(np.linalg.cholesky(covariance)), dtype=np.float64)
    half, inverse = len(covariance) // 2, np.zeros_like(covariance)
    top = inverse[:half, :half] = _inverse_root(covariance[:half, :half])
    corner = covariance[half:, :half] @ top.T
    bottom = inverse[half:, half:] = _inverse_root(covariance[half:, half:] - corner @ corner.T)
    inverse[half:, :half] = -bottom @ corner @ top
    return inverse
