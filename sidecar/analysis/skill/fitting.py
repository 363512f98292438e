"""Fits the rapid model."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.skill.calibration import calibrate
from sidecar.analysis.skill.model import Curve, Part, score, unshrunk
from sidecar.analysis.skill.readings import FEATURES, Array, Source

FOLDS = 6
_PLAY_RIDGE = 0.03
_PLAY_RANGE = 2.0
_KNOT_SHARES = np.linspace(0, 1, 33)
_CLEARLY_BETTER = 0.9
"""The broad fit must leave at most this share of the cautious one's error, or luck would pick it."""


@dataclass(frozen=True, slots=True)
class _Caution:
    """`screening` is how much harder a feature is penalised for saying little alone."""

    ridge: float
    screening: int
    curves: int | None


_CAUTIOUS = _Caution(ridge=1.0, screening=4, curves=16)
_BROAD = _Caution(ridge=0.1, screening=0, curves=None)
"""With many people, weak features earn their place: they tell a style apart from skill."""


@dataclass(frozen=True, slots=True)
class Examples:
    """A row for each look at a player. `skill` is in standard deviations, and `person` numbers them."""

    source: Source
    features: Array
    amount: Array
    skill: Array
    weight: Array
    person: NDArray[np.int_]

    def where(self, chosen: NDArray[np.bool_]) -> "Examples":
        columns: list[Any] = [self.features, self.amount, self.skill, self.weight, self.person]
        return Examples(self.source, *(column[chosen] for column in columns))


def fit(examples: Examples, names: Collection[str] | None = None) -> Part:
    """`names` limits the features. How far to trust the model is learned from people that it has not seen."""
    names = FEATURES[examples.source] if names is None else names
    cautions = [_CAUTIOUS, _BROAD] if examples.source == "input" else [_CAUTIOUS]
    scores = _unseen_scores(examples, names, cautions)
    broad = len(scores) > 1 and _unexplained(examples, scores[1]) < _CLEARLY_BETTER * _unexplained(
        examples, scores[0]
    )
    (curves,) = _curves(examples, names, [cautions[broad]])
    measured = unshrunk(examples.source, scores[int(broad)], examples.amount)
    return Part(curves, calibrate(measured, examples.amount, examples.skill, examples.weight))


def _unseen_scores(examples: Examples, names: Collection[str], cautions: Sequence[_Caution]) -> Array:
    """A row for each caution."""
    scores, folds = np.zeros((len(cautions), len(examples.skill))), deal(examples)
    for fold in np.unique(folds):
        unseen = folds == fold
        features = examples.features[unseen]
        for row, curves in enumerate(_curves(examples.where(~unseen), names, cautions)):
            scores[row, unseen] = score(curves, examples.source, features)
    return scores


def _unexplained(examples: Examples, scores: Array) -> float:
    """The share of the variance in skill that the scores leave."""
    (of_scores, shared), (_, of_skill) = np.cov(scores, examples.skill, aweights=examples.weight, ddof=0)
    return float(1 - max(shared, 0.0) ** 2 / max(of_scores * of_skill, 1e-12))


def deal(examples: Examples) -> NDArray[np.int_]:
    """A fold for each row. People are dealt out in order of skill, so each fold has weak and strong."""
    _, first, person = np.unique(examples.person, return_index=True, return_inverse=True)
    places: NDArray[np.int_] = np.argsort(np.argsort(examples.skill[first], kind="stable"))
    return places[person] % FOLDS


def _curves(
    examples: Examples, names: Collection[str], cautions: Sequence[_Caution]
) -> list[tuple[Curve, ...]]:
    """A model for each caution."""
    all_names, features = FEATURES[examples.source], examples.features
    varies = (np.fmin.reduce(features, initial=np.inf) < np.fmax.reduce(features, initial=-np.inf)).tolist()
    used = [at for at, name in enumerate(all_names) if varies[at] and name in names]
    if not used:
        return [()] * len(cautions)
    names, columns = [all_names[at] for at in used], features.T[used]
    weight = examples.weight / examples.weight.sum()
    if examples.source == "play":
        return [_play_curves(names, columns, examples.skill, weight)] * len(cautions)
    return _input_curves(names, columns, examples.skill, weight, cautions)


