"""What any log says of who could have met: when each fight was, and who was ever on whose team."""

from collections import deque
from typing import TypeAlias

from sidecar.play.stay import Stay

MAX_CLASHES = 8192
SAME_CLASH_S = 3.0


Clash: TypeAlias = tuple[float, int, int]
"""When, and the indexes of the attacker's stay and the victim's."""


class Encounters:
    def __init__(self) -> None:
        self.clashes: deque[Clash] = deque(maxlen=MAX_CLASHES)
        """In order of time. A run of hits is noted once every few seconds."""
        self.mates: set[tuple[int, int]] = set()
        """Stays that shared a team at any time, both ways round. A swap of ends leaves opponents out."""
        self._noted: dict[int, Clash] = {}
        self._teams: dict[Stay, str | None] = {}

    def note(self, attacker: Stay, victim: Stay, now: float) -> None:
        last = self._noted.get(attacker.index)
        if last is None or last[2] != victim.index or now - last[0] > SAME_CLASH_S:
            clash = self._noted[attacker.index] = now, attacker.index, victim.index
            self.clashes.append(clash)
        if attacker.team is not None and self._teams.get(attacker) != attacker.team:
            self._note_team(attacker)
        if victim.team is not None and self._teams.get(victim) != victim.team:
            self._note_team(victim)

    def _note_team(self, stay: Stay) -> None:
        self._teams[stay] = stay.team
        for other in self._teams:
            if other.team == stay.team:
                self.mates |= {(stay.index, other.index), (other.index, stay.index)}
