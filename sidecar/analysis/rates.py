"""How often each player is expected to attack each other one, which teams, pacts and feeding all start from.

The counts are Poisson, with a mean of pace x exposure x the attacker's rate x the victim's rate. This is the
attack-and-defence model of football scores (Maher 1982), with a gamma prior of mean 1 on each rate.
"""

from math import log

import numpy as np
from msgspec import Struct
from scipy.special import expit, gammaln

from sidecar.analysis.roster import Floats

_SWEEPS = 5
_TINY = 1e-9


class RatePrior(Struct, frozen=True):
    """The shapes of the gamma priors. A shape weighs as much as that many counts."""

    attack_shape: float
    target_shape: float
    outlier_odds: float = 0.0
    """The odds that a rate, such as a beginner's or a champion's, has a wide prior of shape 1 instead."""


class PairRates:
    """The model fitted to one match. Matrices have attackers in rows and victims in columns.

    `exposure` is the opportunity that each pair had, in any unit. A pair counts towards the players' rates in
    proportion to its `weight`, so that one suspect pair can be kept from distorting all the others.
    """

    def __init__(
        self, counts: Floats, exposure: Floats, prior: RatePrior, weight: Floats | float = 1.0
    ) -> None:
        seen, exposed = counts * weight, exposure * weight
        dealt, taken, total = seen.sum(axis=1), seen.sum(axis=0), float(seen.sum())
        attack = target = np.ones(len(counts))
        for _ in range(_SWEEPS):
            targets = exposed.dot(target)
            pace = total / (float(attack.dot(targets)) + _TINY)
            attack, _ = _posterior(dealt, pace * targets, prior.attack_shape, prior.outlier_odds)
            target, _ = _posterior(taken, pace * attack.dot(exposed), prior.target_shape, prior.outlier_odds)
        self._prior, self._seen, self._weight = prior, seen, weight
        self._even, self._attack, self._target = pace * exposure, attack[:, None], target

    def fitted(self) -> Floats:
        """The mean count of each cell, going by every cell."""
        mean: Floats = self._even * self._attack * self._target
        return mean

    def held_out(self) -> tuple[Floats, Floats]:
        """The mean count of each cell, going by the other cells, and its squared coefficient of variation."""
        prior, (dealt, taken, _) = self._prior, _others(self._seen)
        in_row, in_column, _ = _others(self.fitted() * self._weight)
        attack, of_attack = _posterior(dealt, in_row / self._attack, prior.attack_shape, prior.outlier_odds)
        target, of_target = _posterior(
            taken, in_column / self._target, prior.target_shape, prior.outlier_odds
        )
        return self._even * attack * target, of_attack + of_target

    def unshrunk(self) -> tuple[Floats, Floats]:
        """As `held_out`, but from the cross-product ratio of the other cells, with next to no prior."""
        row, column, rest = (each + 1 for each in _others(self._seen))
        fitted = [each + 1 for each in _others(self.fitted() * self._weight)]
        ratio = row / fitted[0] * column / fitted[1] * fitted[2] / rest
        return self.fitted() * ratio, 1 / row + 1 / column + 1 / rest


def log_likelihood(seen: Floats, mean: Floats, shape: Floats) -> Floats:
    """The negative binomial's, less a term that depends on `seen` alone."""
    ways = gammaln(seen + shape) - gammaln(shape)
    logs: Floats = ways + seen * np.log(mean / (mean + shape) + _TINY) - shape * np.log1p(mean / shape)
    return logs


def _posterior(seen: Floats, expected: Floats, shape: float, outlier_odds: float) -> tuple[Floats, Floats]:
    """A rate's mean and squared coefficient of variation, if a rate of 1 would have given `expected`."""
    count, exposure = seen + shape, expected + shape
    if not outlier_odds:
        return count / exposure, 1 / count
    usual_fit = shape * log(shape) - gammaln(shape) + gammaln(count) - count * np.log(exposure)
    outlier = expit(log(outlier_odds) + gammaln(seen + 1) - (seen + 1) * np.log1p(expected) - usual_fit)
    narrow, wide = count / exposure, (seen + 1) / (expected + 1)
    mean = narrow + outlier * (wide - narrow)
    square = (1 - outlier) * narrow**2 * (1 + 1 / count) + outlier * wide**2 * (1 + 1 / (seen + 1))
    return mean, square / mean**2 - 1


def _others(cells: Floats) -> tuple[Floats, Floats, Floats]:
    """For each cell, the sums of the rest of its row, of the rest of its column, and of all else."""
    rows = cells.sum(axis=1, keepdims=True)
    column = cells.sum(axis=0) - cells
    return rows - cells, column, rows.sum() - rows - column
