"""What someone picks up, in which order, and how soon."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from sidecar.events import Event, Kill, Pickup
from sidecar.features.base import Listener, Party, Tally, gaps
from sidecar.match.session import PlayerSession

TIMED_GROUPS = frozenset({"pickup_gap", "pickup_after_death", "pickup_after_kill"})
"""These mean nothing on a log with no clock."""

_pickup_gap = gaps("pickup_gap")
_pickup_after_death = gaps("pickup_after_death")
_pickup_after_kill = gaps("pickup_after_kill")


@dataclass(slots=True)
class _Collector:
    """The times of a death and a kill are None once a pickup has followed them."""

    last: Pickup | None = None
    last_at: float = 0.0
    died_at: float | None = None
    killed_at: float | None = None


@lru_cache(maxsize=4096)
def _pickup(item: str, kind: str) -> tuple[str, ...]:
    names = ("rate:pickups", f"rate:{kind}_pickups", f"item:{item}", f"item_rate:{item}", f"item_kind:{kind}")
    return (*names, f"{kind}_item:{item}") if kind in ("weapon", "health") else names


class Items(Tally):
    """The groups `rate` and `item_rate` count what is best read per minute."""

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._collectors: defaultdict[int, _Collector] = defaultdict(_Collector)

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {Pickup: self._on_pickup, Kill: self._on_kill}

    def _on_pickup(self, event: Pickup, actor: PlayerSession, _: Party, now: float) -> None:
        counts, collector = self._counts[actor.index], self._collectors[actor.index]
        for name in _pickup(event.item, event.kind):
            counts[name] += 1.0
        if last := collector.last:
            counts[_pickup_gap(now - collector.last_at)] += 1.0
            then = "the same again" if event.item == last.item else event.kind
            counts[f"item_order:{last.kind}, then {then}"] += 1.0
        if collector.died_at is not None:
            counts[f"first_item:{event.item}"] += 1.0
            counts[_pickup_after_death(now - collector.died_at)] += 1.0
        if collector.killed_at is not None:
            counts[_pickup_after_kill(now - collector.killed_at)] += 1.0
        collector.last, collector.last_at = event, now
        collector.died_at = collector.killed_at = None

    def _on_kill(self, _: Kill, attacker: Party, victim: PlayerSession, now: float) -> None:
        self._collectors[victim.index].died_at = now
        if attacker is not None and attacker is not victim:
            self._collectors[attacker.index].killed_at = now
