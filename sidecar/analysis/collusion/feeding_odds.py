"""How many kills each player should have had of each other, and what a surplus says."""

from collections.abc import Callable
from functools import cache
from math import exp, lgamma, log

import numpy as np

from sidecar.analysis.roster import Floats

KILLER_SHAPE = 8.0
VICTIM_SHAPE = 20.0
"""Gamma priors on a player's rates, in kills. People differ more in killing than in dying."""
RIVALRY_SHAPE = 40.0
"""Two who keep meeting kill each other more both ways, so kills one way raise what is expected the other."""
UNUSUAL_SHAPE = 2.0
UNUSUAL_ODDS = 0.1
"""Some rates are far from the rest: a beginner's, a champion's, a feud's. These get a wide prior."""
PRIOR_ERROR = 0.15
"""How far the priors may mislead, as a squared share of the mean."""
SPARING_RATIO = 0.1
SPARING_ODDS = 0.03
GIFTS = np.array([6.0, 9.0, 14.0])
"""The free kills that a feeder may give in a match, on average."""
LEAST_GIFT = 0.5
"""As a share of the honest kills. Less is within what habits and match-ups do."""
MATCHES_OFF = 0.1
"""The share of matches in which a feeder plays honestly."""
MOST_FROM_A_MATCH = np.log(2000.0)

_SWEEPS = 5
_TINY = 1e-9


