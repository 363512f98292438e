"""Fits the rapid model.

Learns how far to trust a rapid model's scores.

SciPy's optimiser would do, but it takes longer to load than many refits take to run.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.skill.features import FEATURES, Array, EvidenceSource, Readings
from sidecar.analysis.skill.model import Calibration, Curve, Part, score, unshrunk
from sidecar.analysis.skill.rating import RatingState

MIN_FLOOR = 0.5
"""However well a model does, a few matches' results must be able to overrule it."""
_MIN_NOISE = 5.0
"""No example is as short as one kill or one second, so the fit must not be left to trust those."""
_LEAST_GAIN, _MOST_GAIN = 1e-3, 1e3
_LOW, _HIGH = np.log([MIN_FLOOR, _MIN_NOISE]), np.log([1e3, 1e5])
_START = np.log([1.0, 10.0])

_MOST_STEPS = 50
_LONGEST_STEP = 2.0
_STEP_SHARES = np.array([1.0, 0.5, 0.125, 0.015])[:, None]
_NUDGE = 1e-4
_STENCIL = _NUDGE * np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1)])
_SETTLED = 1e-10


def calibrate(measured: Array, amount: Array, skill: Array, weight: Array) -> Calibration:
    """The calibration under which the true skills are likeliest, given what the model `measured`.

    The best gain follows from a floor and a noise, so Newton's method seeks only the logs of those two.
    """
    weight, scarcity = weight / weight.sum(), 1 / amount
    squares, products, skills = weight * measured**2, weight * measured * skill, weight * skill**2

    def surprise(logs: Array) -> tuple[Array, Array]:
        """For each row of logs, with the best gain there."""
        floor, noise = np.exp(logs).T[:, :, None]
        precision = 1 / (floor + noise * scarcity)
        shared, own = precision @ products, (precision**2 / (1 + precision)) @ squares
        slope = (shared / np.maximum(own, 1e-300)).clip(1 / _MOST_GAIN, 1 / _LEAST_GAIN)
        return precision @ skills + slope * (slope * own - 2 * shared) - np.log1p(
            precision
        ) @ weight, 1 / slope

    logs = _START
    for _ in range(_MOST_STEPS):
        around, _ = surprise(logs + _STENCIL)
        tries = (logs + _STEP_SHARES * _newton_step(logs, around)).clip(_LOW, _HIGH)
        found, _ = surprise(tries)
        if found.min() < around[0]:
            logs = tries[found.argmin()]
        if not found.min() < around[0] - _SETTLED:
            break
    gain = surprise(logs[None])[1][0]
    return Calibration(*(float(f"{value:.4g}") for value in (gain, *np.exp(logs))))


def _newton_step(logs: Array, around: Array) -> Array:
    """Downhill, from the values at the stencil. What is pressed against a bound stays there."""
    here, ahead, behind = around[0], around[1:3], around[3:5]
    slope = (ahead - behind) / (2 * _NUDGE)
    (first, second), mixed = ahead + behind - 2 * here, around[5] - ahead.sum() + here
    free = np.where(slope > 0, logs > _LOW, logs < _HIGH)
    mixed *= free.all()
    bends, axes = np.linalg.eigh(np.array([[first, mixed], [mixed, second]]) / _NUDGE**2)
    step: Array = -axes @ ((slope * free) @ axes / np.maximum(np.abs(bends), 1e-9))
    return step / max(1.0, float(np.abs(step).max()) / _LONGEST_STEP)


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

    source: EvidenceSource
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


@dataclass(frozen=True, slots=True)
class ModelComparison:
    """`new` and `in_use` are Spearman correlations with the labels.

    `gain` is how much likelier the new model finds a person's label, in nats, with its standard `error`.
    """

    new: float
    in_use: float
    gain: float
    error: float

    @property
    def won(self) -> bool:
        """By more than luck in who plays here, and not by merely being less sure."""
        return self.gain > self.error and self.new > max(self.in_use, 0.0)

    @property
    def lost(self) -> bool:
        return self.gain < -self.error and self.new < self.in_use

    def __str__(self) -> str:
        verdict = "better" if self.won else "worse" if self.lost else "not clearly better"
        return f"Spearman {self.new:.2f} against {self.in_use:.2f} for the model in use, {verdict}"


def contest(examples: Examples, unseen: tuple[Array, Array], in_use: Part | None) -> ModelComparison:
    """`unseen` is from `left_out`. If the model in use has seen these people, that counts in its favour."""
    nothing = [(0.0, 1.0)] * len(examples.skill)
    old_mean, old_deviation = np.array(beliefs(in_use, examples) if in_use else nothing).T
    gains = _surprise(examples, old_mean, old_deviation) - _surprise(examples, *unseen)
    person = np.unique(examples.person, return_inverse=True)[1]
    each = np.bincount(person, gains * examples.weight) / np.bincount(person, examples.weight)
    return ModelComparison(
        spearman(unseen[0], examples.skill),
        spearman(old_mean, examples.skill),
        float(each.mean()),
        float(each.std(ddof=1) / np.sqrt(len(each))),
    )


def left_out(
    examples: Examples, folds: NDArray[np.int_], names: Collection[str] | None = None
) -> tuple[Array, Array]:
    """The mean and deviation believed of each row by a model that was fitted without its fold."""
    believed = np.zeros((len(folds), 2))
    for fold in np.unique(folds):
        believed[folds == fold] = beliefs(
            fit(examples.where(folds != fold), names), examples.where(folds == fold)
        )
    return believed[:, 0], believed[:, 1]


def beliefs(part: Part, examples: Examples) -> list[tuple[float, float]]:
    evidence = part.evidence(examples.source, Readings(examples.features, examples.amount))
    return [RatingState(each).belief() for each in evidence]


def spearman(estimate: Array, skill: Array) -> float:
    """0 if either never varies."""
    if not (np.ptp(estimate) > 0 and np.ptp(skill) > 0):
        return 0.0
    return float(np.corrcoef(_midranks(estimate), _midranks(skill))[0, 1])


def _midranks(values: Array) -> Array:
    """Ties share the middle of their places."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2


def _surprise(examples: Examples, mean: Array, deviation: Array) -> Array:
    surprise: Array = ((examples.skill - mean) / deviation) ** 2 / 2 + np.log(deviation)
    return surprise
