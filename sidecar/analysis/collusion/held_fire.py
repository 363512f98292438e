"""How strongly held fire speaks for a pact: a hidden Markov model of truces over each pair's chances.

A chance is a sighting in which the watcher fired, or was free to for long enough. Outside a truce they fire
as the lobby does at that range, allowing for how readily they fire at others and others fire at this target.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from sidecar.analysis.collusion.aggregates import HeldFire
from sidecar.analysis.collusion.params import HeldFireParams
from sidecar.analysis.collusion.timestamps import distinct_scenes
from sidecar.analysis.roster import Flags, Floats, Indexes, Roster
from sidecar.features.sight import Sighting

_RESCALE_EVERY = 8
_SIGMAS = np.arange(-3.0, 3.0)
_WEIGHTS = np.exp(-(_SIGMAS**2) / 2) / np.exp(-(_SIGMAS**2) / 2).sum()


@dataclass(frozen=True, slots=True)
class Chances:
    """Every chance of a match, in order of time. `pair` counts as `np.triu_indices` does."""

    pair: Indexes
    t: Floats
    held_s: Floats
    fired: Flags
    odds: Floats
    """The odds of firing, were the pair like any other."""


@dataclass(frozen=True, slots=True)
class HeldFireModel:
    chances: Chances
    log_factors: Floats

    def of_pairs(self, pairs: Iterable[int]) -> list[HeldFire]:
        chances, size = self.chances, len(self.log_factors)
        held = ~chances.fired
        own, withheld = (
            np.bincount(each, minlength=size).tolist() for each in (chances.pair, chances.pair[held])
        )
        expected = np.bincount(chances.pair, chances.odds / (1 + chances.odds), size).tolist()
        longest_first = chances.t[held][np.lexsort((-chances.held_s[held], chances.pair[held]))].tolist()
        starts, factors = [0, *accumulate(withheld)], self.log_factors.tolist()
        return [
            HeldFire(
                own[pair],
                own[pair] - withheld[pair],
                round(expected[pair], 1),
                round(factors[pair], 3),
                distinct_scenes(longest_first[starts[pair] : starts[pair + 1]]),
            )
            for pair in pairs
        ]


def weigh_held_fire(
    sightings: Iterable[Sighting], roster: Roster, opposed: Flags, params: HeldFireParams
) -> HeldFireModel | None:
    """None if the log says nothing of sight."""
    chances = _find_chances(sightings, roster, opposed, params)
    pairs = len(roster) * (len(roster) - 1) // 2
    return HeldFireModel(chances, _log_bayes_factors(chances, pairs, params)) if chances else None


def _find_chances(
    sightings: Iterable[Sighting], roster: Roster, opposed: Flags, params: HeldFireParams
) -> Chances | None:
    long_enough = [s for s in sightings if s.fired or s.held_s >= params.min_held_s]
    if not long_enough:
        return None
    size, count = len(roster), len(long_enough)
    watcher = roster.places(np.fromiter([s.watcher for s in long_enough], np.intp, count))
    target = roster.places(np.fromiter([s.target for s in long_enough], np.intp, count))
    counted = (watcher >= 0) & (target >= 0)
    counted[counted] = opposed[watcher[counted], target[counted]]
    if not counted.any():
        return None
    watcher, target = watcher[counted], target[counted]
    t = np.fromiter([s.t for s in long_enough], float, count)[counted]
    distance = np.fromiter([s.distance for s in long_enough], float, count)[counted]
    held_s = np.fromiter([s.held_s for s in long_enough], float, count)[counted]
    shots = np.frombuffer(bytes([s.fired for s in long_enough]), bool)[counted].astype(float)
    low, high = np.minimum(watcher, target), np.maximum(watcher, target)
    pair = low * (2 * size - low - 3) // 2 + high - 1
    kept = _apart_from_fights(pair, t, shots > 0, params.same_fight_s)
    watcher, target, pair = watcher[kept], target[kept], pair[kept]
    t, distance, held_s, shots = t[kept], distance[kept], held_s[kept], shots[kept]
    odds = np.ones(len(pair))
    band = np.digitize(distance, params.ranges)
    for group in (np.zeros_like(pair), band, watcher, target):
        odds *= _odds_ratio(group, pair, shots, odds / (1 + odds), params)
    return Chances(pair, t, held_s, shots > 0, odds)


def _apart_from_fights(pair: Indexes, t: Floats, fired: Flags, same_fight_s: float) -> Flags:
    """Which sightings open a fight, or are far from any of that pair's. They are in order of time."""
    when = t + pair * (np.ptp(t) + 2 * same_fight_s)  # On this scale no two pairs overlap.
    order = np.argsort(pair.astype(np.uint16), kind="stable")
    when, fired = when[order], fired[order]
    fights = when[fired]
    apart = fights.searchsorted(when + same_fight_s) == fights.searchsorted(when - same_fight_s)
    apart[fired] = np.diff(fights, prepend=-np.inf) >= same_fight_s
    kept = np.empty(len(order), dtype=bool)
    kept[order] = apart
    return kept


