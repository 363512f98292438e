"""The views' scores of staged newcomers, kept so that they can be fused again with other weights or views."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.identity.params import IdentityParams
from sidecar.analysis.identity.profiles import TINY, Floats, Mask
from sidecar.analysis.identity.scoring import Scores, posterior

_BINS = 10


class Guess(NamedTuple):
    """One newcomer at the end of one match. `people` says whose each column's account is."""

    scores: Scores
    people: Sequence[str]
    person: str


def stacked(tables: Sequence[Floats], fill: float = 0.0) -> Floats:
    """One table below the other. The narrower ones are filled up."""
    width = max(table.shape[1] for table in tables)
    return np.vstack([np.pad(t, ((0, 0), (0, width - t.shape[1])), constant_values=fill) for t in tables])


@dataclass(frozen=True, slots=True)
class Guesses:
    """A row for each guess. Each is made alone, without the rest of its lobby."""

    scores: Scores
    own: Mask
    """The accounts of the newcomer's own person. A stranger has none."""

    @classmethod
    def of(cls, guesses: Sequence[Guess]) -> Self:
        priors = [guess.scores.log_prior for guess in guesses]
        views = dict.fromkeys(view for guess in guesses for view in guess.scores.by_view)
        by_view = {
            view: stacked([g.scores.by_view.get(view, np.zeros((1, len(g.people)))) for g in guesses])
            for view in views
        }
        own = stacked([np.array([[float(person == g.person) for person in g.people]]) for g in guesses])
        telling = {view: each for view, each in by_view.items() if each.any()}
        return cls(Scores(telling, stacked(priors, -np.inf)), own > 0)

    def only(self, views: Collection[str]) -> Self:
        by_view = {view: each for view, each in self.scores.by_view.items() if view in views}
        return type(self)(Scores(by_view, self.scores.log_prior), self.own)

    def chances(self, params: IdentityParams) -> Floats:
        return posterior(self.scores.log_odds(params))

    def first(self, params: IdentityParams) -> tuple[Floats, Mask]:
        """The chance of each first candidate, and whether it is right."""
        chances = self.chances(params)
        best: tuple[NDArray[np.intp], NDArray[np.intp]] = np.arange(len(chances)), chances.argmax(axis=1)
        return chances[best], self.own[best]

    def top(self, params: IdentityParams) -> float:
        """The share of first candidates that are right, strangers apart."""
        return float(self.first(params)[1][self.own.any(axis=1)].mean())

    def loss(self, params: IdentityParams) -> float:
        """The log loss. Someone whose accounts are all ruled out counts as a stranger."""
        chances, findable = self.chances(params), (self.own & np.isfinite(self.scores.log_prior)).any(axis=1)
        truth = np.where(findable, (chances * self.own).sum(axis=1), 1 - chances.sum(axis=1))
        return -float(np.log(np.maximum(truth, TINY)).mean())

    def calibration_error(self, params: IdentityParams) -> float:
        p, right = self.first(params)
        return float(
            np.abs(np.bincount(np.minimum(p * _BINS, _BINS - 1).astype(int), p - right)).sum() / len(p)
        )
