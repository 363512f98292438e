"""What the families that only count things have in common."""

from collections.abc import Mapping

from sidecar.features.family import Family
from sidecar.features.window import StayWindows

_GAPS = ("0", "1", "2", "4", "8", "16", "32", "64")


def gap(seconds: float) -> str:
    """The lower edge of the span that a time falls in. Each is twice as long as the one before."""
    return _GAPS[int(seconds).bit_length()] if 0 <= seconds < 64 else _GAPS[-1]


class Tally(Family):
    """Counts for each stay, named `group:thing`. The things of one group are alternatives."""

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._windows = StayWindows(periods)

    def roll(self, now: float) -> None:
        self._windows.roll()

    def counts(self, stay_index: int, *, recent: bool = False) -> Mapping[str, float]:
        """Over the whole stay, or over the window. What never happened is left out."""
        window = self._windows.get(stay_index)
        if window is None:
            return {}
        return window.recent() if recent else window.total
