"""What the families that only count things have in common."""

from collections.abc import Callable, Mapping
from math import floor

from sidecar.features.family import Family
from sidecar.features.window import StayWindows

_GAPS = ("0", "1", "2", "4", "8", "16", "32", "64")


def gaps(group: str) -> Callable[[float], str]:
    """Gives the count that a time falls under, by its span's lower edge. Each is twice the one before."""
    names = [f"{group}:{edge}" for edge in _GAPS]
    by_second = [names[second.bit_length()] for second in range(64)]
    return lambda seconds: by_second[floor(seconds)] if 0.0 <= seconds < 64.0 else names[-1]


class Tally(Family):
    """Counts for each stay, named `group:thing`. The things of one group are alternatives."""

    windowed = False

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