def _play_curves(names: Sequence[str], columns: Array, skill: Array, weight: Array) -> tuple[Curve, ...]:
    """Straight lines through zero, since these features are already relative to the lobby."""
    design = np.where(np.isnan(columns), 0.0, columns).clip(-_PLAY_RANGE, _PLAY_RANGE).T
    weighted = design.T * weight
    ends = (_PLAY_RANGE * _ridge(weighted @ design, weighted @ skill, _PLAY_RIDGE)).round(5).tolist()
    return tuple(
        Curve(name, (-_PLAY_RANGE, _PLAY_RANGE), (-end, end)) for name, end in zip(names, ends, strict=True)
    )


def _input_curves(
    names: Sequence[str], columns: Array, skill: Array, weight: Array, cautions: Sequence[_Caution]
) -> list[tuple[Curve, ...]]:
    """Ranks, because habits are skewed."""
    shapes, ranked = _ranks(columns, weight)
    ranked *= np.sqrt(weight)
    # Every caution's regression is a part of these sums, rescaled.
    products, with_skill = ranked @ ranked.T, ranked @ (np.sqrt(weight) * (skill - weight @ skill))
    alone, models = np.abs(with_skill), []
    for caution in cautions:
        merit = alone**caution.screening
        kept = np.argsort(-merit, kind="stable")[: caution.curves]
        scale = merit[kept] / max(np.sqrt(np.mean(merit**2)), 1e-12)
        scaled = products[np.ix_(kept, kept)] * scale * scale[:, None]
        slopes = scale * _ridge(scaled, with_skill[kept] * scale, caution.ridge)
        models.append(
            tuple(
                _curve(names[n], shapes[n][0], slope * shapes[n][1])
                for n, slope in zip(kept, slopes, strict=True)
            )
        )
    return models


def _ranks(columns: Array, weight: Array) -> tuple[list[tuple[Array, Array]], Array]:
    """For each feature, knots and the standardised rank at each. Then every value's rank, 0 if missing."""
    shapes, ranked = [], np.zeros(columns.shape)
    for column, own in zip(columns, ranked, strict=True):
        # In order, the values are ranked several times faster. A column at a time stays in the cache.
        known = np.flatnonzero(~np.isnan(column))
        order = known.take(column.take(known).argsort())
        values = column.take(order)
        quantiles = _quantiles(values).round(5)
        knots = np.concatenate([quantiles[:1], quantiles[1:][quantiles[1:] > quantiles[:-1]]])
        if len(knots) < 2:
            shapes.append((np.array([0.0, 1.0]), np.zeros(2)))
            continue
        at_knots = (values.searchsorted(knots) + values.searchsorted(knots, "right")) / 2
        ranks, shares = np.interp(values, knots, at_knots), weight.take(order)
        whole = shares.sum()
        mean = ranks.dot(shares) / whole
        ranks -= mean
        spread = max(sqrt((ranks * ranks).dot(shares) / whole), 1e-9)
        own.put(order, ranks / spread)
        shapes.append((knots, (at_knots - mean) / spread))
    return shapes, ranked


def _quantiles(ordered: Array) -> Array:
    places = (len(ordered) - 1) * _KNOT_SHARES
    below = places.astype(int)
    low, high = ordered.take(below), ordered.take(below + 1, mode="clip")
    quantiles: Array = low + (high - low) * (places - below)
    return quantiles


def _ridge(products: Array, with_target: Array, penalty: float) -> Array:
    """From the weighted sums of the features' products, with each other and with the target."""
    slopes = np.linalg.solve(products + penalty * np.eye(len(products)), with_target)
    return slopes.astype(np.float64)


def _curve(name: str, knots: Array, values: Array) -> Curve:
    return Curve(name, tuple(knots.tolist()), tuple(values.round(5).tolist()))
