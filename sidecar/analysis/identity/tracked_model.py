"""Learns from a server's own regulars how far each kind of technique tells them apart. Nothing is shipped.

A known player is a share for each alternative of each group, drawn towards the usual shares. A stay's
counts are scored by how much likelier those shares make them. What each kind of score is worth is fitted
by recognising each past match from the player's others, and by failing to when the player is left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.identity.profiles import Codes, Floats, Sketch, unpack
from sidecar.analysis.identity.tracked_counts import GROUP_SHIFT, KIND_SHIFT, KINDS

MAX_HABITS = 400
MIN_PEOPLE = 3
_PRIOR_COUNTS = (1.0, 10.0)
"""Some habits show in one look and others need many, so each kind is tried with a weak and a strong prior."""
_RIDGE = 2.0
_OFFSET_RIDGE = 0.05
_HALF_WORTH_MATCHES = 0.5


@dataclass(frozen=True, slots=True)
class TechniqueModel:
    codes: Codes
    group: NDArray[np.intp]
    usual: Floats
    a_match: float
    """The counts of a usual match."""
    worth: Floats
    """For each prior and kind. Zero where it does not help here."""
    offset: float
    """What a usual match must score to be even odds."""

    @classmethod
    def fit(cls, people: Sequence[Sequence[Sketch]]) -> "TechniqueModel | None":
        """From the sketches of each person's matches. None until a few people have played twice."""
        if sum(len(person) > 1 for person in people) < MIN_PEOPLE:
            return None
        sketches = [sketch for person in people for sketch in person]
        codes, seen = np.unique(unpack(sketches)[1], return_counts=True)
        codes = codes[np.sort(np.argsort(-seen, kind="stable")[:MAX_HABITS])]
        _, group = np.unique(codes >> GROUP_SHIFT, return_inverse=True)
        counts = _counts(sketches, codes)
        usual = counts.sum(axis=0) + 0.5
        usual /= np.bincount(group, usual)[group]
        blank = cls(codes, group, usual, counts.sum(axis=1).mean(), np.zeros(0), 0.0)
        owner = np.repeat(np.arange(len(people)), [len(person) for person in people])
        weights = _fit_weights(*blank._trials(counts, owner))
        return replace(blank, worth=weights[:-1].reshape(len(_PRIOR_COUNTS), -1), offset=float(weights[-1]))

    def counts(self, sketches: Sequence[Sketch | None]) -> Floats:
        return _counts(sketches, self.codes)

    def scores(self, known: Floats) -> Floats:
        """For each known player, the log odds that one count of each habit adds to their being the player."""
        worth = self.worth[:, self.codes >> KIND_SHIFT]
        gains = sum(
            each * self._gains(known, prior) for each, prior in zip(worth, _PRIOR_COUNTS, strict=True)
        )
        scores: Floats = gains - self.offset * self._trust(known)[:, None] / self.a_match
        return scores

    def tempered(self, counts: Floats) -> Floats:
        """Later counts repeat earlier ones. A usual match is left as it is."""
        matches = counts.sum(axis=1, keepdims=True) / self.a_match
        tempered: Floats = counts * (1 + _HALF_WORTH_MATCHES) / (matches + _HALF_WORTH_MATCHES)
        return tempered

    def _gains(self, known: Floats, prior: float) -> Floats:
        starts = np.flatnonzero(np.diff(self.group, prepend=-1))
        totals = np.add.reduceat(known, starts, axis=1)[:, self.group]
        gains: Floats = np.log((known / self.usual + prior) / (totals + prior))
        return gains

    def _trust(self, known: Floats) -> Floats:
        seen = known.sum(axis=1)
        trust: Floats = seen / (seen + self.a_match)
        return trust

    def _trials(self, counts: Floats, owner: NDArray[np.intp]) -> tuple[Floats, NDArray[np.intp]]:
        """The scores of each match against each person, by prior and kind, and whose match it is."""
        known = np.eye(owner.max() + 1)[:, owner] @ counts
        asked = np.bincount(owner)[owner] > 1
        owner, others = owner[asked], (known[owner] - counts)[asked]
        counts = self.tempered(counts[asked])
        rows, kind = np.arange(len(owner)), self.codes >> KIND_SHIFT
        layers = []
        for prior in _PRIOR_COUNTS:
            gains, own = self._gains(known, prior), counts * self._gains(others, prior)
            for habits in (kind == each for each in range(len(KINDS))):
                layers.append(counts[:, habits] @ gains[:, habits].T)
                layers[-1][rows, owner] = own[:, habits].sum(axis=1)
        trust = np.tile(self._trust(known), (len(owner), 1))
        trust[rows, owner] = self._trust(others)
        layers.append(-trust * counts.sum(axis=1, keepdims=True) / self.a_match)
        return np.stack(layers, axis=2), owner


def _fit_weights(scores: Floats, owner: NDArray[np.intp]) -> Floats:
    """Each match counts twice: as its player's, and as a stranger's with its player left out."""
    # Slow to import, and only a log with positions needs them.
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    matches, people, kinds = scores.shape
    rows = np.arange(matches)
    ridge = np.append(np.full(kinds - 1, _RIDGE), _OFFSET_RIDGE)

    def loss(weights: Floats) -> tuple[float, Floats]:
        returning = np.column_stack([scores @ weights - np.log(people), np.zeros(matches)])
        stranger = returning.copy()
        stranger[rows, owner] = -np.inf
        total, slope = ridge @ weights**2, 2 * ridge * weights
        for log_odds, truth in ((returning, owner), (stranger, people)):
            log_p = log_softmax(log_odds, axis=1)
            errors = np.exp(log_p)
            errors[rows, truth] -= 1
            total -= log_p[rows, truth].sum()
            slope += np.tensordot(errors[:, :-1], scores)
        return total, slope

    weights: Floats = minimize(loss, np.zeros(kinds), jac=True, bounds=[(0, None)] * kinds).x
    return weights


def _counts(sketches: Sequence[Sketch | None], codes: Codes) -> Floats:
    table = np.zeros((len(sketches), len(codes)))
    places = np.array([at for at, sketch in enumerate(sketches) if sketch], dtype=np.intp)
    present = [sketch for sketch in sketches if sketch]
    if present:
        rows, found, values = unpack(present)
        columns = np.minimum(np.searchsorted(codes, found), len(codes) - 1)
        kept = codes[columns] == found
        weights = np.array([sketch.weight for sketch in present])
        table[places[rows[kept]], columns[kept]] = (values * weights[rows])[kept]
    return table
