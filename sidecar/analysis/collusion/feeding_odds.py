"""How many kills each player should have had of each other, and what a surplus says."""

import numpy as np
from scipy.special import gammaln

from sidecar.analysis.collusion.roster import Floats

KILLER_SHAPE = 3.0
VICTIM_SHAPE = 10.0
"""Gamma priors on a player's rates, in kills. People differ more in killing than in dying."""
RIVALRY_SHAPE = 15.0
"""Two who keep meeting kill each other more both ways, so kills one way raise what is expected the other."""
MATCH_VARIANCE = 0.01
GIFTS = np.array([6.0, 9.0, 14.0])
"""The free kills that a feeder may give in a match, on average."""
LEAST_GIFT = 0.5
"""As a share of the honest kills. Less is within what habits and match-ups do."""
MATCHES_OFF = 0.1
"""The share of matches in which a feeder plays honestly."""
MOST_FROM_A_MATCH = np.log(2000.0)

_SWEEPS = 8
_TINY = 1e-9


def expect_kills(kills: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """The mean and shape of a negative binomial for each killer (row) and victim (column).

    It rests on how the killer does against everyone else, and everyone else against the victim.
    """
    scored, died = KILLER_SHAPE + kills.sum(axis=1), VICTIM_SHAPE + kills.sum(axis=0)
    killer = victim = np.ones(len(kills))
    for _ in range(_SWEEPS):
        pace = kills.sum() / (killer @ shares @ victim + _TINY)
        killer = scored / (KILLER_SHAPE + pace * (shares @ victim))
        victim = died / (VICTIM_SHAPE + pace * (killer @ shares))
    fitted = pace * shares * np.outer(killer, victim)
    other_kills, other_deaths = scored[:, None] - kills, died - kills
    to_kill = (scored[:, None] - fitted) / killer[:, None]
    to_die = (died - fitted) / victim
    mean = pace * shares * (other_kills / to_kill) * (other_deaths / to_die)
    met = (RIVALRY_SHAPE + kills.T) / (RIVALRY_SHAPE + mean.T)
    variance = MATCH_VARIANCE + 1 / other_kills + 1 / other_deaths + 1 / (RIVALRY_SHAPE + kills.T)
    return mean * met + _TINY, 1 / variance


def log_factors(seen: Floats, expected: Floats, shape: Floats) -> Floats:
    """The log likelihood ratio of feeding to honest play, for each of a list of pairs."""
    honest = _log_chance(seen, expected, shape)
    gifts = np.maximum(GIFTS[:, None], LEAST_GIFT * expected)
    fed = _log_chance(seen, expected + gifts, shape * ((expected + gifts) / expected).clip(max=10) ** 2)
    factor = np.exp(np.minimum(fed - honest, MOST_FROM_A_MATCH)).mean(axis=0)
    logs: Floats = np.log(MATCHES_OFF + (1 - MATCHES_OFF) * factor)
    return logs


def _log_chance(seen: Floats, mean: Floats, shape: Floats) -> Floats:
    """Negative binomial, but for a term in `seen` alone."""
    ways = gammaln(seen + shape) - gammaln(shape)
    logs: Floats = ways + seen * np.log(mean / (mean + shape)) - shape * np.log1p(mean / shape)
    return logs
