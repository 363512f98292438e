"""Table 3 of VanderKnyff and others for each life, as far as a log supplies it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import inf
from statistics import fmean

from sidecar.events import (
    DuckBegin,
    DuckEnd,
    Event,
    Fight,
    Fire,
    Hurt,
    Jump,
    Kill,
    Pickup,
    PlayerEvent,
    RoomChange,
    Score,
    Spawn,
)
from sidecar.lab.recorded import RecordedMatch, seconds

_ITEMS = {"health": "healing", "armor": "healing", "weapon": "weapon", "ammo": "weapon", "powerup": "powerup"}


@dataclass(frozen=True, slots=True)
class Life:
    slot: int
    features: dict[str, float]
    """One that is absent is zero."""


@dataclass(slots=True)
class _Living:
    """The sums of a life under way. Damage is health and armour together, and includes self-harm."""

    began_s: float
    totals: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    averaged: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    dealt: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    fired: Counter[str] = field(default_factory=Counter)
    landed: set[tuple[float, str]] = field(default_factory=set)
    """The time and weapon of each shot that hurt someone else."""
    splash: float = 0.0
    crouched_at: float | None = None
    hurt_at: float = -inf
    hurt_by: float = 0.0
    """The damage taken in the one frame at `hurt_at`."""

    def act(self, event: PlayerEvent, now: float) -> None:
        if isinstance(event, Spawn):
            self.began_s, self.crouched_at = now, None
        elif isinstance(event, Fire):
            self.fired[event.weapon] += 1
            self.averaged["shot_multiplier"].append(event.multiplier)
        elif isinstance(event, Jump | RoomChange):
            self.totals["jumps" if isinstance(event, Jump) else "room_changes"] += 1
        elif isinstance(event, DuckBegin | DuckEnd):
            self.stand(now)
            self.crouched_at = now if isinstance(event, DuckBegin) else None
        elif isinstance(event, Pickup) and (kind := _ITEMS.get(event.kind)):
            self.totals[f"{kind}_items"] += 1
            if kind == "healing" and event.value is not None:
                self.averaged[f"{event.kind}_value"].append(event.value)

    def stand(self, now: float) -> None:
        if self.crouched_at is not None:
            self.totals["crouched_s"] += now - self.crouched_at

    def take_hit(self, event: Fight, attacker: "_Living | None", damage: float, now: float) -> None:
        self.hurt_by, self.hurt_at = damage + (self.hurt_by if now == self.hurt_at else 0.0), now
        self.totals["damage_taken"] += damage
        self.totals["max_damage_taken"] = max(self.totals["max_damage_taken"], round(self.hurt_by))
        if attacker is not None:
            attacker.dealt[event.weapon] += damage
            attacker.splash += damage * (event.means == "splash")
            if attacker is not self:
                attacker.landed.add((now, event.weapon))

    def describe(self) -> dict[str, float]:
        found = self.totals | {name: fmean(values) for name, values in self.averaged.items()}
        if dealt := sum(self.dealt.values()):
            found |= {"damage_dealt": dealt, "splash_share": self.splash / dealt}
            found |= {f"damage_share/{weapon}": damage / dealt for weapon, damage in self.dealt.items()}
        hits = Counter(weapon for _, weapon in self.landed)
        return {
            **found,
            **{f"accuracy/{weapon}": min(hits[weapon] / n, 1) for weapon, n in self.fired.items()},
        }


def lives(match: RecordedMatch, until_s: float | None = None) -> list[Life]:
    """In the order that they end. The end of the match, or `until_s`, ends the last as a shutdown would."""
    end_s = match.header.duration_s if until_s is None else until_s
    reader = _Reader(match)
    for event in match.play:
        if seconds(event) > end_s:
            break
        reader.hear(event)
    return reader.shut_down(end_s)


class _Reader:
    def __init__(self, match: RecordedMatch) -> None:
        self._people = match.people
        self._living = [_Living(0.0) for _ in match.people]
        self._ended: list[Life] = []
        self._scores = [0.0] * len(match.people)
        logged = Counter(map(type, match.play))
        self._has_damage = any(event.damage for event in match.play if isinstance(event, Fight))
        # A few scores are a scoreboard, which says nothing of any one life.
        self._has_scores = 2 * logged[Score] > logged[Kill]

    def hear(self, event: Event) -> None:
        if isinstance(event, Fight):
            self._fight(event)
        elif isinstance(event, Score):
            if self._has_scores:
                self._living[event.slot].totals["points"] += event.score - self._scores[event.slot]
                self._scores[event.slot] = event.score
        elif isinstance(event, PlayerEvent):
            self._living[event.slot].act(event, seconds(event))

    def shut_down(self, now: float) -> list[Life]:
        last = (self._life(slot, now, "shutdown") for slot in range(len(self._people)))
        return self._ended + [life for life in last if life.features["lifespan_s"] > 0]

    def _fight(self, event: Fight) -> None:
        attacker = None if event.attacker is None else self._living[event.attacker]
        victim, now = self._living[event.victim], seconds(event)
        damage = (event.damage or 0.0) if self._has_damage else 1.0
        if isinstance(event, Hurt):
            victim.take_hit(event, attacker, damage + (event.armor or 0.0), now)
            return
        if damage:
            victim.take_hit(event, attacker, damage, now)
        scorer = attacker or victim
        if not self._has_scores:
            scorer.totals["points"] += -1 if scorer is victim else 1
        victim.stand(now)
        # The paper knows three ends to a life, and a fall is a suicide.
        self._ended.append(self._life(event.victim, now, "self" if scorer is victim else "enemy"))
        self._living[event.victim] = _Living(now)

    def _life(self, slot: int, now: float, ended_by: str) -> Life:
        living = self._living[slot]
        spans = (min(end, now) - max(start, living.began_s) for start, end in self._people[slot].intervals)
        ends = {f"deaths_by_{end}": float(end == ended_by) for end in ("enemy", "self", "shutdown")}
        return Life(slot, living.describe() | ends | {"lifespan_s": sum(max(span, 0.0) for span in spans)})
