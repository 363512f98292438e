"""How strongly held fire speaks for a pact: a hidden Markov model of truces over each pair's chances.

A chance is a sighting in which the watcher fired, or was free to for long enough. Outside a truce they fire
as the lobby does at that range, allowing for how readily they fire at others and others fire at this target.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.collusion.aggregates import HeldFire
from sidecar.analysis.collusion.explain import distinct_scenes
from sidecar.analysis.roster import Flags, Floats, Indexes, Roster
from sidecar.features.sight import Sighting

MIN_HELD_S = 0.15
"""A shorter glimpse leaves no time to react."""
SAME_FIGHT_S = 4.0
"""Once either has fired, their other sightings this near in time are the same chance."""
RANGES = np.array([300.0, 600.0, 1000.0, 1600.0])
STRAY_ODDS = 0.05
"""What a truce leaves of the odds of firing: shots at others can pass for shots at a partner."""
TRUCE_HOLDS = 1.6
"""How many times longer fire is held in a truce. An honest hold is mostly a glimpse that ends too soon."""
PAIR_SIGMA = 0.4
"""How far honest pairs differ, in the log odds of firing."""
HONEST_TRUCES = [(0.015, 10.0)]
PACT_TRUCES = [(0.98, 20.0), (0.5, 6.0), (0.5, 30.0)]
"""The share of the time in a truce, and for how many seconds its state is remembered."""
MAX_CHANCES = 200
"""The latest of each pair."""

_RESCALE_EVERY = 8
_SHRINK = 12.0
_TYPICAL_HOLD_S = 0.5
_LONGEST_HOLD_S = 3.0
_MOST_TYPICAL_HOLDS = 4.0
_SIGMAS = np.arange(-3.0, 3.0)
_WEIGHTS = np.exp(-(_SIGMAS**2) / 2) / np.exp(-(_SIGMAS**2) / 2).sum()


@dataclass(frozen=True, slots=True)
class Chances:
    """Every chance of a lobby, in step and in order of time. `pair` counts as `np.triu_indices` does."""

    pair: Indexes
    t: Floats
    held_s: Floats
    fired: NDArray[np.bool_]
    odds: Floats
    """Of firing, were the pair like any other."""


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


def weigh_restraint(sightings: Iterable[Sighting], roster: Roster, opposed: Flags) -> HeldFireModel | None:
    """None if the log says nothing of sight."""
    chances = _find_chances(sightings, roster, opposed)
    pairs = len(roster) * (len(roster) - 1) // 2
    return HeldFireModel(chances, _log_bayes_factors(chances, pairs)) if chances else None


def _find_chances(sightings: Iterable[Sighting], roster: Roster, opposed: Flags) -> Chances | None:
    long_enough = [s for s in sightings if s.fired or s.held_s >= MIN_HELD_S]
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
    kept = _apart_from_fights(pair, t, shots > 0)
    watcher, target, pair = watcher[kept], target[kept], pair[kept]
    t, distance, held_s, shots = t[kept], distance[kept], held_s[kept], shots[kept]
    odds = np.ones(len(pair))
    band = np.digitize(distance, RANGES)
    for group in (np.zeros_like(pair), band, watcher, target):
        odds *= _odds_ratio(group, pair, shots, odds / (1 + odds))
    return Chances(pair, t, held_s, shots > 0, odds)


def _apart_from_fights(pair: Indexes, t: Floats, fired: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which sightings open a fight, or are far from any of that pair's. They are in order of time."""
    when = t + pair * (np.ptp(t) + 2 * SAME_FIGHT_S)  # one line of time, on which no two pairs overlap
    order = np.argsort(pair.astype(np.uint16), kind="stable")
    when, fired = when[order], fired[order]
    fights = when[fired]
    apart = fights.searchsorted(when + SAME_FIGHT_S) == fights.searchsorted(when - SAME_FIGHT_S)
    apart[fired] = np.diff(fights, prepend=-np.inf) >= SAME_FIGHT_S
    kept = np.empty(len(order), dtype=bool)
    kept[order] = apart
    return kept


def _odds_ratio(group: Indexes, pair: Indexes, fired: Floats, expected: Floats) -> Floats:
    """How much more than expected each chance's group fires, leaving out the chance's own pair."""
    cell = pair * (group.max() + 1) + group

    def of_others(values: Floats) -> Floats:
        others = np.bincount(group, values)[group] - np.bincount(cell, values)[cell]
        return np.asarray(others + _SHRINK, dtype=float)

    return of_others(fired) / of_others(expected) * of_others(1 - expected) / of_others(1 - fired)


def _log_bayes_factors(chances: Chances, pairs: int) -> Floats:
    """For each pair, how much better a pact explains their chances than honest play does."""
    counts = np.bincount(chances.pair, minlength=pairs)
    order = np.argsort(chances.pair.astype(np.uint16), kind="stable")
    pair = chances.pair[order]
    steps = min(int(counts.max()), MAX_CHANCES)
    step = np.arange(len(order)) - np.cumsum(counts)[pair] + steps
    order, step, pair = order[step >= 0], step[step >= 0], pair[step >= 0]

    # The axes are steps, sigmas, kinds of truce and pairs. Steps before a first chance change nothing.
    share, memory_s = np.array(HONEST_TRUCES + PACT_TRUCES).T[:, :, None]
    odds, fired = chances.odds[order], chances.fired[order]
    at_war, in_truce = np.ones((steps, len(_SIGMAS), 1, pairs)), np.ones((steps, pairs))
    kept = np.ones((steps, len(share), pairs))
    at_war[step, :, 0, pair] = _likelihood(np.exp(PAIR_SIGMA * _SIGMAS)[:, None] * odds, fired).T
    in_truce[step, pair] = _likelihood(odds * STRAY_ODDS, fired) * _by_length(chances)[order]
    kept[step, :, pair] = np.exp(-np.abs(np.diff(chances.t[order], prepend=0.0)) / memory_s).T

    fit = np.ones((len(_SIGMAS), len(share), pairs))
    truce = fit * share
    for nth, (war, peace, keep) in enumerate(zip(at_war, in_truce, kept, strict=True)):
        truce = share + keep * (truce - share)
        likelihood = war + truce * (peace - war)
        truce *= peace / likelihood
        fit *= likelihood
        if (steps - 1 - nth) % _RESCALE_EVERY == 0:
            fit /= fit.max(axis=(0, 1))
    by_truce = np.tensordot(_WEIGHTS, fit, 1).T + 1e-300
    honest, pact = np.split(by_truce, [len(HONEST_TRUCES)], axis=1)
    factors: Floats = np.log(pact.mean(axis=1)) - np.log(honest.mean(axis=1))
    return factors


def _by_length(chances: Chances) -> Floats:
    """How much likelier each hold's length is in a truce. Lengths are exponential around other pairs'."""
    held, pair = (~chances.fired).astype(float), chances.pair
    length = held * np.minimum(chances.held_s - MIN_HELD_S, _LONGEST_HOLD_S)
    others_s = length.sum() - np.bincount(pair, length)[pair] + _SHRINK * _TYPICAL_HOLD_S
    others = held.sum() - np.bincount(pair, held)[pair] + _SHRINK
    typical_holds = np.minimum(length * others / others_s, _MOST_TYPICAL_HOLDS)
    return np.where(chances.fired, 1.0, np.exp(typical_holds * (1 - 1 / TRUCE_HOLDS)) / TRUCE_HOLDS)


def _likelihood(odds: Floats, fired: NDArray[np.bool_]) -> Floats:
    return np.where(fired, odds, 1.0) / (1 + odds)
