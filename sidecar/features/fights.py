"""Who fights whom: counts for each ordered pair of stays."""

from array import array
from collections import deque
from collections.abc import Mapping
from typing import TypeAlias

from sidecar.events import Event, Hurt, Kill
from sidecar.features.family import Family, Listener, Party
from sidecar.features.window import Window
from sidecar.play.stay import Stay

Pair: TypeAlias = tuple[int, int]
"""The index of the attacker's stay, then the victim's."""

ENGAGEMENT_GAP_S = 3.0
LATEST_KEPT = 400


class Fights(Family):
    """Hits come in bursts, so it counts the bursts. Harm from oneself or the world is left out."""

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self.engagements: Window[Pair] = Window(periods)
        """Runs of hits on one victim. A pause or the victim's death ends a run."""
        self.openings: Window[Pair] = Window(periods)
        """Engagements that were not return fire, so a fight counts once, for whoever struck first."""
        self.kills: Window[Pair] = Window(periods)
        self.opened_at = array("d")
        """The time of every opening, in order: how busy the lobby was when."""
        self.latest: deque[Pair] = deque(maxlen=LATEST_KEPT)
        """The last engagements, oldest first."""
        self._last_hit: dict[Pair, float] = {}

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {Hurt: self._hurt, Kill: self._kill}

    def roll(self, now: float) -> None:
        for window in (self.engagements, self.openings, self.kills):
            window.roll()
        self._last_hit = {pair: t for pair, t in self._last_hit.items() if now - t <= ENGAGEMENT_GAP_S}

    def _hurt(self, _: Event, attacker: Party, victim: Stay, now: float) -> None:
        if attacker is None or attacker is victim:
            return
        pair = attacker.index, victim.index
        if not self._under_way(pair, now):
            self.engagements.total[pair] += 1
            self.latest.append(pair)
            if not self._under_way((victim.index, attacker.index), now):
                self.openings.total[pair] += 1
                self.opened_at.append(now)
        self._last_hit[pair] = now

    def _kill(self, event: Event, attacker: Party, victim: Stay, now: float) -> None:
        if attacker is None or attacker is victim:
            return
        self._hurt(event, attacker, victim, now)
        pair = attacker.index, victim.index
        self.kills.total[pair] += 1
        del self._last_hit[pair]

    def _under_way(self, pair: Pair, now: float) -> bool:
        last = self._last_hit.get(pair)
        return last is not None and now - last <= ENGAGEMENT_GAP_S