def expect_kills(kills: Floats, shares: Floats, pacts: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean and shape of a negative binomial for each killer (row) and victim (column), and the
    kills expected the other way.

    It rests on how the killer does against everyone else, and everyone else against the victim.
    `pacts` is the chance, from earlier matches, that each pair spare each other.
    """
    mean, _ = _from_the_rest(kills, shares)
    # A pair who spare each other would make all their other fights look too many.
    for_sparing = kills * log(SPARING_RATIO) + (1 - SPARING_RATIO) * mean
    trust = np.exp(-np.logaddexp(0.0, for_sparing + for_sparing.T + log(SPARING_ODDS))) * (1 - pacts)
    mean, rates = _from_the_rest(kills * trust, shares * trust, shares)
    meeting = _Rates(kills.T, RIVALRY_SHAPE)
    met = meeting.given(mean.T)
    return mean * met + _TINY, 1 / (rates[0].doubt() + rates[1].doubt() + meeting.doubt()), mean.T


class _Rates:
    """Rates that are usually near 1, each with a count `seen`. The prior mixes two gammas."""

    def __init__(self, seen: Floats, shape: float) -> None:
        self._shape, self._narrow, self._wide = shape, seen + shape, seen + UNUSUAL_SHAPE
        self._for_narrow = _log_gamma(self._narrow) - _log_gamma(self._wide) - _for_wide(shape)

    def given(self, expected: Floats) -> Floats:
        """The posterior means, if a rate of 1 would have given `expected`."""
        narrow, wide = expected + self._shape, expected + UNUSUAL_SHAPE
        # The odds cannot overflow: the wide prior is never much worse than the narrow one.
        odds = np.exp(self._for_narrow + self._wide * np.log(wide) - self._narrow * np.log(narrow))
        self._unusual = np.reciprocal(odds + 1.0)
        self._narrow_mean, self._wide_mean = self._narrow / narrow, self._wide / wide
        mean: Floats = self._narrow_mean + self._unusual * (self._wide_mean - self._narrow_mean)
        self._mean = mean
        return mean

    def doubt(self) -> Floats:
        """The variance of the last means given, as a squared share of them."""
        narrow = self._narrow_mean**2 * (1 + 1 / self._narrow)
        wide = self._wide_mean**2 * (1 + 1 / self._wide)
        doubt: Floats = (narrow + self._unusual * (wide - narrow)) / self._mean**2 - 1
        return doubt


def _players_rates(seen: Floats, shape: float) -> Callable[[Floats, float], Floats]:
    """`_Rates.given` at some pace, for one rate a player. NumPy is slow on so few numbers."""
    for_wide = _for_wide(shape)
    counts = [
        (n + shape, n + UNUSUAL_SHAPE, lgamma(n + shape) - lgamma(n + UNUSUAL_SHAPE) - for_wide)
        for n in seen.tolist()
    ]

    def given(exposure: Floats, pace: float) -> Floats:
        means = []
        for (in_narrow, in_wide, for_narrow), exposed in zip(counts, exposure.tolist(), strict=True):
            narrow, wide = pace * exposed + shape, pace * exposed + UNUSUAL_SHAPE
            odds = exp(for_narrow + in_wide * log(wide) - in_narrow * log(narrow))
            means.append((odds * in_narrow / narrow + in_wide / wide) / (odds + 1.0))
        return np.array(means)

    return given


def _log_gamma(values: Floats) -> Floats:
    """SciPy has it, but would add a third of a second and 25 MB to every start."""
    return np.fromiter(map(lgamma, values.ravel().tolist()), float, values.size).reshape(values.shape)


@cache
def _for_wide(shape: float) -> float:
    """The log prior odds of the wide gamma against one of this shape, with their normalising terms."""
    wide, narrow = (each * log(each) - lgamma(each) for each in (UNUSUAL_SHAPE, shape))
    return log(UNUSUAL_ODDS) + wide - narrow


def _from_the_rest(
    seen: Floats, exposure: Floats, shares: Floats | None = None
) -> tuple[Floats, tuple[_Rates, _Rates]]:
    """Each cell's mean with its own kills left out, and the killer's and victim's rates behind it.

    `seen` and `exposure` are the kills and the `shares`, as far as each cell is trusted.
    """
    scored, died = seen.sum(axis=1), seen.sum(axis=0)
    total = float(scored.sum())
    killers, victims = _players_rates(scored, KILLER_SHAPE), _players_rates(died, VICTIM_SHAPE)
    killer = victim = np.ones(len(seen))
    for _ in range(_SWEEPS):
        targets = exposure.dot(victim)
        pace = total / (float(killer.dot(targets)) + _TINY)
        killer = killers(targets, pace)
        victim = victims(killer.dot(exposure), pace)
    paced, killer = pace * exposure, killer[:, None]
    to_kill, to_die = paced * victim, paced * killer
    row, column, rest = _around(seen)
    rates = _Rates(row, KILLER_SHAPE), _Rates(column, VICTIM_SHAPE)
    kills_at = rates[0].given(to_kill.sum(axis=1, keepdims=True) - to_kill)
    shrunk = kills_at * rates[1].given(to_die.sum(axis=0) - to_die)
    # Priors pull the best and the worst towards the middle. With kills enough, plain odds can overrule them.
    fitted = _around(to_kill * killer)
    row, column, rest = row + 1, column + 1, rest + 1
    plain = killer * victim * row * column * (fitted[2] + 1) / ((fitted[0] + 1) * (fitted[1] + 1) * rest)
    weight = PRIOR_ERROR / (PRIOR_ERROR + 1 / row + 1 / column + 1 / rest)
    even = paced if shares is None else pace * shares
    return even * (shrunk + weight * np.maximum(plain - shrunk, 0.0)), rates


def _around(cells: Floats) -> tuple[Floats, Floats, Floats]:
    """For each cell, the sums of the rest of its row, the rest of its column, and all else."""
    rows = cells.sum(axis=1, keepdims=True)
    column = cells.sum(axis=0) - cells
    return rows - cells, column, rows.sum() - rows - column


def log_factors(seen: Floats, expected: Floats, shape: Floats) -> Floats:
    """The log likelihood ratio of feeding to honest play, for each of a list of pairs."""
    honest = _log_chance(seen, expected, shape)
    gifts = np.maximum(GIFTS[:, None], LEAST_GIFT * expected)
    fed = _log_chance(seen, expected + gifts, shape * np.minimum(1 + gifts / expected, 10) ** 2)
    factor = np.exp(np.minimum(fed - honest, MOST_FROM_A_MATCH)).sum(axis=0) / len(GIFTS)
    logs: Floats = np.log(MATCHES_OFF + (1 - MATCHES_OFF) * factor)
    return logs


def _log_chance(seen: Floats, mean: Floats, shape: Floats) -> Floats:
    """Negative binomial, but for a term in `seen` alone."""
    ways = _log_gamma(seen + shape) - _log_gamma(shape)
    logs: Floats = ways + seen * np.log(mean / (mean + shape)) - shape * np.log1p(mean / shape)
    return logs
