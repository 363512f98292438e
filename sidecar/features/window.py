"""Sums over a whole stay and over its last few minutes, at constant cost an event."""

from collections import defaultdict, deque
from collections.abc import Hashable, Mapping
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)

MAX_KEYS = 20_000
_ROUNDING_NOISE = 1e-9


class Window(Generic[K]):
    """Add to `total` directly. The window is the total less what it was `periods` rolls ago."""

    __slots__ = ("_marks", "total")

    def __init__(self, periods: int) -> None:
        self.total: defaultdict[K, float] = defaultdict(float)
        self._marks: deque[dict[K, float]] = deque([{}], maxlen=periods)

    def roll(self) -> None:
        """Starts the next period, and lets the oldest fall out of the window."""
        while len(self.total) > MAX_KEYS:  # keys come from the log, which can invent them without end
            self.total.popitem()
        self._marks.append(dict(self.total) if self._marks.maxlen else {})

    def recent(self) -> Mapping[K, float]:
        """The sums over the period under way and those before it, `periods` in all."""
        before = self._marks[0]
        changes = ((key, value - before.get(key, 0.0)) for key, value in self.total.items())
        return {key: change for key, change in changes if abs(change) > _ROUNDING_NOISE}


class SessionWindows(dict[int, Window[str]]):
    """A window for each stay, by its index, made on first use."""

    def __init__(self, periods: int) -> None:
        super().__init__()
        self._periods = periods

    def __missing__(self, index: int) -> Window[str]:
        window = self[index] = Window(self._periods)
        return window

    def roll(self) -> None:
        for window in self.values():
            window.roll()
