"""The baseline: section 4.1 of VanderKnyff and others, which names the player of one life."""

from collections.abc import Iterable, Sequence

import numpy as np
from sklearn.feature_extraction import DictVectorizer

from sidecar.lab.baselines.life_features import Life
from sidecar.lab.baselines.logitboost import Floats, LogitBoost
from sidecar.lab.recorded import Person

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
