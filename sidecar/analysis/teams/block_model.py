"""Which sides there are, if any: a degree-corrected block model of who fights whom.

Two players fight in proportion to how much each fights and how long both played. On one side, they do so
only at the rate of friendly fire, which is unknown and averaged over. A search proposes splits into two to
four sides, and rings of one-way hostility. Each is weighed against the others and against a free-for-all.
"""

from dataclasses import dataclass
from functools import cache, lru_cache
from math import factorial, log, tanh

import numpy as np

from sidecar.analysis.roster import Flags, Floats
from sidecar.analysis.teams.rings import attack_shares, is_lopsided, propose_rings, ring_hostility
from sidecar.analysis.teams.search import MOST_SIDES, Labels, propose_splits

SIDES_PRIOR = {2: 0.45, 3: 0.025, 4: 0.025}
"""The chance of each number of sides before any fight. The rest is the chance of a free-for-all."""
RING_ODDS = 0.1
"""How likely each ring of some sides is, relative to those sides all fighting each other."""
FRIENDLY_FIRE = np.array([0.005, 0.02, 0.06, 0.18])
"""Fights within a side, relative to fights across. Each rate is as likely as the next."""
BALANCE = 12.0
"""Games keep sides even. Each pair put on one side costs the log prior this, over the number of players."""
PAIR_SHAPE = 8.0
"""Some pairs just meet more than others, so a pair never counts for more than about this many fights."""
CALIBRATION = 0.6
"""Added to the log odds of sides, which on real matches come out too low by about this much."""

_SEARCH_FRIENDLY_FIRE = 0.05
_PEACE = 1 / 3
_SURE = 0.9


@dataclass(frozen=True, slots=True)
class Split:
    labels: Labels
    confidence: float
    hostility: Floats
    """How readily each side, in rows, attacks each."""


def find_directed_sides(attacks: Floats, together_s: Floats) -> Split:
    """`attacks` holds engagements, with attackers in rows."""
    mutual, ring = _splits(attacks.tobytes(), together_s.tobytes(), len(attacks))
    return ring or mutual


def has_sides(attacks: Floats, together_s: Floats) -> bool:
    """Whether everyone is on a side that keeps the peace within, or surely on one that hunts the next."""
    split, ring = _splits(attacks.tobytes(), together_s.tobytes(), len(attacks))
    if ring and ring.confidence > _SURE:
        return True
    # A match that is wrongly set aside can hide a pact, so this asks for more than even odds.
    if split.confidence < _chance(CALIBRATION):
        return False
    sides = np.eye(MOST_SIDES)[split.labels][:, np.unique(split.labels)]
    seen, time = sides.T @ (attacks + attacks.T) @ sides, sides.T @ together_s @ sides
    seen_across, time_across = seen.sum() - seen.trace(), time.sum() - time.trace()
    return bool((seen.diagonal() * time_across < _PEACE * seen_across * time.diagonal()).all())


@lru_cache(maxsize=4)
def _splits(packed_attacks: bytes, packed_together_s: bytes, size: int) -> tuple[Split, Split | None]:
    """Cached, since pacts, feeding and teams all ask at the end of a match."""
    attacks = np.frombuffer(packed_attacks).reshape(size, size)
    together_s = np.frombuffer(packed_together_s).reshape(size, size)
    fought = (attacks + attacks.T).sum(axis=1) > 0
    if fought.all():
        return _best_splits(attacks, together_s)
    among = np.ix_(fought, fought)
    mutual, ring = _best_splits(attacks[among], together_s[among])
    return _with_bystanders(mutual, fought), _with_bystanders(ring, fought) if ring else None


def _with_bystanders(split: Split, fought: Flags) -> Split:
    """Of those hurt only by the world, all that is known is that sides are even."""
    labels = np.zeros(len(fought), dtype=np.intp)
    labels[fought] = split.labels
    sizes = np.bincount(split.labels, minlength=2)
    for player in np.flatnonzero(~fought):
        labels[player] = sizes.argmin()
        sizes[labels[player]] += 1
    return Split(labels, split.confidence, split.hostility)


