"""What is believed of a pair: a hidden Markov model of how much they fight, relative to what is expected.

A belief is a chance for each of `RATIOS`, and an array has one in each column. The ledger folds one pair at a
time, and does so without NumPy, which is slow on a dozen numbers.
"""

from collections.abc import Sequence
from functools import cache
from math import exp, log1p
from operator import mul
from typing import TypeVar

import numpy as np

from sidecar.analysis.roster import Floats

Numbers = TypeVar("Numbers", Floats, float)

PACT_RATIOS = np.array([0.02, 0.1, 0.2, 0.3, 0.4])
_HONEST_SIGMAS = np.arange(-4.0, 3.0)
HONEST_RATIOS = np.exp(0.12 * _HONEST_SIGMAS)
"""Habits keep some honest pairs apart match after match, so no amount of that adds up to a pact."""
RATIOS = np.concatenate([PACT_RATIOS, HONEST_RATIOS])
"""Stored beliefs have one entry for each. To change them, rebuild the states from their rows."""

PLAYERS_IN_A_PACT = 0.04
"""The share assumed before any evidence. It is spread over all the partners that a lobby offers."""
CHANGE_PER_MATCH = 0.02
HALF_LIFE_S = 90 * 86_400.0
"""Pacts begin and end: with each match and with time, a pair may have started afresh."""
ODD_MATCHES = 0.05
"""The share of matches that say nothing of a pair's habits. It caps what any one match can prove."""
MOST_FROM_SIGHT = float(np.log(1e5))
"""The same cap for held fire, as a log Bayes factor. It is high enough for one match to raise an alert."""
PART_TIME_RATIO = 0.5
"""A pair may keep their pact only in stretches. That takes held fire to tell from honest play."""
PACTS_WITH_FIRE = 0.1
"""The share of pacts in which they shoot but take care to miss, so that only their fights tell."""
OWED_IN_TEAMS = 0.8
"""Roles and lanes keep honest opponents apart, so in a team mode only this share of fights is expected."""

_IS_PACT = np.isin(RATIOS, PACT_RATIOS).astype(float)
_IF_PACT = _IS_PACT / _IS_PACT.sum()
_IF_HONEST = np.concatenate([np.zeros(len(PACT_RATIOS)), np.exp(-(_HONEST_SIGMAS**2) / 2)])
_IF_HONEST /= _IF_HONEST.sum()
_LOG_RATIOS = np.log(RATIOS)
_LOG_PART_TIME = float(np.log(PART_TIME_RATIO))
_RATIOS_AND_LOGS = list(zip(RATIOS.tolist(), _LOG_RATIOS.tolist(), strict=True))
_PACTS = len(PACT_RATIOS)

MOST_FROM_FIGHTS = 1 + (1 - ODD_MATCHES) / ODD_MATCHES * len(RATIOS)
"""No count of fights multiplies the odds of a pact by more."""


def prior_chance(players: int) -> float:
    return PLAYERS_IN_A_PACT / (players - 1)


@cache
def prior(players: int) -> tuple[float, ...]:
    chance = prior_chance(players)
    return tuple((chance * _IF_PACT + (1 - chance) * _IF_HONEST).tolist())


def kept_after(age_s: Numbers) -> Numbers:
    """How much of a belief lasts until their next match, `age_s` after the last. The prior is the rest."""
    kept: Numbers = (1 - CHANGE_PER_MATCH) * 0.5 ** (age_s / HALF_LIFE_S)
    return kept


def owed(expected: Numbers, *, teams: bool) -> Numbers:
    """The fights that an honest pair is held to."""
    return expected * OWED_IN_TEAMS if teams else expected


def updated(
    belief: Floats, seen: Floats, expected: Floats, shape: Floats, restraint: Floats | None
) -> Floats:
    """The belief after a match, whose count of fights is negative binomial.

    `restraint` is the log Bayes factor of their held fire, if the log shows it.
    """
    count, scale = seen + shape, expected / shape
    fit = seen * _LOG_RATIOS[:, None] - count * np.log1p(scale * RATIOS[:, None])
    best = fit.max(axis=0)
    likelihood = np.exp(fit - best)
    likelihood = (1 - ODD_MATCHES) * likelihood + ODD_MATCHES / len(RATIOS) * likelihood.sum(axis=0)
    if restraint is not None:
        factor, of_pacts = np.exp(np.minimum(restraint, MOST_FROM_SIGHT)), likelihood[:_PACTS]
        part_time = np.exp(seen * _LOG_PART_TIME - count * np.log1p(scale * PART_TIME_RATIO) - best)
        of_pacts += (1 - PACTS_WITH_FIRE) * (factor * (of_pacts + part_time) / 2 - of_pacts)
    joint = belief * likelihood
    posterior: Floats = joint / joint.sum(axis=0)
    return posterior


def one_updated(
    belief: Sequence[float], seen: int, expected: float, shape: float, restraint: float | None
) -> tuple[float, ...]:
    """`updated`, for one pair."""
    count, scale = seen + shape, expected / shape
    fit = [seen * log_ratio - count * log1p(scale * ratio) for ratio, log_ratio in _RATIOS_AND_LOGS]
    best = max(fit)
    likelihood = [exp(each - best) for each in fit]
    odd = ODD_MATCHES * sum(likelihood) / len(fit)
    likelihood = [(1 - ODD_MATCHES) * each + odd for each in likelihood]
    if restraint is not None:
        factor = exp(min(restraint, MOST_FROM_SIGHT))
        part_time = exp(seen * _LOG_PART_TIME - count * log1p(scale * PART_TIME_RATIO) - best)
        for at, each in enumerate(likelihood[:_PACTS]):
            likelihood[at] += (1 - PACTS_WITH_FIRE) * (factor * (each + part_time) / 2 - each)
    joint = list(map(mul, belief, likelihood))
    total = sum(joint)
    return tuple([each / total for each in joint])


def one_pact_chance(belief: Sequence[float]) -> float:
    return sum(belief[:_PACTS])


def pact_chance(belief: Floats) -> Floats:
    chance: Floats = _IS_PACT.dot(belief)
    return chance
