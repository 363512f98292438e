"""Fits the rapid model."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from sidecar.analysis.skill.model import Calibration, Curve, Part, score, unshrunk
from sidecar.analysis.skill.readings import FEATURES, Array, Source

FOLDS = 6
MIN_FLOOR = 0.5
"""However well a model does, a few matches' results must be able to overrule it."""
_MIN_NOISE = 5.0
"""No example is as short as one kill or one second, so the fit must not be left to trust those."""
_PLAY_RIDGE = 0.03
_PLAY_RANGE = 2.0
_INPUT_KNOTS = 33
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
    caution, scores = _CAUTIOUS, _unseen_scores(examples, names, _CAUTIOUS)
    if examples.source == "input":
        broad = _unseen_scores(examples, names, _BROAD)
        if _unexplained(examples, broad) < _CLEARLY_BETTER * _unexplained(examples, scores):
            caution, scores = _BROAD, broad
    return Part(_curves(examples, names, caution), _calibrate(examples, scores))


def _unseen_scores(examples: Examples, names: Collection[str], caution: _Caution) -> Array:
    scores, folds = np.zeros(len(examples.skill)), deal(examples)
    for fold in np.unique(folds):
        curves = _curves(examples.where(folds != fold), names, caution)
        scores[folds == fold] = score(curves, examples.source, examples.features[folds == fold])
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


def _curves(examples: Examples, names: Collection[str], caution: _Caution) -> tuple[Curve, ...]:
    columns = {
        name: column
        for name, column in zip(FEATURES[examples.source], examples.features.T, strict=True)
        if name in names and len(np.unique(column[~np.isnan(column)])) > 1
    }
    if not columns:
        return ()
    weight = examples.weight / examples.weight.sum()
    if examples.source == "play":
        return _play_curves(columns, examples.skill, weight)
    return _input_curves(columns, examples.skill, weight, caution)


def _play_curves(columns: dict[str, Array], skill: Array, weight: Array) -> tuple[Curve, ...]:
    """Straight lines through zero, since these features are already relative to the lobby."""
    design = np.nan_to_num(np.column_stack(list(columns.values()))).clip(-_PLAY_RANGE, _PLAY_RANGE)
    ends = np.array([-_PLAY_RANGE, _PLAY_RANGE])
    slopes = _ridge(design, skill, weight, _PLAY_RIDGE)
    return tuple(_curve(name, ends, slope * ends) for name, slope in zip(columns, slopes, strict=True))


def _input_curves(
    columns: dict[str, Array], skill: Array, weight: Array, caution: _Caution
) -> tuple[Curve, ...]:
    """Ranks, because habits are skewed."""
    shapes = [_ranks(column, weight) for column in columns.values()]
    ranked = [np.interp(column, *shape) for column, shape in zip(columns.values(), shapes, strict=True)]
    design, centred = np.nan_to_num(np.column_stack(ranked)), skill - weight @ skill
    merit = np.abs(design.T @ (weight * centred)) ** caution.screening
    kept = np.argsort(-merit, kind="stable")[: caution.curves]
    scale = merit[kept] / max(np.sqrt(np.mean(merit**2)), 1e-12)
    slopes = scale * _ridge(design[:, kept] * scale, centred, weight, caution.ridge)
    names = list(columns)
    return tuple(
        _curve(names[n], shapes[n][0], slope * shapes[n][1]) for n, slope in zip(kept, slopes, strict=True)
    )


def _ranks(column: Array, weight: Array) -> tuple[Array, Array]:
    """Knots, and the standardised rank at each."""
    known = ~np.isnan(column)
    ordered = np.sort(column[known])
    knots = np.unique(np.quantile(ordered, np.linspace(0, 1, _INPUT_KNOTS)).round(5))
    if len(knots) < 2:
        return np.array([0.0, 1.0]), np.zeros(2)
    ranks = (np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")) / 2
    seen = np.interp(column[known], knots, ranks)
    mean = np.average(seen, weights=weight[known])
    return knots, (ranks - mean) / max(np.sqrt(np.average((seen - mean) ** 2, weights=weight[known])), 1e-9)


def _ridge(design: Array, target: Array, weight: Array, penalty: float) -> Array:
    weighted = design.T * weight
    slopes = np.linalg.solve(weighted @ design + penalty * np.eye(design.shape[1]), weighted @ target)
    return slopes.astype(np.float64)


def _curve(name: str, knots: Array, values: Array) -> Curve:
    return Curve(name, tuple(knots.tolist()), tuple(values.round(5).tolist()))


def _calibrate(examples: Examples, scores: Array) -> Calibration:
    """Chooses the calibration under which the true skills are likeliest, given the scores."""
    measured = unshrunk(examples.source, scores, examples.amount)

    def surprise(logs: Array) -> float:
        gain, floor, noise = np.exp(logs)
        explained = 1 / (1 + floor + noise / examples.amount)
        errors = (examples.skill - explained * measured / gain) ** 2
        return float(np.average(errors / (1 - explained) + np.log(1 - explained), weights=examples.weight))

    bounds = np.log([(1e-3, 1e3), (MIN_FLOOR, 1e3), (_MIN_NOISE, 1e5)])
    best = minimize(surprise, np.log([0.5, 1.0, 10.0]), bounds=bounds)
    return Calibration(*(float(f"{value:.4g}") for value in np.exp(best.x)))
