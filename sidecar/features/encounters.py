"""What any log says of who could have met: when each fight was, and who was ever on whose team."""

from collections import deque
from typing import NamedTuple

from sidecar.play.stay import Stay

MAX_CLASHES = 8192
SAME_CLASH_S = 3.0


class Clash(NamedTuple):
    """`attacker` and `victim` are indexes of stays."""

    t: float
    attacker: int
    victim: int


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
        if last is None or last.victim != victim.index or now - last.t > SAME_CLASH_S:
            clash = self._noted[attacker.index] = Clash(now, attacker.index, victim.index)
            self.clashes.append(clash)
        for stay in (attacker, victim):
            if stay.team is not None and self._teams.get(stay) != stay.team:
                self._teams[stay] = stay.team
                for other in self._teams:
                    if other.team == stay.team:
                        self.mates |= {(stay.index, other.index), (other.index, stay.index)}
