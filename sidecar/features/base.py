"""What the families that both count habits and measure quantities have in common."""

from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from math import floor
from typing import Any, ClassVar, TypeAlias

from sidecar.events import Event
from sidecar.features.window import SessionWindows
from sidecar.match.session import PlayerSession

Listener: TypeAlias = Callable[[Any, Any, Any, float], None]
"""Called with the event, its actor, its victim and the time in the match.

A `PlayerEvent` has an actor and no victim. A `Fight` has a victim, and an actor unless the world did it.
Other events have neither, but for a returned flag that names who returned it.
"""

Party: TypeAlias = PlayerSession | None


class FeatureExtractor(ABC):
    """Made afresh for each match, and told only of events that count. It is never saved."""

    windowed: ClassVar[bool] = True
    """False if the analyses read only whole stays. The pipeline then makes it with no periods, so that
    `recent` fails, and rolls it only once a window, to bound its memory."""

    def __init__(self, periods: int) -> None:
        self.periods = periods
        """How many publishing periods make a window."""

    @abstractmethod
    def listeners(self) -> Mapping[type[Event], Listener]: ...

    @abstractmethod
    def roll(self, now: float) -> None:
        """A period has ended. Called whether or not estimates are being computed."""


_GAPS = ("0", "1", "2", "4", "8", "16", "32", "64")


def gaps(group: str) -> Callable[[float], str]:
    """Gives the count that a time falls under, by its span's lower edge. Each is twice the one before."""
    names = [f"{group}:{edge}" for edge in _GAPS]
    by_second = [names[second.bit_length()] for second in range(64)]
    return lambda seconds: by_second[floor(seconds)] if 0.0 <= seconds < 64.0 else names[-1]


class Tally(FeatureExtractor):
    """Counts for each stay, named `group:thing`. The things of one group are alternatives."""

    windowed = False

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._windows = SessionWindows(periods)

    def roll(self, now: float) -> None:
        self._windows.roll()

    def counts(self, stay_index: int, *, recent: bool = False) -> Mapping[str, float]:
        """Over the whole stay, or over the window. What never happened is left out."""
        window = self._windows.get(stay_index)
        if window is None:
            return {}
        return window.recent() if recent else window.total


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
        self._sums = SessionWindows(periods)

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
