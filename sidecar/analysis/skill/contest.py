"""Sets a newly fitted model against the one in use, on people that the new one was not fitted on."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.skill.fitting import Examples, fit
from sidecar.analysis.skill.model import Part
from sidecar.analysis.skill.rating import Showing
from sidecar.analysis.skill.readings import Array, Readings


@dataclass(frozen=True, slots=True)
class Contest:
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


def contest(examples: Examples, unseen: tuple[Array, Array], in_use: Part | None) -> Contest:
    """`unseen` is from `left_out`. If the model in use has seen these people, that counts in its favour."""
    nothing = [(0.0, 1.0)] * len(examples.skill)
    old_mean, old_deviation = np.array(beliefs(in_use, examples) if in_use else nothing).T
    gains = _surprise(examples, old_mean, old_deviation) - _surprise(examples, *unseen)
    person = np.unique(examples.person, return_inverse=True)[1]
    each = np.bincount(person, gains * examples.weight) / np.bincount(person, examples.weight)
    return Contest(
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
    return [Showing(each).belief() for each in evidence]


def spearman(estimate: Array, skill: Array) -> float:
    """0 if either never varies."""
    if not (np.ptp(estimate) > 0 and np.ptp(skill) > 0):
        return 0.0
    return float(np.corrcoef(_ranks(estimate), _ranks(skill))[0, 1])


def _ranks(values: Array) -> Array:
    """Ties share the middle of their places."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2


def _surprise(examples: Examples, mean: Array, deviation: Array) -> Array:
    surprise: Array = ((examples.skill - mean) / deviation) ** 2 / 2 + np.log(deviation)
    return surprise
