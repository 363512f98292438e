"""The baseline: section 4.1 of VanderKnyff and others, which names the player of one life.

Its classifier is one-against-all LogitBoost over decision stumps (Friedman, Hastie and Tibshirani, 2000).
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit, log_expit, softmax
from sklearn.feature_extraction import DictVectorizer

from sidecar.lab.baselines.life_features import Life
from sidecar.lab.recorded import Person

Floats: TypeAlias = NDArray[np.float64]

ROUNDS = 20
MAX_STEP = 4.0
"""A Newton step is unbounded where the model is sure and wrong.

Clipping the working response instead would drive the odds of every small class towards zero.
"""
_MIN_WEIGHT = 1e-10


@dataclass(frozen=True, slots=True)
class _Stumps:
    """One for each class."""

    feature: NDArray[np.intp]
    threshold: Floats
    below: Floats
    above: Floats

    def __call__(self, samples: Floats) -> Floats:
        return np.where(samples[:, self.feature] <= self.threshold, self.below, self.above)


@dataclass(frozen=True, slots=True)
class _Axis:
    """A feature, the thresholds between its values, and which samples have each value."""

    feature: int
    thresholds: Floats
    having: csr_array


@dataclass(frozen=True, slots=True)
class LogitBoost:
    rounds: tuple[_Stumps, ...]

    @classmethod
    def fit(cls, samples: Floats, labels: NDArray[np.intp], rounds: int = ROUNDS) -> Self:
        """`labels` count from 0. Every class is boosted against the rest, all in the same arrays."""
        is_class = labels[:, None] == np.arange(labels.max() + 1)
        axes, log_odds, fitted = list(_axes(samples)), np.zeros(is_class.shape), []
        for _ in range(rounds):
            p = expit(log_odds)
            weights = np.maximum(p * (1 - p), _MIN_WEIGHT)
            response = (is_class - p) / weights
            fitted.append(_least_squares(axes, response, weights))
            log_odds += fitted[-1](samples)
        return cls(tuple(fitted))

    def log_odds(self, samples: Floats) -> Floats:
        """Of each class against the rest. This is the usual 2F, where a round adds half a stump to F."""
        total: Floats = np.sum([stumps(samples) for stumps in self.rounds], axis=0)
        return total

    def probabilities(self, samples: Floats) -> Floats:
        """Each class's chance against the rest, scaled so that a sample's add up to 1."""
        scaled: Floats = softmax(log_expit(self.log_odds(samples)), axis=1)
        return scaled


def _axes(samples: Floats) -> Iterator[_Axis]:
    count = len(samples)
    for feature, column in enumerate(samples.T):
        values, ranks = np.unique(column, return_inverse=True)
        if len(values) > 1:
            having = csr_array((np.ones(count), (ranks, np.arange(count))))
            yield _Axis(feature, (values[:-1] + values[1:]) / 2, having)


def _least_squares(axes: list[_Axis], response: Floats, weights: Floats) -> _Stumps:
    """The best of all splits for each class, or a constant if nothing varies."""
    weighted, classes = weights * response, np.arange(response.shape[1])
    mean = weighted.sum(axis=0) / weights.sum(axis=0)
    best = _Stumps(np.zeros_like(classes), np.full(len(classes), np.inf), mean, mean.copy())
    best_gain = np.full(len(classes), -np.inf)
    for axis in axes:
        sum_below, sum_above = _either_side(axis.having @ weighted)
        weight_below, weight_above = _either_side(axis.having @ weights)
        below, above = sum_below / weight_below, sum_above / weight_above
        gains = below * sum_below + above * sum_above
        split = gains.argmax(axis=0)
        better = gains[split, classes] > best_gain
        at = split[better], classes[better]
        best_gain[better], best.below[better], best.above[better] = gains[at], below[at], above[at]
        best.feature[better], best.threshold[better] = axis.feature, axis.thresholds[split[better]]
    for leaves in (best.below, best.above):
        leaves.clip(-MAX_STEP, MAX_STEP, out=leaves)
    return best


def _either_side(by_value: Floats) -> tuple[Floats, Floats]:
    """Summed from each end, because a difference of sums would lose the smallest weights."""
    return by_value.cumsum(axis=0)[:-1], by_value[::-1].cumsum(axis=0)[-2::-1]


BOTS = "AI"
_LEAST_CHANCE = 1e-12


def label(person: Person, *, bots_apart: bool = False) -> str | None:
    """Their class. None under a default name, which is nobody in particular."""
    if person.bot and not bots_apart:
        return BOTS
    return person.id if person.lasting else None


class PaperClassifier:
    def __init__(self, labelled: Iterable[tuple[str, Life]]) -> None:
        labels, lives = zip(*labelled, strict=True)
        self.classes: list[str] = sorted(set(labels))
        number = {name: at for at, name in enumerate(self.classes)}
        self._columns = DictVectorizer(sparse=False)
        samples = self._columns.fit_transform([life.features for life in lives])
        self._model = LogitBoost.fit(samples, np.array([number[name] for name in labels]))

    def name_each(self, lives: Sequence[Life]) -> list[str]:
        """As published: one guess for each life."""
        return [self.classes[at] for at in self._chances(lives).argmax(axis=1)] if lives else []

    def pooled(self, lives: Sequence[Life]) -> dict[str, float]:
        """Beyond the paper: each player's mean chance over one person's lives, best first."""
        players = [at for at, name in enumerate(self.classes) if name != BOTS]
        if not lives or not players:
            return {}
        chances = self._chances(lives)[:, players].mean(axis=0) + _LEAST_CHANCE
        chances /= chances.sum()
        return {self.classes[players[at]]: float(chances[at]) for at in np.argsort(-chances, kind="stable")}

    def _chances(self, lives: Sequence[Life]) -> Floats:
        return self._model.probabilities(self._columns.transform([life.features for life in lives]))
