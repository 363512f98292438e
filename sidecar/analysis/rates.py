"""How often each pair should have fought, to judge by how both fought everyone else."""

import numpy as np

from sidecar.analysis.roster import Floats

ATTACK_SHAPE = 5.0
TARGET_SHAPE = 20.0
"""Gamma priors on a player's rates, in fights. People differ more in attacking than in being attacked."""
MATCH_VARIANCE = 0.035
"""How much a pair's rate swings from match to match, as a squared share of it."""

_SWEEPS = 5
_TINY = 1e-9


def expect_fights(opened: Floats, shares: Floats, trust: Floats) -> tuple[Floats, Floats]:
    """The mean and the shape of a negative binomial for each pair's fights, both ways together.

    Each player has a rate of attacking and a rate of being attacked, so two weak players are not expected
    to trouble each other much. A pair's own fights are left out of the rates that predict them, and a pair
    counts towards other pairs' rates only as far as it has `trust`.
    """
    seen, exposure = opened * trust, shares * trust
    attacks, wounds = ATTACK_SHAPE + seen.sum(axis=1), TARGET_SHAPE + seen.sum(axis=0)
    total = float(seen.sum())
    attack = target = np.ones(len(opened))
    for _ in range(_SWEEPS):
        targets = exposure.dot(target)
        pace = total / (float(attack.dot(targets)) + _TINY)
        attack = attacks / (ATTACK_SHAPE + pace * targets)
        target = wounds / (TARGET_SHAPE + pace * attack.dot(exposure))

    other_attacks, other_wounds = attacks[:, None] - seen, wounds - seen
    to_attack = ATTACK_SHAPE + pace * ((exposure @ target)[:, None] - exposure * target)
    to_be_attacked = TARGET_SHAPE + pace * (attack @ exposure - attack[:, None] * exposure)
    one_way = pace * shares * (other_attacks / to_attack) * (other_wounds / to_be_attacked)
    doubt = one_way**2 * (1 / other_attacks + 1 / other_wounds)
    mean = one_way + one_way.T
    return mean, 1 / (MATCH_VARIANCE + (doubt + doubt.T) / (mean**2 + _TINY))
