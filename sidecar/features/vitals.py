"""Table 3 of VanderKnyff and others, over a sliding window instead of one life."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

from sidecar.events import DuckBegin, DuckEnd, Event, Fire, Hurt, Jump, Kill, Pickup, RoomChange, Score, Spawn
from sidecar.features.base import FeatureExtractor, Listener, Party
from sidecar.features.window import SessionWindows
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
_MAX_WAITING_HITS = 4096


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

    windowed = False

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._windows = SessionWindows(periods)
        self._damage = SessionWindows(periods)
        self._waiting: list[tuple[Hurt, Party, PlayerSession, float]] = []
        """A match's first hits are summed only when asked for, which on a stock log they never are."""
        self._hits = 0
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

    def roll(self, now: float) -> None:
        if self.periods:
            self._sum_hits()
        self._windows.roll()
        self._damage.roll()

    def describe(self, stay_index: int, *, recent: bool = False) -> dict[str, float]:
        """Over the whole stay, or over the window. A life or a crouch counts when it ends."""
        sums = self._sums(stay_index, recent)
        found = self.totals(stay_index, recent=recent)
        found |= {name: sums.get(name, 0.0) / sums[per] for name, per in _MEANS.items() if sums.get(per)}
        if Hurt in self._logged:
            found["max_damage_taken"] = max(map(float, _under("frame_damage", sums)), default=0.0)
        if dealt := sums.get("damage_dealt"):
            found["splash_share"] = sums.get("splash", 0.0) / dealt
            found |= {f"damage_share/{weapon}": n / dealt for weapon, n in _under("dealt", sums).items()}
        volleys = self.shots(stay_index, recent=recent)
        return found | {f"accuracy/{weapon}": hits / shots for weapon, (shots, hits) in volleys.items()}

    def totals(self, stay_index: int, *, recent: bool = False) -> dict[str, float]:
        """The plain sums among `describe`, at a fraction of its cost."""
        sums = self._sums(stay_index, recent)
        logged = (names for kind, names in _TOTALS.items() if kind in self._logged)
        return {name: sums.get(name, 0.0) for names in logged for name in names}

    def shots(self, stay_index: int, *, recent: bool = False) -> dict[str, tuple[float, float]]:
        """By weapon, the shots fired and those that hurt another player. Empty if hits are not logged."""
        sums = self._sums(stay_index, recent) if Hurt in self._logged else {}
        landed = _under("landed", sums)
        return {weapon: (n, min(n, landed.get(weapon, 0.0))) for weapon, n in _under("fired", sums).items()}

    def _sums(self, stay_index: int, recent: bool) -> Mapping[str, float]:
        self._sum_hits()
        sums: dict[str, float] = {}
        for windows in (self._windows, self._damage):
            if window := windows.get(stay_index):
                sums.update(window.recent() if recent else window.total)
        return sums

    def _on_spawn(self, _: Spawn, actor: PlayerSession, __: Party, now: float) -> None:
        body = self._bodies[actor.index]
        body.spawned_at, body.crouched_at = now, None

    def _on_kill(self, _: Kill, attacker: Party, victim: PlayerSession, now: float) -> None:
        self._logged.add(Kill)
        sums, body = self._windows[victim.index].total, self._bodies[victim.index]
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
        self._windows[actor.index].total["points"] += event.score - body.score
        body.score = event.score

    def _on_fire(self, event: Fire, actor: PlayerSession, _: Party, __: float) -> None:
        sums = self._windows[actor.index].total
        sums["shots"] += 1.0
        sums["shot_multiplier"] += event.multiplier
        sums["fired:" + event.weapon] += 1.0

    def _on_hurt(self, event: Hurt, attacker: Party, victim: PlayerSession, now: float) -> None:
        self._logged.add(Hurt)
        self.inferred |= event.inferred
        self._waiting.append((event, attacker, victim, now))
        self._hits += 1
        if self._hits > _MAX_WAITING_HITS:
            self._sum_hits()

    def _sum_hits(self) -> None:
        for hit in self._waiting:
            self._sum_hit(*hit)
        self._waiting.clear()

    def _sum_hit(self, event: Hurt, attacker: Party, victim: PlayerSession, now: float) -> None:
        damage = (event.damage or 0.0) + (event.armor or 0.0)
        suffered, body = self._damage[victim.index].total, self._bodies[victim.index]
        body.hurt_by = damage + (body.hurt_by if now == body.hurt_at else 0.0)
        body.hurt_at = now
        suffered["damage_taken"] += damage
        # A maximum cannot be subtracted from a total, so each amount is counted under its own name.
        suffered[f"frame_damage:{round(body.hurt_by)}"] += 1.0
        if attacker is None:
            return
        dealt, shooter = self._damage[attacker.index].total, self._bodies[attacker.index]
        dealt["damage_dealt"] += damage
        dealt["dealt:" + event.weapon] += damage
        if event.means == "splash":
            dealt["splash"] += damage
        if attacker is not victim and shooter.landed != (now, event.weapon):
            shooter.landed = now, event.weapon
            dealt["landed:" + event.weapon] += 1.0

    def _on_counted(self, event: RoomChange | Jump, actor: PlayerSession, _: Party, __: float) -> None:
        self._logged.add(type(event))
        self._windows[actor.index].total[_TOTALS[type(event)][0]] += 1.0

    def _on_duck(self, event: DuckBegin | DuckEnd, actor: PlayerSession, _: Party, now: float) -> None:
        self._stand(actor, now)
        if type(event) is DuckBegin:
            self._logged.add(DuckBegin)
            self._bodies[actor.index].crouched_at = now

    def _stand(self, session: PlayerSession, now: float) -> None:
        body = self._bodies[session.index]
        if body.crouched_at is not None:
            self._windows[session.index].total["crouched_s"] += now - body.crouched_at
            body.crouched_at = None

    def _on_pickup(self, event: Pickup, actor: PlayerSession, _: Party, __: float) -> None:
        self._logged.add(Pickup)
        sums = self._windows[actor.index].total
        if total := _ITEMS.get(event.kind):
            sums[total] += 1.0
        if total == "healing_items" and event.value is not None:
            sums[f"{event.kind}_valued"] += 1.0
            sums[f"{event.kind}_value"] += event.value


def _under(group: str, sums: Mapping[str, float]) -> dict[str, float]:
    prefix = group + ":"
    return {name.removeprefix(prefix): n for name, n in sums.items() if name.startswith(prefix)}
