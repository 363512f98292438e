"""Table 3 of VanderKnyff and others, over a sliding window instead of one life."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

from sidecar.events import (
    DuckBegin,
    DuckEnd,
    Event,
    Fire,
    Hurt,
    Jump,
    Kill,
    Move,
    Pickup,
    RoomChange,
    Score,
    Spawn,
)
from sidecar.features.base import FeatureExtractor, Listener, Party
from sidecar.features.window import SlidingCounts
from sidecar.match.session import PlayerSession

_TOTALS: dict[type[Event], tuple[str, ...]] = {
    Score: ("points",),
    Kill: ("deaths_by_enemy", "deaths_by_self", "deaths_by_world"),
    Hurt: ("damage_dealt", "damage_taken"),
    RoomChange: ("room_changes",),
    Jump: ("jumps",),
    DuckBegin: ("crouched_s",),
    Pickup: ("healing_items", "weapon_items", "powerup_items"),
}
"""A total is zero, and not missing, once the match has shown that the log has its event."""
_MEANS = {
    "lifespan_s": "lives",
    "shot_multiplier": "shots",
    "health_value": "health_valued",
    "armor_value": "armor_valued",
}
_ITEMS = {
    "health": "healing_items",
    "armor": "healing_items",
    "weapon": "weapon_items",
    "ammo": "weapon_items",
    "powerup": "powerup_items",
}


@dataclass(slots=True)
class _Body:
    spawned_at: float | None = None
    crouched_at: float | None = None
    score: float = 0.0
    hurt_at: float = -inf
    hurt_by: float = 0.0
    landed: tuple[float, str] | None = None


class Vitals(FeatureExtractor):
    """Damage is health and armour together, and includes what players do to themselves."""

    needs = (Move, Fire, RoomChange, Jump, DuckBegin)

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._counts = SlidingCounts[int, str](periods)
        self._bodies: defaultdict[int, _Body] = defaultdict(_Body)
        self._logged: set[type[Event]] = set()
        self.inferred = False
        """Whether the log has guessed at the weapon of any hit."""

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {
            Spawn: self._on_spawn,
            Kill: self._on_kill,
            Score: self._on_score,
            Fire: self._on_fire,
            Hurt: self._on_hurt,
            RoomChange: self._on_counted,
            Jump: self._on_counted,
            DuckBegin: self._on_duck,
            DuckEnd: self._on_duck,
            Pickup: self._on_pickup,
        }

    def describe(self, session_index: int) -> dict[str, float]:
        """Over the whole stay, or over the window. A life or a crouch counts when it ends."""
        sums = self._counts.of(session_index)
        found = self.totals(session_index)
        found |= {name: sums.get(name, 0.0) / sums[per] for name, per in _MEANS.items() if sums.get(per)}
        if Hurt in self._logged:
            found["max_damage_taken"] = max(map(float, _under("frame_damage", sums)), default=0.0)
        if dealt := sums.get("damage_dealt"):
            found["splash_share"] = sums.get("splash", 0.0) / dealt
            found |= {f"damage_share/{weapon}": n / dealt for weapon, n in _under("dealt", sums).items()}
        volleys = self.shots(session_index)
        return found | {f"accuracy/{weapon}": hits / shots for weapon, (shots, hits) in volleys.items()}

    def totals(self, session_index: int) -> dict[str, float]:
        """The plain sums among `describe`, at a fraction of its cost."""
        sums = self._counts.of(session_index)
        logged = (names for kind, names in _TOTALS.items() if kind in self._logged)
        return {name: sums.get(name, 0.0) for names in logged for name in names}

    def shots(self, session_index: int) -> dict[str, tuple[float, float]]:
        """By weapon, the shots fired and those that hurt another player. Empty if hits are not logged."""
        sums = self._counts.of(session_index) if Hurt in self._logged else {}
        landed = _under("landed", sums)
        return {weapon: (n, min(n, landed.get(weapon, 0.0))) for weapon, n in _under("fired", sums).items()}

    def _on_spawn(self, _: Spawn, actor: PlayerSession, __: Party, now: float) -> None:
        body = self._bodies[actor.index]
        body.spawned_at, body.crouched_at = now, None

    def _on_kill(self, _: Kill, attacker: Party, victim: PlayerSession, now: float) -> None:
        self._logged.add(Kill)
        sums, body = self._counts[victim.index], self._bodies[victim.index]
        if attacker is None:
            sums["deaths_by_world"] += 1.0
        else:
            sums["deaths_by_self" if attacker is victim else "deaths_by_enemy"] += 1.0
        if body.spawned_at is not None:
            sums["lives"] += 1.0
            sums["lifespan_s"] += now - body.spawned_at
        body.spawned_at = None
        if body.crouched_at is not None:
            self._stand(victim, now)

    def _on_score(self, event: Score, actor: PlayerSession, _: Party, __: float) -> None:
        self._logged.add(Score)
        body = self._bodies[actor.index]
        self._counts[actor.index]["points"] += event.score - body.score
        body.score = event.score

    def _on_fire(self, event: Fire, actor: PlayerSession, _: Party, __: float) -> None:
        sums = self._counts[actor.index]
        sums["shots"] += 1.0
        sums["shot_multiplier"] += event.multiplier
        sums["fired:" + event.weapon] += 1.0

    def _on_hurt(self, event: Hurt, attacker: Party, victim: PlayerSession, now: float) -> None:
        self._logged.add(Hurt)
        self.inferred |= event.inferred
        damage = (event.damage or 0.0) + (event.armor or 0.0)
        suffered, body = self._counts[victim.index], self._bodies[victim.index]
        body.hurt_by = damage + (body.hurt_by if now == body.hurt_at else 0.0)
        body.hurt_at = now
        suffered["damage_taken"] += damage
        # A maximum cannot be subtracted from a total, so each amount is counted under its own name.
        suffered[f"frame_damage:{round(body.hurt_by)}"] += 1.0
        if attacker is None:
            return
        dealt, shooter = self._counts[attacker.index], self._bodies[attacker.index]
        dealt["damage_dealt"] += damage
        dealt["dealt:" + event.weapon] += damage
        if event.means == "splash":
            dealt["splash"] += damage
        if attacker is not victim and shooter.landed != (now, event.weapon):
            shooter.landed = now, event.weapon
            dealt["landed:" + event.weapon] += 1.0

    def _on_counted(self, event: RoomChange | Jump, actor: PlayerSession, _: Party, __: float) -> None:
        self._logged.add(type(event))
        self._counts[actor.index][_TOTALS[type(event)][0]] += 1.0

    def _on_duck(self, event: DuckBegin | DuckEnd, actor: PlayerSession, _: Party, now: float) -> None:
        self._stand(actor, now)
        if type(event) is DuckBegin:
            self._logged.add(DuckBegin)
            self._bodies[actor.index].crouched_at = now

    def _stand(self, session: PlayerSession, now: float) -> None:
        body = self._bodies[session.index]
        if body.crouched_at is not None:
            self._counts[session.index]["crouched_s"] += now - body.crouched_at
            body.crouched_at = None

    def _on_pickup(self, event: Pickup, actor: PlayerSession, _: Party, __: float) -> None:
        self._logged.add(Pickup)
        sums = self._counts[actor.index]
        if total := _ITEMS.get(event.kind):
            sums[total] += 1.0
        if total == "healing_items" and event.value is not None:
            sums[f"{event.kind}_valued"] += 1.0
            sums[f"{event.kind}_value"] += event.value


def _under(group: str, sums: Mapping[str, float]) -> dict[str, float]:
    prefix = group + ":"
    return {name.removeprefix(prefix): n for name, n in sums.items() if name.startswith(prefix)}
