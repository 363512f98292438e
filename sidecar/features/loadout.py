"""What someone takes into a life, and whether they prefer it to what they find, as their hits show it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from sidecar.events import Event, Fight, Hurt, Kill, Pickup
from sidecar.features.base import Listener, Participant, PlayerFeatures
from sidecar.match.session import PlayerSession

_MAX_WEAPONS = 32


@dataclass(slots=True)
class _Life:
    picked_up: set[str] = field(default_factory=set)
    newest: str = ""
    used: set[str] = field(default_factory=set)

    def found(self, weapon: str) -> bool:
        """Games name the pickup more fully than the hit: `weapon_rocketlauncher` hits as `rocket`."""
        return any(weapon in item for item in self.picked_up)


class Loadout(PlayerFeatures):
    """A weapon counts once in a life, so a sidearm is not lost among the many hits of a machine gun.

    One that they did not pick up in that life is of their own loadout. Its parts are the model and the
    attachments, as in `m14_reflex`. `after_pickup` counts every hit, and shows who switches to whatever they
    pick up, which is often a setting of their client.
    """

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._lives: defaultdict[int, _Life] = defaultdict(_Life)
        self._first_weapons: dict[int, str] = {}

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {Pickup: self._on_pickup, Hurt: self._on_blow, Kill: self._on_kill}

    def _on_pickup(self, event: Pickup, actor: PlayerSession, _: Participant, __: float) -> None:
        if event.kind == "weapon" and len((life := self._lives[actor.index]).picked_up) < _MAX_WEAPONS:
            life.picked_up.add(event.item)
            life.newest = event.item

    def _on_kill(self, event: Kill, attacker: Participant, victim: PlayerSession, now: float) -> None:
        self._on_blow(event, attacker, victim, now)
        self._lives.pop(victim.index, None)

    def _on_blow(self, event: Fight, attacker: Participant, victim: PlayerSession, _: float) -> None:
        if attacker is None or attacker is victim or not (weapon := event.weapon):
            return
        counts, life = self._counts[attacker.index], self._lives[attacker.index]
        if life.newest:
            which = "newest" if weapon in life.newest else "earlier" if life.found(weapon) else "own"
            counts[f"after_pickup:{which} weapon"] += 1.0
        if weapon in life.used or len(life.used) >= _MAX_WEAPONS:
            return
        if not life.used:
            counts[f"first_weapon:{weapon}"] += 1.0
            if before := self._first_weapons.get(attacker.index):
                counts[f"next_life:{'same' if weapon == before else 'another'} weapon"] += 1.0
            self._first_weapons[attacker.index] = weapon
        life.used.add(weapon)
        if life.found(weapon):
            counts["weapon_source:picked up"] += 1.0
        else:
            counts["weapon_source:loadout"] += 1.0
            for part in weapon.split("_"):
                counts[f"loadout:{part}"] += 1.0
