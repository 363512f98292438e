"""The known players in the `technique` view. Like the gallery, it depends only on the books as they stand."""

from collections.abc import Sequence

import numpy as np

from sidecar.analysis.identity.cohort import Cohort
from sidecar.analysis.identity.profiles import Floats, Profile, Sketch
from sidecar.analysis.identity.tracked_counts import TECHNIQUE
from sidecar.analysis.identity.tracked_model import TechniqueModel

_COHORT_SAMPLES = 16
_OVERLAP = 0.5
"""The other views also see firing and crouching, so beside this one they lose this share of their say."""


class TechniqueView:
    def __init__(self) -> None:
        self._cohort: list[list[Sketch]] = []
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

    def say_of_others(self, accounts: Sequence[tuple[Sketch | None, Sketch | None]]) -> Floats:
        """A column: what to multiply each account's log ratios in the other views by."""
        useful = self.model is not None and self.model.worth.any()
        return np.array([[1 - _OVERLAP if useful and any(account) else 1.0] for account in accounts])

    def log_ratio(self, accounts: Sequence[tuple[Sketch | None, Sketch | None]]) -> Floats | float:
        """For each account's past and latest sketch, and each known player: one person, against two."""
        if self.model is None:
            return 0.0
        past, latest = (self.model.counts([account[part] for account in accounts]) for part in (0, 1))
        return self.model.tempered(past + latest) @ self._scores.T
