"""Which sides there are, if any: a degree-corrected block model of who fights whom.

Two players fight in proportion to how much each fights and how long both played. On one side, they do so
only at the rate of friendly fire, which is unknown and averaged over. A search proposes splits into two to
four sides, and each is weighed against the others and against a free-for-all.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import factorial, log
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.collusion.roster import Floats

Labels: TypeAlias = NDArray[np.intp]

SIDES_PRIOR = {2: 0.45, 3: 0.025, 4: 0.025}
"""The chance of each number of sides before any fight. The rest is the chance of a free-for-all."""
FRIENDLY_FIRE = np.array([0.005, 0.02, 0.06, 0.18])
"""Fights within a side, relative to fights across. Each rate is as likely as the next."""
BALANCE = 6.0
"""Games keep sides even. Each pair put on one side costs the log prior this, over the number of players."""
PAIR_SHAPE = 8.0
"""Some pairs just meet more than others, so a pair never counts for more than about this many fights."""

_MOST_SIDES = max(SIDES_PRIOR)
_STARTS = {2: 24, 3: 6, 4: 6}
_SEARCH_FRIENDLY_FIRE = 0.05
_PEACE = 1 / 3


@dataclass(frozen=True, slots=True)
class Split:
    labels: Labels
    confidence: float


def find_sides(fights: Floats, together_s: Floats) -> Split:
    """`fights` is symmetric: the engagements of each pair, whoever attacked."""
    fought = fights.any(axis=1)
    among = np.ix_(fought, fought)
    split = _best_split(fights[among], together_s[among])
    labels = np.zeros(len(fights), dtype=np.intp)
    labels[fought] = split.labels
    sizes = np.bincount(split.labels, minlength=2)
    for player in np.flatnonzero(~fought):  # hurt only by the world: all that is known is that sides are even
        labels[player] = sizes.argmin()
        sizes[labels[player]] += 1
    return Split(labels, split.confidence)


def is_team_game(fights: Floats, together_s: Floats) -> bool:
    """Whether everyone is on a side that keeps the peace within, whatever the mode is called."""
    split = find_sides(fights, together_s)
    if split.confidence < 0.5:
        return False
    sides = np.eye(_MOST_SIDES)[split.labels][:, np.unique(split.labels)]
    seen, time = sides.T @ fights @ sides, sides.T @ together_s @ sides
    seen_across, time_across = seen.sum() - seen.trace(), time.sum() - time.trace()
    return bool((seen.diagonal() * time_across < _PEACE * seen_across * time.diagonal()).all())


def _best_split(fights: Floats, together_s: Floats) -> Split:
    size = len(fights)
    if size < 3:
        return Split(np.arange(size), 0.0)
    together = np.maximum(together_s, fights > 0)
    together /= together.max()
    expected = _free_for_all(fights, together)
    weight = 1 / (1 + expected / PAIR_SHAPE)
    seen, expected = fights * weight, expected * weight
    expected *= seen.sum() / expected.sum()

    affinity = seen * log(_SEARCH_FRIENDLY_FIRE) + 2 * expected - BALANCE / size * together
    labels, sides = _search(affinity)
    same = (labels[:, :, None] == labels[:, None, :]).reshape(len(labels), -1)
    within = same @ np.stack([seen.ravel(), expected.ravel(), together.ravel()], axis=1) / 2
    log_odds = _log_bayes_factor(within[:, 0], within[:, 1], seen.sum() / 2)
    log_odds += _log_prior(within[:, 2], together, sides)

    best = int(np.argmax(log_odds.round(9)))
    if size < 4:  # three players who form sides are a pair and a loner, which is a matter for pacts
        return Split(labels[best], 0.0)
    odds = log_odds[best] + _log_nearby(affinity, labels[best], int(sides[best]))
    return Split(labels[best], float(0.5 + 0.5 * np.tanh(odds / 2)))


def _free_for_all(fights: Floats, together: Floats) -> Floats:
    """The fights to expect with no sides. One imagined fight each keeps a short record from ruling."""
    scale = fights.sum() / together.sum()
    totals, activity = fights.sum(axis=1) + 1, np.ones(len(fights))
    for _ in range(6):
        activity = np.sqrt(activity * totals / (scale * (together @ activity) + 1))
    expected: Floats = scale * together * np.outer(activity, activity)
    return expected


def _search(affinity: Floats) -> tuple[Labels, Labels]:
    """From every start at once, moves whichever player gains most, until nobody gains."""
    starts, sides = _starts(len(affinity))
    labels, runs, players = starts.copy(), np.arange(len(starts)), np.arange(len(affinity))
    closed = np.where(np.arange(_MOST_SIDES) < sides[:, None], 0.0, -np.inf)
    pull = (labels[:, None, :] == np.arange(_MOST_SIDES)[:, None]) @ affinity + closed[:, :, None]
    for _ in range(2 * len(affinity)):
        gains = (pull - pull[runs[:, None], labels, players][:, None, :]).reshape(len(runs), -1)
        moves = gains.argmax(axis=1)
        moving = np.flatnonzero(gains[runs, moves] > 1e-9)
        if not len(moving):
            break
        side, player = np.divmod(moves[moving], len(affinity))
        pull[moving, labels[moving, player]] -= affinity[player]
        pull[moving, side] += affinity[player]
        labels[moving, player] = side
    return labels, sides


@lru_cache(maxsize=128)
def _starts(size: int) -> tuple[Labels, Labels]:
    """Even splits in a fixed random order, and the number of sides in each."""
    sides = np.array([k for k, count in _STARTS.items() if k == 2 or 2 * k <= size for _ in range(count)])
    draws = np.random.PCG64(size).random_raw((len(sides), size))
    return draws.argsort(axis=1) % sides[:, None], sides


def _log_bayes_factor(seen_within: Floats, expected_within: Floats, total: float) -> Floats:
    """How much better each split explains which pairs the `total` fights fell on than no sides do."""
    rate = FRIENDLY_FIRE[:, None]
    fit = seen_within * np.log(rate) - total * np.log1p((rate - 1) * expected_within / total)
    factor: Floats = np.logaddexp.reduce(fit, axis=0) - log(len(FRIENDLY_FIRE))
    return factor


def _log_prior(pairs_within: Floats, together: Floats, sides: Labels) -> Floats:
    """Log odds of each split against a free-for-all, normalised by a Gaussian approximation."""
    size, free_for_all = len(together), 1 - sum(SIDES_PRIOR.values())
    presence = together.sum() / (size * (size - 1))
    offsets = np.zeros(_MOST_SIDES + 1)
    for k, chance in SIDES_PRIOR.items():
        even = presence * size * (size / k - 1) / 2
        splits = size * log(k) - log(factorial(k)) - (k - 1) / 2 * log(1 + BALANCE * presence / k)
        offsets[k] = log(chance / free_for_all) - splits + BALANCE / size * even
    return offsets[sides] - BALANCE / size * pairs_within


def _log_nearby(affinity: Floats, labels: Labels, sides: int) -> float:
    """The weight of the splits around the best, relative to it: unsure players add to the case for sides."""
    pull = np.eye(sides)[labels].T @ affinity
    return float((np.logaddexp.reduce(pull, axis=0) - pull.max(axis=0)).sum())