def _best_splits(attacks: Floats, together_s: Floats) -> tuple[Split, Split | None]:
    """The best split into sides that all fight each other, and the best ring if that is better still."""
    size, fights = len(attacks), attacks + attacks.T
    if size < 3:
        return Split(np.arange(size), 0.0, _mutual_hostility(2)), None
    together = np.maximum(together_s, fights > 0)
    together /= together.max()
    time = float(together.sum())
    expected = _free_for_all(fights, together, time)
    weight = 1 / (1 + expected / PAIR_SHAPE)
    seen, expected = fights * weight, expected * weight
    total = float(seen.sum())
    expected *= total / expected.sum()

    crowding = BALANCE / size * together
    affinity = seen * log(_SEARCH_FRIENDLY_FIRE) + 2 * expected - crowding
    labels, sides = propose_splits(affinity)
    same = (labels[:, :, None] == labels[:, None, :]).reshape(len(labels), -1).astype(float)
    seen_within, expected_within, mates = np.array([seen, expected, together]).reshape(3, -1).dot(same.T) / 2
    log_odds = _log_bayes_factor(seen_within, expected_within, total / 2) + _log_prior(
        mates, size, time, sides
    )

    best = int(log_odds.round(9).argmax())
    hostility = _mutual_hostility(int(sides[best]))
    if size < 4:  # three players who form sides are a pair and a loner, which is a matter for pacts
        return Split(labels[best], 0.0, hostility), None
    odds = log_odds[best] + _log_nearby(affinity, labels[best], int(sides[best]))
    split = Split(labels[best], _chance(odds + CALIBRATION), hostility)

    if size >= 6 and is_lopsided(attacks, shares := attack_shares(attacks)):
        rings = propose_rings(attacks * weight, expected * shares, crowding)
        mates = ((rings.labels[:, :, None] == rings.labels[:, None, :]) * together).sum(axis=(1, 2)) / 2
        ring_odds = rings.log_bayes_factor + _log_prior(mates, size, time, rings.sides) + log(RING_ODDS)
        best = int(ring_odds.round(9).argmax())
        if ring_odds[best] > odds:
            hostility = ring_hostility(int(rings.sides[best]))
            return split, Split(rings.labels[best], _chance(ring_odds[best] + CALIBRATION), hostility)
    return split, None


def _chance(log_odds: float) -> float:
    return 0.5 + 0.5 * tanh(log_odds / 2)


@cache
def _mutual_hostility(sides: int) -> Floats:
    return np.where(np.eye(sides), _SEARCH_FRIENDLY_FIRE, 1.0)


def _free_for_all(fights: Floats, together: Floats, time: float) -> Floats:
    """The fights to expect with no sides. One imagined fight each keeps a short record from ruling."""
    scale = float(fights.sum()) / time
    totals, activity = fights.sum(axis=1) + 1, np.ones(len(fights))
    for _ in range(6):
        activity = np.sqrt(activity * totals / (scale * together.dot(activity) + 1))
    expected: Floats = scale * together * (activity[:, None] * activity)
    return expected


def _log_bayes_factor(seen_within: Floats, expected_within: Floats, total: float) -> Floats:
    """How much better each split explains which pairs the `total` fights fell on than no sides do."""
    rate = FRIENDLY_FIRE[:, None]
    fit = seen_within * np.log(rate) - total * np.log1p((rate - 1) * expected_within / total)
    factor: Floats = np.logaddexp.reduce(fit, axis=0) - log(len(FRIENDLY_FIRE))
    return factor


def _log_prior(pairs_within: Floats, size: int, time: float, sides: Labels) -> Floats:
    """Log odds of each split against a free-for-all, normalised by a Gaussian approximation."""
    free_for_all = 1 - sum(SIDES_PRIOR.values())
    presence = time / (size * (size - 1))
    offsets = np.zeros(MOST_SIDES + 1)
    for k, chance in SIDES_PRIOR.items():
        even = presence * size * (size / k - 1) / 2
        splits = size * log(k) - log(factorial(k)) - (k - 1) / 2 * log(1 + BALANCE * presence / k)
        offsets[k] = log(chance / free_for_all) - splits + BALANCE / size * even
    return offsets[sides] - BALANCE / size * pairs_within


def _log_nearby(affinity: Floats, labels: Labels, sides: int) -> float:
    """The weight of the splits around the best, relative to it: unsure players add to the case for sides."""
    pull = (labels == np.arange(sides)[:, None]) @ affinity
    return float((np.logaddexp.reduce(pull, axis=0) - pull.max(axis=0)).sum())
