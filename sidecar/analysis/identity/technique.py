"""Learns from a server's own regulars how far each kind of technique tells them apart. Nothing is shipped.

A known player is a share for each alternative of each group, drawn towards the usual shares. A stay's
counts are scored by how much likelier those shares make them. What each kind of score is worth is fitted
by recognising each past match from the player's others, and by failing to when the player is left out.

The `technique` view of a stay: what they do in a fight, as counts rather than shares.

A fight shows only some weapons and choices. Counts keep "never had the chance" apart from "never does it".
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.identity.cohort import Cohort
from sidecar.analysis.identity.profiles import Codes, FeatureVector, Floats, Profile, unpack
from sidecar.analysis.protocol import MatchSnapshot
from sidecar.features.movement import Movement
from sidecar.features.stance import Stance
from sidecar.features.trigger import Trigger

TECHNIQUE = "technique"
KINDS = ("fire_hold", "fire_pause", "choice", "shake", "stance", "footwork")
"""Stored codes hold a place in this list, so only append to it."""
KIND_SHIFT, GROUP_SHIFT = 28, 12

_MOST_A_MATCH = 60.0
"""One match's counts share its map and opponents, so a group's are worth at most this many."""
_HALF_WEIGHT_COUNT = 60.0


@lru_cache(maxsize=4096)
def technique_code(habit: str) -> int:
    """Of `kind/setting:thing`. Profiles keep no names, so the code says which habits are alternatives."""
    group, _, thing = habit.partition(":")
    kind = KINDS.index(group.partition("/")[0])
    of_group, of_thing = (crc32(part.encode("utf-8", "replace")) for part in (group, thing))
    return kind << KIND_SHIFT | (of_group & 0xFFFF) << GROUP_SHIFT | of_thing & 0xFFF


def technique_counts(lobby: MatchSnapshot, stay_index: int) -> Mapping[str, float]:
    """Empty unless the log has positions."""
    if not lobby.clocked or not lobby.features(Movement).seconds(stay_index):
        return {}
    return {**lobby.features(Trigger).counts(stay_index), **lobby.features(Stance).counts(stay_index)}


def technique_of(counts: Mapping[str, float]) -> dict[str, FeatureVector]:
    """The view by its name, if there is one. Its values times its weight are counts, in a profile too."""
    if not counts:
        return {}
    by_code: Counter[int] = Counter()
    for habit, count in counts.items():
        by_code[technique_code(habit)] += round(count)
    codes, values = np.array(list(by_code), dtype=np.uint32), np.array(list(by_code.values()), dtype=float)
    _, group = np.unique(codes >> GROUP_SHIFT, return_inverse=True)
    values *= _MOST_A_MATCH / (np.bincount(group, values)[group] + _MOST_A_MATCH)
    weight = values.sum() / (values.sum() + _HALF_WEIGHT_COUNT)
    return {TECHNIQUE: FeatureVector.of(weight, codes, values / weight)}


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
    def fit(cls, people: Sequence[Sequence[FeatureVector]]) -> "TechniqueModel | None":
        """From the sketches of each person's matches. None until a few people have played twice."""
        if sum(len(person) > 1 for person in people) < MIN_PEOPLE:
            return None
        vectors = [vector for person in people for vector in person]
        codes, seen = np.unique(unpack(vectors)[1], return_counts=True)
        codes = codes[np.sort(np.argsort(-seen, kind="stable")[:MAX_HABITS])]
        _, group = np.unique(codes >> GROUP_SHIFT, return_inverse=True)
        counts = _counts(vectors, codes)
        usual = counts.sum(axis=0) + 0.5
        usual /= np.bincount(group, usual)[group]
        blank = cls(codes, group, usual, counts.sum(axis=1).mean(), np.zeros(0), 0.0)
        owner = np.repeat(np.arange(len(people)), [len(person) for person in people])
        weights = _fit_weights(*blank._trials(counts, owner))
        return replace(blank, worth=weights[:-1].reshape(len(_PRIOR_COUNTS), -1), offset=float(weights[-1]))

    def counts(self, vectors: Sequence[FeatureVector | None]) -> Floats:
        return _counts(vectors, self.codes)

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


def _counts(vectors: Sequence[FeatureVector | None], codes: Codes) -> Floats:
    table = np.zeros((len(vectors), len(codes)))
    places = np.array([at for at, vector in enumerate(vectors) if vector], dtype=np.intp)
    present = [vector for vector in vectors if vector]
    if present:
        rows, found, values = unpack(present)
        columns = np.minimum(np.searchsorted(codes, found), len(codes) - 1)
        kept = codes[columns] == found
        weights = np.array([vector.weight for vector in present])
        table[places[rows[kept]], columns[kept]] = (values * weights[rows])[kept]
    return table


_COHORT_SAMPLES = 16
_OVERLAP = 0.5
"""The other views also see firing and crouching, so beside this one they lose this share of their say."""


class TechniqueView:
    def __init__(self) -> None:
        self._cohort: list[list[FeatureVector]] = []
        self._chooser = Cohort(TECHNIQUE, _COHORT_SAMPLES)
        self._placed: dict[str, Floats] = {}
        self._scores = np.zeros((0, 0))
        self.model: TechniqueModel | None = None

    def update(self, known: dict[str, Profile], changed: set[str], before_serial: int) -> None:
        cohort = self._chooser.choose(known, changed, before_serial)
        if cohort != self._cohort:
            self._cohort, self._placed, self.model = cohort, {}, TechniqueModel.fit(cohort)
        if self.model is None:
            self._scores = np.zeros((0, 0))
            return
        stale = [player for player in known if player in changed or player not in self._placed]
        fresh = self.model.scores(self.model.counts([known[player].views.get(TECHNIQUE) for player in stale]))
        self._placed.update(zip(stale, fresh, strict=True))
        self._scores = np.array([self._placed[player] for player in known])
        self._placed = dict(zip(known, self._scores, strict=True))

    def say_of_others(self, accounts: Sequence[tuple[FeatureVector | None, FeatureVector | None]]) -> Floats:
        """A column: what to multiply each account's log ratios in the other views by."""
        useful = self.model is not None and self.model.worth.any()
        return np.array([[1 - _OVERLAP if useful and any(account) else 1.0] for account in accounts])

    def log_ratio(
        self, accounts: Sequence[tuple[FeatureVector | None, FeatureVector | None]]
    ) -> Floats | float:
        """For each account's past and latest sketch, and each known player: one person, against two."""
        if self.model is None:
            return 0.0
        past, latest = (self.model.counts([account[part] for account in accounts]) for part in (0, 1))
        return self.model.tempered(past + latest) @ self._scores.T
