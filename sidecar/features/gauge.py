"""What the families that both count habits and measure quantities have in common."""

from bisect import bisect
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import ClassVar

from sidecar.features.tally import Tally
from sidecar.features.window import StayWindows


def bands(group: str, edges: Sequence[float], words: Sequence[str] = ()) -> Callable[[float], str]:
    """Gives the count that a value falls under. Without `words`, the edges name the bands."""
    words = words or [
        f"under {edges[0]:g}",
        *(f"{low:g} to {high:g}" for low, high in pairwise(edges)),
        f"over {edges[-1]:g}",
    ]
    names = [f"{group}:{word}" for word in words]
    bounds = [float(edge) for edge in edges]
    return lambda value: names[bisect(bounds, value)]


class Gauge(Tally):
    RATIOS: ClassVar[Mapping[str, str]]
    """Each statistic is the sum of its own name, divided by the sum named here."""

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._sums = StayWindows(periods)

    def roll(self, now: float) -> None:
        super().roll(now)
        self._sums.roll()

    def describe(self, stay_index: int, *, recent: bool = False) -> dict[str, float]:
        """Over the whole stay, or over the window. A statistic with nothing to be a mean of is left out."""
        if not (sums := self._summed(stay_index, recent)):
            return {}
        return {name: sums.get(name, 0.0) / sums[per] for name, per in self.RATIOS.items() if sums.get(per)}

    def _summed(self, stay_index: int, recent: bool) -> Mapping[str, float]:
        window = self._sums.get(stay_index)
        if window is None:
            return {}
        return window.recent() if recent else window.total
