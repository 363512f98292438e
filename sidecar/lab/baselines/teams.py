"""The method of VanderKnyff et al., section 4.2: principal components of who damaged whom."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.stats import chisquare

from sidecar.analysis.roster import Floats
from sidecar.events import Fight, Hurt
from sidecar.lab.recorded import RecordedMatch

EXPLAINED = 0.9
STRONG = 0.65

_TINY = 1e-9
_MAX_SWEEPS = 200


@dataclass(frozen=True, slots=True)
class Variant:
    """The defaults are the paper's: its tool, SAS, factors the correlation matrix."""

    centred: bool = True
    self_damage: bool = True
    forced: bool = False
    """Keep as many factors as there are teams, whatever they explain."""

    def __str__(self) -> str:
        parts = ["centred" if self.centred else "uncentred"]
        return ", ".join(parts + ["no self-damage"] * (not self.self_damage) + ["forced"] * self.forced)


VARIANTS = tuple(Variant(*choice) for choice in product((True, False), (True, False), (False, True)))


class ChiSquared(NamedTuple):
    statistic: float
    df: int
    p: float


def damage_matrix(match: RecordedMatch) -> Floats:
    """Attackers in rows. The diagonal has falls and hazards too. If the log has no damage, a blow is 1."""
    blows = [event for event in match.play if isinstance(event, Fight)]
    measured = any(blow.damage for blow in blows)
    matrix = np.zeros((len(match.people), len(match.people)))
    for blow in blows:
        armor = blow.armor if isinstance(blow, Hurt) else None
        attacker = blow.victim if blow.attacker is None else blow.attacker
        matrix[attacker, blow.victim] += (blow.damage or 0.0) + (armor or 0.0) if measured else 1.0
    return matrix


def principal_loadings(rows: Floats, *, centred: bool = True, factors: int | None = None) -> Floats:
    """Each row's correlation (uncentred: its cosine) with each component. A flat row loads on none."""
    if centred:
        rows = rows - rows.mean(axis=1, keepdims=True)
    vectors, sizes, _ = np.linalg.svd(rows / _lengths(rows), full_matrices=False)
    if factors is None:
        explained = np.cumsum(sizes**2)
        factors = int(np.searchsorted(explained, EXPLAINED * explained[-1] - _TINY)) + 1
    loadings: Floats = (vectors * sizes)[:, :factors]
    return loadings


def varimax(loadings: Floats) -> Floats:
    """Kaiser's rotation, plane by plane and with his normalisation. The strongest factor comes first."""
    lengths = _lengths(loadings)
    turned = loadings / lengths
    for _ in range(_MAX_SWEEPS):
        largest = 0.0
        for a, b in combinations(range(turned.shape[1]), 2):
            plane = turned[:, a] + 1j * turned[:, b]
            squares = plane**2
            pull = (squares**2).sum() - squares.sum() ** 2 / len(plane)
            angle = float(np.angle(pull)) / 4 if abs(pull) > _TINY else 0.0
            plane *= np.exp(-1j * angle)
            turned[:, a], turned[:, b], largest = plane.real, plane.imag, max(largest, abs(angle))
        if largest < 1e-5:
            break
    turned *= lengths
    return turned[:, np.argsort(-(turned**2).sum(axis=0), kind="stable")]


def factor_groups(damage: Floats, variant: Variant, teams: int | None = None) -> list[set[int]]:
    """For each factor, strongest first, the slots that are strongly correlated with it, of either sign."""
    if not variant.self_damage:
        damage = damage - np.diag(np.diag(damage))
    slots = np.flatnonzero(damage.sum(axis=0) + damage.sum(axis=1))
    if not len(slots):
        return []
    factors = teams if variant.forced else None
    loadings = principal_loadings(damage[np.ix_(slots, slots)], centred=variant.centred, factors=factors)
    return [set(slots[np.abs(factor) > STRONG].tolist()) for factor in varimax(loadings).T]


def rightly_placed(groups: Sequence[Collection[int]], truth: Mapping[int, str]) -> int:
    """The paper's rule: in just one of the first k groups, where most of the others are team-mates."""
    first = [[slot for slot in group if slot in truth] for group in groups[: len(set(truth.values()))]]
    memberships = Counter(slot for group in first for slot in group)
    right = 0
    for group in first:
        sizes = Counter(truth[slot] for slot in group)
        right += sum(memberships[s] == 1 and 2 * (sizes[truth[s]] - 1) > len(group) - 1 for s in group)
    return right


def chi_squared(games: Sequence[tuple[int, int]]) -> ChiSquared:
    """From the players placed rightly and wrongly in each game, against an even chance.

    The paper gives no formula. Its degrees of freedom are twice the games less one, and its statistic for
    four teams is too small for a chance of one in four.
    """
    seen = np.array(games, dtype=float)
    test = chisquare(seen.ravel(), np.repeat(seen.mean(axis=1), 2))
    return ChiSquared(float(test.statistic), seen.size - 1, float(test.pvalue))


def _lengths(rows: Floats) -> Floats:
    lengths: Floats = np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), _TINY)
    return lengths
