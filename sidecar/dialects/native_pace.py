"""Notices a native log whose `t` counts milliseconds from a recent origin, which the schema allows."""

from collections.abc import Iterable

from sidecar.events import Event, Input, Kill, MatchEnd, MatchStart

SLOW_KILLS_S = 300.0
SLOW_INPUT_S = 4.0
"""As milliseconds, this is still quicker than a game takes commands."""
_FEWEST_GAPS = 3
_ENOUGH_GAPS = 200
_SLOW_SHARE = 0.75


class Pace:
    """Judges by the first gaps between the kills of a match, and between the commands of a player."""

    def __init__(self) -> None:
        self._last: dict[int | None, float] = {}
        self._gaps = self._slow = 0

    @property
    def is_too_slow(self) -> bool:
        return self._gaps >= _FEWEST_GAPS and self._slow >= _SLOW_SHARE * self._gaps

    def watch(self, events: Iterable[Event]) -> None:
        for event in events:
            if self._gaps >= _ENOUGH_GAPS:
                return
            if isinstance(event, MatchStart):
                self._last = {} if event.t is None else {None: event.t}
            elif isinstance(event, Kill | MatchEnd):
                self._time(None, event.t, SLOW_KILLS_S)
            elif isinstance(event, Input):
                self._time(event.slot, event.t, SLOW_INPUT_S)

    def _time(self, slot: int | None, t: float | None, slow_s: float) -> None:
        if t is not None:
            gap, self._last[slot] = t - self._last.get(slot, t), t
            self._gaps += gap > 0
            self._slow += gap >= slow_s
