"""What a map and mode do to everyone's habits, and to each player's."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from sidecar.analysis.identity.metric import Metric
from sidecar.analysis.identity.profiles import Floats, Ground, Profile, Sketch, unpack

_RECENT_GROUNDS = 6
_SHORTLIST = 16
_HALF_TRUSTED_WEIGHT = 2.0
_MAX_CACHED = 8192
_YARDSTICK_PEOPLE = 32
_YARDSTICK_MAX_WEIGHT = 2.0
_TINY = 1e-9


def yardstick(profiles: Iterable[Profile], ground: str) -> dict[int, float]:
    """By code, the summed `shares` of the latest people to have played there. No one person dominates."""
    there = [profile for profile in profiles if ground in profile.grounds]
    there.sort(key=lambda profile: -profile.samples[-1].serial)
    sketches = [profile.grounds[ground].shares for profile in there[:_YARDSTICK_PEOPLE]]
    places, codes, values = unpack(sketches)
    weights = np.minimum([sketch.weight for sketch in sketches], _YARDSTICK_MAX_WEIGHT)
    distinct, column = np.unique(codes, return_inverse=True)
    return dict(zip(distinct.tolist(), np.bincount(column, values * weights[places]).tolist(), strict=True))


def by_ground(past: Profile | None, latest: Mapping[str, Ground]) -> list[tuple[str, Sketch]]:
    """An account's play on its last few grounds, and in this match."""
    earlier = [*past.grounds.items()][-_RECENT_GROUNDS:] if past else []
    return [(name, ground.habits) for name, ground in (*earlier, *latest.items())]


class GroundShifts:
    """How each known player departs from their own mean on each ground, in one metric's space."""

    def __init__(self, metric: Metric, view: str, known: Mapping[str, Profile]) -> None:
        self._metric, self._view, self._profiles = metric, view, list(known.values())
        self._shifts: dict[tuple[int, str], Floats] = {}

    def agreement(self, accounts: Sequence[Sequence[tuple[str, Sketch]]], likeness: Floats) -> Floats:
        """The product of each account's sketches, by weight, with each player's shift on their grounds.

        It averages 0 and seldom lifts a poor candidate far, so only each row's best `likeness` get one.
        """
        most = min(_SHORTLIST, likeness.shape[1])
        shortlists = np.argpartition(-likeness, most - 1, axis=1)[:, :most].tolist()
        played = [(row, ground, sketch) for row, each in enumerate(accounts) for ground, sketch in each]
        cells = [
            (at, row, column, ground)
            for at, (row, ground, _) in enumerate(played)
            for column in shortlists[row]
            if ground in self._profiles[column].grounds
        ]
        self._place({(column, ground) for _, _, column, ground in cells})
        placed = list(self._metric.deviations([sketch for *_, sketch in played]) @ self._metric.whitening)
        found = np.zeros_like(likeness)
        for at, row, column, ground in cells:
            found[row, column] += played[at][2].weight * placed[at].dot(self._shifts[column, ground])
        return found

    def _place(self, wanted: set[tuple[int, str]]) -> None:
        if len(self._shifts) > _MAX_CACHED:
            self._shifts.clear()
        missing = sorted(key for key in wanted if key not in self._shifts)
        if not missing:
            return
        metric = self._metric
        sketches = [self._profiles[column].grounds[ground].habits for column, ground in missing]
        columns, owner = np.unique([column for column, _ in missing], return_inverse=True)
        overall = [self._profiles[column].views.get(self._view) for column in columns.tolist()]
        means = (metric.deviations(overall) @ metric.whitening)[owner]
        weights = np.array([sketch.weight for sketch in sketches])
        scale = weights / (weights + _HALF_TRUSTED_WEIGHT) / np.maximum(np.linalg.norm(means, axis=1), _TINY)
        shifts = (metric.deviations(sketches) @ metric.whitening - means) * scale[:, None]
        self._shifts.update(zip(missing, shifts, strict=True))
