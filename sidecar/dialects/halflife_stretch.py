"""Whether the play that a restart ends was a half of a match, or a warm-up that no line marks."""

from collections.abc import Mapping

import msgspec

from sidecar.events import SPECTATOR

HALF_ROUNDS = 3
"""A knife round is one, and a false start is noticed by the second."""
HALF_S = 600.0
_MAX_SIDES = 256


class Stretch(msgspec.Struct):
    """The play that has counted since the match began or was last restarted."""

    opens_level: bool = False
    """It began when the level was loaded, which is when people warm up."""
    first_kill: float | None = None
    last_kill: float = 0.0
    rounds: int = 0
    """Those that had a kill and were played to their end."""
    round_has_kill: bool = False
    sides: dict[int, str | None] = {}
    """The teams of those who fought in the last round that had a kill."""

    def count_kill(self, t: float, sides: Mapping[int, str | None]) -> None:
        if not self.round_has_kill or len(self.sides) > _MAX_SIDES:
            self.sides.clear()
        self.sides.update(sides)
        self.round_has_kill, self.last_kill = True, t
        if self.first_kill is None:
            self.first_kill = t

    def end_round(self) -> None:
        self.rounds += self.round_has_kill
        self.round_has_kill = False

    def was_half(self, teams_now: Mapping[int, str | None], *, endless_warm_up: bool) -> bool:
        """In a game with an `endless_warm_up`, time alone shows nothing."""
        if self.first_kill is None:
            return False
        is_long = self.last_kill - self.first_kill >= HALF_S
        if self.rounds < 2:
            return is_long and not endless_warm_up
        return is_long or (self.rounds >= HALF_ROUNDS and not self.opens_level) or self._swapped(teams_now)

    def _swapped(self, teams_now: Mapping[int, str | None]) -> bool:
        playing = [slot for slot in self.sides if teams_now.get(slot) not in (None, SPECTATOR)]
        return len(playing) > 1 and all(teams_now[slot] != self.sides[slot] for slot in playing)