def _odds_ratio(
    group: Indexes, pair: Indexes, fired: Floats, expected: Floats, params: HeldFireParams
) -> Floats:
    """How much more than expected each chance's group fires, leaving out the chance's own pair."""
    cell = pair * (group.max() + 1) + group

    def of_others(values: Floats) -> Floats:
        others = np.bincount(group, values)[group] - np.bincount(cell, values)[cell]
        return np.asarray(others + params.prior_weight, dtype=float)

    return of_others(fired) / of_others(expected) * of_others(1 - expected) / of_others(1 - fired)


def _log_bayes_factors(chances: Chances, pairs: int, params: HeldFireParams) -> Floats:
    """For each pair, how much better a pact explains their chances, by the forward algorithm."""
    counts = np.bincount(chances.pair, minlength=pairs)
    order = np.argsort(chances.pair.astype(np.uint16), kind="stable")
    pair = chances.pair[order]
    steps = min(int(counts.max()), params.max_chances)
    step = np.arange(len(order)) - np.cumsum(counts)[pair] + steps
    order, step, pair = order[step >= 0], step[step >= 0], pair[step >= 0]

    # The axes are steps, sigmas, kinds of truce and pairs. Steps before a first chance change nothing.
    share, memory_s = np.array([params.honest_truce, *params.pact_truces]).T[:, :, None]
    odds, fired = chances.odds[order], chances.fired[order]
    outside_truce, in_truce = np.ones((steps, len(_SIGMAS), 1, pairs)), np.ones((steps, pairs))
    kept = np.ones((steps, len(share), pairs))
    outside_truce[step, :, 0, pair] = _likelihood(
        np.exp(params.pair_sigma * _SIGMAS)[:, None] * odds, fired
    ).T
    in_truce[step, pair] = _likelihood(odds * params.stray_odds, fired) * _by_length(chances, params)[order]
    kept[step, :, pair] = np.exp(-np.abs(np.diff(chances.t[order], prepend=0.0)) / memory_s).T

    fit = np.ones((len(_SIGMAS), len(share), pairs))
    truce = fit * share
    for nth, (outside, inside, keep) in enumerate(zip(outside_truce, in_truce, kept, strict=True)):
        truce = share + keep * (truce - share)
        likelihood = outside + truce * (inside - outside)
        truce *= inside / likelihood
        fit *= likelihood
        if (steps - 1 - nth) % _RESCALE_EVERY == 0:
            fit /= fit.max(axis=(0, 1))
    by_truce = np.tensordot(_WEIGHTS, fit, 1).T + 1e-300
    factors: Floats = np.log(by_truce[:, 1:].mean(axis=1)) - np.log(by_truce[:, 0])
    return factors


def _by_length(chances: Chances, params: HeldFireParams) -> Floats:
    """How much likelier each hold's length is in a truce. Lengths are exponential around other pairs'."""
    held, pair = (~chances.fired).astype(float), chances.pair
    length = held * np.minimum(chances.held_s - params.min_held_s, params.longest_hold_s)
    others_s = length.sum() - np.bincount(pair, length)[pair] + params.prior_weight * params.typical_hold_s
    others = held.sum() - np.bincount(pair, held)[pair] + params.prior_weight
    typical_holds = np.minimum(length * others / others_s, params.most_typical_holds)
    return np.where(
        chances.fired, 1.0, np.exp(typical_holds * (1 - 1 / params.truce_holds)) / params.truce_holds
    )


def _likelihood(odds: Floats, fired: Flags) -> Floats:
    return np.where(fired, odds, 1.0) / (1 + odds)
