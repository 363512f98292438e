"""What is believed of a pair: a hidden Markov model of how much they fight, relative to what is expected.

A belief is a chance for each of `RATIOS`. The functions take one belief, or an array with one in each row.
"""

from typing import TypeAlias

import numpy as np

from sidecar.analysis.collusion.roster import Floats

Numbers: TypeAlias = Floats | float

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
MOST_FROM_SIGHT = np.log(1e5)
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
_LOG_PART_TIME = np.log(PART_TIME_RATIO)


def prior(players: int) -> Floats:
    chance = PLAYERS_IN_A_PACT / (players - 1)
    belief: Floats = chance * _IF_PACT + (1 - chance) * _IF_HONEST
    return belief


def faded(belief: Floats, age_s: Numbers, players: int) -> Floats:
    """The belief at the start of their next match, `age_s` after the last."""
    kept = (1 - CHANGE_PER_MATCH) * np.exp2(-np.maximum(age_s, 0.0) / HALF_LIFE_S)[..., None]
    fresh: Floats = kept * belief + (1 - kept) * prior(players)
    return fresh


def owed(expected: Numbers, *, teams: bool) -> Numbers:
    """The fights that an honest pair is held to."""
    return expected * OWED_IN_TEAMS if teams else expected


def updated(
    belief: Floats, seen: Numbers, expected: Numbers, shape: Numbers, restraint: Numbers | None = None
) -> Floats:
    """The belief after a match, whose count of fights is negative binomial.

    `restraint` is the log Bayes factor of their held fire, if the log shows it.
    """
    seen, expected, shape = (np.asarray(value)[..., None] for value in (seen, expected, shape))
    fit = seen * _LOG_RATIOS - (seen + shape) * np.log1p(expected / shape * RATIOS)
    likelihood = np.exp(fit - fit.max(axis=-1, keepdims=True))
    odd = likelihood.sum(axis=-1, keepdims=True) / len(RATIOS)
    likelihood = (1 - ODD_MATCHES) * likelihood + ODD_MATCHES * odd
    if restraint is not None:
        factor = np.exp(np.minimum(restraint, MOST_FROM_SIGHT))[..., None]
        part_time = seen * _LOG_PART_TIME - (seen + shape) * np.log1p(expected / shape * PART_TIME_RATIO)
        by_sight = factor * (likelihood + np.exp(part_time - fit.max(axis=-1, keepdims=True))) / 2
        likelihood = likelihood + _IS_PACT * (1 - PACTS_WITH_FIRE) * (by_sight - likelihood)
    joint = belief * likelihood
    posterior: Floats = joint / joint.sum(axis=-1, keepdims=True)
    return posterior


def pact_chance(belief: Floats) -> Floats:
    chance: Floats = belief @ _IS_PACT
    return chance
