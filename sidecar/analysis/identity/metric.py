"""Learns from a server's regulars which differences between two sketches matter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sidecar.analysis.identity.profiles import Codes, Floats, Sketch, unpack

MAX_DIMENSIONS = 320
_COMMON_STYLE = 0.5
"""How far to discount what many players differ in. Being a sniper does not make one a particular sniper."""
_SPREAD_FLOOR = 0.05
_TINY = 1e-9


@dataclass(frozen=True, slots=True)
class Metric:
    """A space in which one person's matches scatter about equally in every direction."""

    codes: Codes
    centre: Floats
    spread: Floats
    whitening: Floats
    people: int

    @classmethod
    def fit(cls, people: Sequence[Sequence[Sketch]], ridge: float) -> "Metric":
        """From the sketches of each person's matches. `ridge` is the distrust of their covariance."""
        sketches = [sketch for person in people for sketch in person]
        _, every_code, values = unpack(sketches)
        codes, column = np.unique(every_code, return_inverse=True)
        energy = np.bincount(column, values**2, len(codes))
        codes = codes[np.sort(np.argsort(-energy, kind="stable")[:MAX_DIMENSIONS])]
        samples = _dense(sketches, codes)
        owner = np.repeat(np.arange(len(people)), [len(person) for person in people])
        weights = np.eye(len(people))[:, owner] * [sketch.weight for sketch in sketches]
        evidence = weights.sum(axis=1)
        means = weights @ samples / evidence[:, None]
        trust = evidence / (evidence + 2)
        centre = trust @ means / trust.sum()
        # A short match is mostly noise, and says less about how one person varies.
        length = weights.sum(axis=0)
        within = (samples - means[owner]) * np.sqrt(length / length.mean())[:, None]
        between = (means - centre) * trust[:, None]
        covariance = within.T @ within / max(len(samples) - len(people), 1)
        # Until someone has played twice, only the spread between people gives a scale.
        variance = covariance.diagonal() + samples.var(axis=0) / len(samples) + _TINY
        typical = (variance**2).sum() / max(variance.sum(), _TINY)
        padding = ridge * np.sqrt(typical * (variance + _SPREAD_FLOOR * typical))
        covariance += _COMMON_STYLE * between.T @ between / len(people) + np.diag(padding)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
        return cls(codes, centre, np.sqrt(covariance.diagonal()), whitening, len(people))

    def deviations(self, sketches: Sequence[Sketch | None]) -> Floats:
        """Each sketch less the usual player. A missing one deviates in nothing."""
        present = [at for at, sketch in enumerate(sketches) if sketch]
        found = np.zeros((len(sketches), len(self.codes)))
        found[present] = _dense([sketch for sketch in sketches if sketch], self.codes) - self.centre
        return found

    def directions(self, deviations: Floats) -> Floats:
        """Unit vectors, whose products say how alike two players are."""
        placed = deviations @ self.whitening
        units: Floats = placed / np.maximum(np.linalg.norm(placed, axis=1, keepdims=True), _TINY)
        return units


def _dense(sketches: Sequence[Sketch], codes: Codes) -> Floats:
    table = np.zeros((len(sketches), len(codes)))
    if sketches and len(codes):
        rows, found, values = unpack(sketches)
        columns = np.minimum(np.searchsorted(codes, found), len(codes) - 1)
        known = codes[columns] == found
        table[rows[known], columns[known]] = values[known]
    return table
