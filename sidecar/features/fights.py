"""Who fights whom: counts for each ordered pair of stays."""

from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from math import inf
from typing import TypeAlias

from sidecar.events import Event, Hurt, Kill
from sidecar.features.family import Family, Listener, Party
from sidecar.play.stay import Stay

Pair: TypeAlias = tuple[int, int]
"""The index of the attacker's stay, then the victim's."""

ENGAGEMENT_GAP_S = 3.0
LATEST_KEPT = 400


class Fights(Family):
    """Hits come in bursts, so it counts the bursts. Harm from oneself or the world is left out."""

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self.engagements: defaultdict[Pair, int] = defaultdict(int)
        """Runs of hits on one victim. A pause or the victim's death ends a run."""
        self.openings: defaultdict[Pair, int] = defaultdict(int)
        """Engagements that were not return fire, so a fight counts once, for whoever struck first."""
        self.opened_at = array("d")
        """The time of every opening, in order: how busy the lobby was when."""
        self._log: list[Pair] = []
        """The engagements of the window, and at least the `LATEST_KEPT` last, oldest first."""
        self._period_starts = deque([0], maxlen=periods)
        self._last_hit: dict[Pair, float] = {}

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {Hurt: self._hurt, Kill: self._hurt}

    def roll(self, now: float) -> None:
        starts = self._period_starts
        starts.append(len(self._log))
        if (spent := starts[0] - LATEST_KEPT) > LATEST_KEPT:
            del self._log[:spent]
            self._period_starts = deque((start - spent for start in starts), maxlen=starts.maxlen)

    def recent_engagements(self) -> Mapping[Pair, int]:
        """Those of the period under way and the ones before it, `periods` in all."""
        return Counter(self._log[self._period_starts[0] :])

    def latest(self, count: int) -> list[Pair]:
        """The last engagements, oldest first. There are never more than `LATEST_KEPT`."""
        return self._log[-min(count, LATEST_KEPT) :] if count else []

    def _hurt(self, event: Event, attacker: Party, victim: Stay, now: float) -> None:
        if attacker is None or attacker is victim:
            return
        pair, last_hit = (attacker.index, victim.index), self._last_hit
        if now - last_hit.pop(pair, -inf) > ENGAGEMENT_GAP_S:
            self.engagements[pair] += 1
            self._log.append(pair)
            if now - last_hit.get((victim.index, attacker.index), -inf) > ENGAGEMENT_GAP_S:
                self.openings[pair] += 1
                self.opened_at.append(now)
        if type(event) is not Kill:
            last_hit[pair] = now
