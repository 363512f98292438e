"""How many kills each player should have had of each other, and what a surplus says."""

import numpy as np
from scipy.special import expit, gammaln

from sidecar.analysis.collusion.roster import Floats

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
    mean, _ = _from_the_rest(kills, shares, np.ones_like(shares))
    # A pair who spare each other would make all their other fights look too many.
    for_sparing = (kills + kills.T) * np.log(SPARING_RATIO) + (1 - SPARING_RATIO) * (mean + mean.T)
    trust = expit(-for_sparing - np.log(SPARING_ODDS)) * (1 - pacts)
    mean, doubt = _from_the_rest(kills, shares, trust)
    met, doubt_of_meeting = _rate(kills.T, mean.T, RIVALRY_SHAPE)
    return mean * met + _TINY, 1 / (doubt + doubt_of_meeting), mean.T


def _from_the_rest(kills: Floats, shares: Floats, trust: Floats) -> tuple[Floats, Floats]:
    """Each cell's mean with its own kills left out, and the variance of that as a squared share of it."""
    seen, exposure = kills * trust, shares * trust
    scored, died = seen.sum(axis=1), seen.sum(axis=0)
    killer = victim = np.ones(len(kills))
    for _sweep in range(_SWEEPS):
        pace = seen.sum() / (killer @ exposure @ victim + _TINY)
        killer, _ = _rate(scored, pace * (exposure @ victim), KILLER_SHAPE)
        victim, _ = _rate(died, pace * (killer @ exposure), VICTIM_SHAPE)
    to_kill, to_die = pace * exposure * victim, pace * exposure * killer[:, None]
    kills_at, doubt = _rate(scored[:, None] - seen, to_kill.sum(axis=1)[:, None] - to_kill, KILLER_SHAPE)
    dies_at, more_doubt = _rate(died - seen, to_die.sum(axis=0) - to_die, VICTIM_SHAPE)
    shrunk = pace * shares * kills_at * dies_at
    # Priors pull the best and the worst towards the middle. With kills enough, plain odds can overrule them.
    (row, column, rest), fitted = _around(seen), _around(to_kill * killer[:, None])
    plain = pace * shares * np.outer(killer, victim) * (row / fitted[0]) * (column / fitted[1])
    plain *= fitted[2] / rest
    weight = PRIOR_ERROR / (PRIOR_ERROR + 1 / row + 1 / column + 1 / rest)
    return shrunk + weight * np.maximum(plain - shrunk, 0.0), doubt + more_doubt


def _around(cells: Floats) -> tuple[Floats, Floats, Floats]:
    """For each cell, the sums of the rest of its row, the rest of its column, and all else. None is zero."""
    row, column = cells.sum(axis=1)[:, None] - cells, cells.sum(axis=0) - cells
    return row + 1, column + 1, cells.sum() - row - column - cells + 1


def _rate(seen: Floats, expected: Floats, shape: float) -> tuple[Floats, Floats]:
    """The posterior mean of a rate that is usually near 1, and its variance as a squared share of it."""
    expected = expected + _TINY
    wide = _log_chance(seen, expected, UNUSUAL_SHAPE) - _log_chance(seen, expected, shape)
    unusual = expit(wide + np.log(UNUSUAL_ODDS))
    parts = ((1 - unusual, shape), (unusual, UNUSUAL_SHAPE))
    mean = sum(weight * (a + seen) / (a + expected) for weight, a in parts)
    square = sum(weight * (a + seen) * (a + seen + 1) / (a + expected) ** 2 for weight, a in parts)
    return np.asarray(mean), np.asarray(square / mean**2 - 1)


def log_factors(seen: Floats, expected: Floats, shape: Floats) -> Floats:
    """The log likelihood ratio of feeding to honest play, for each of a list of pairs."""
    honest = _log_chance(seen, expected, shape)
    gifts = np.maximum(GIFTS[:, None], LEAST_GIFT * expected)
    fed = _log_chance(seen, expected + gifts, shape * ((expected + gifts) / expected).clip(max=10) ** 2)
    factor = np.exp(np.minimum(fed - honest, MOST_FROM_A_MATCH)).mean(axis=0)
    logs: Floats = np.log(MATCHES_OFF + (1 - MATCHES_OFF) * factor)
    return logs


def _log_chance(seen: Floats, mean: Floats, shape: Floats | float) -> Floats:
    """Negative binomial, but for a term in `seen` alone."""
    ways = gammaln(seen + shape) - gammaln(shape)
    logs: Floats = ways + seen * np.log(mean / (mean + shape)) - shape * np.log1p(mean / shape)
    return logs
