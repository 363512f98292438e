"""How someone spends a life: what they gather on the way, what they then fight with, and how it ends."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from sidecar.events import Event, Kill, Pickup
from sidecar.features.base import Listener, Party, Tally, gaps
from sidecar.match.session import PlayerSession

TIMED_GROUPS = frozenset({"item_run", "kill_after_weapon", "kill_after_pickup", "death_after_pickup", "life"})
"""These mean nothing on a log with no clock."""
RUN_S = 3.0
"""Two things picked up this close together lie on one path."""
_MAX_WEAPONS = 32

_kill_after_weapon = gaps("kill_after_weapon")
_kill_after_pickup = gaps("kill_after_pickup")
_life = gaps("life")
_death_after_pickup = gaps("death_after_pickup")
_pickups_in_life = gaps("pickups_in_life")


@dataclass(slots=True)
class _Life:
    began: float | None = None
    """Unknown for the first life."""
    pickups: int = 0
    last_item: tuple[str, float] | None = None
    last_weapon: tuple[str, float] | None = None
    weapons: set[str] = field(default_factory=set)


class Lives(Tally):
    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._lives: defaultdict[int, _Life] = defaultdict(_Life)
        self._pickups_logged = False

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {Pickup: self._on_pickup, Kill: self._on_kill}

    def _on_pickup(self, event: Pickup, actor: PlayerSession, _: Party, now: float) -> None:
        counts, life = self._counts[actor.index], self._lives[actor.index]
        if life.last_item and now - life.last_item[1] <= RUN_S:
            counts[f"item_run:{life.last_item[0]}, then {event.item}"] += 1.0
        if event.kind == "weapon":
            counts[f"rearming:{event.item} {'again' if event.item in life.weapons else 'anew'}"] += 1.0
            life.last_weapon = event.item, now
            if len(life.weapons) < _MAX_WEAPONS:
                life.weapons.add(event.item)
        life.last_item = event.item, now
        life.pickups += 1
        self._pickups_logged = True

    def _on_kill(self, event: Kill, attacker: Party, victim: PlayerSession, now: float) -> None:
        if attacker is not None and attacker is not victim and self._pickups_logged:
            counts, life = self._counts[attacker.index], self._lives[attacker.index]
            newest = life.last_weapon[0] if life.last_weapon else "nothing"
            counts[f"weapon_choice:{event.weapon} after taking {newest}"] += 1.0
            if life.last_weapon:
                counts[_kill_after_weapon(now - life.last_weapon[1])] += 1.0
            if life.last_item:
                counts[_kill_after_pickup(now - life.last_item[1])] += 1.0
        counts, life = self._counts[victim.index], self._lives[victim.index]
        if life.began is not None:
            counts[_life(now - life.began)] += 1.0
        if life.last_item:
            counts[_death_after_pickup(now - life.last_item[1])] += 1.0
        if self._pickups_logged:
            counts[_pickups_in_life(life.pickups)] += 1.0
        self._lives[victim.index] = _Life(now)
