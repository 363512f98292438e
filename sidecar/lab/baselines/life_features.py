"""Table 3 of VanderKnyff and others for each life, as far as a log supplies it."""

from collections import Counter
from dataclasses import dataclass
from itertools import count

from sidecar.events import Event, Fight, Hurt, Join, Kill, PlayerEvent, Score, Spawn
from sidecar.features.vitals import Vitals
from sidecar.lab.recorded import RecordedMatch, seconds
from sidecar.match.session import PlayerSession


@dataclass(frozen=True, slots=True)
class Life:
    slot: int
    features: dict[str, float]
    """One that is absent is zero."""


@dataclass(slots=True)
class _Living:
    session: PlayerSession
    """Each life is a stay of its own to `Vitals`, so that its sums start afresh."""
    began_s: float
    points: float = 0.0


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
        self._people, self._vitals, self._serial = match.people, Vitals(periods=1), count()
        self._listeners = self._vitals.listeners()
        self._living = [self._born(0.0) for _ in match.people]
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
                self._living[event.slot].points += event.score - self._scores[event.slot]
                self._scores[event.slot] = event.score
        elif isinstance(event, PlayerEvent):
            if isinstance(event, Spawn):
                self._living[event.slot].began_s = seconds(event)
            self._tell(event, self._living[event.slot], None)

    def shut_down(self, now: float) -> list[Life]:
        last = (self._life(slot, now, by_shutdown=True) for slot in range(len(self._people)))
        return self._ended + [life for life in last if life.features["lifespan_s"] > 0]

    def _fight(self, event: Fight) -> None:
        attacker = None if event.attacker is None else self._living[event.attacker]
        victim = self._living[event.victim]
        if damage := event.damage if self._has_damage else 1.0:
            armor = event.armor if isinstance(event, Hurt) else None
            hit = Hurt(
                event.t, event.victim, event.attacker, event.weapon, event.means, damage=damage, armor=armor
            )
            self._tell(hit, attacker, victim)
        elif isinstance(event, Hurt):
            self._tell(event, attacker, victim)
        if isinstance(event, Kill):
            self._tell(event, attacker, victim)
            if not self._has_scores:
                scorer = attacker or victim
                scorer.points += -1 if scorer is victim else 1
            self._ended.append(self._life(event.victim, seconds(event), by_shutdown=False))
            self._living[event.victim] = self._born(seconds(event))

    def _tell(self, event: Event, actor: _Living | None, victim: _Living | None) -> None:
        if listener := self._listeners.get(type(event)):
            listener(event, actor and actor.session, victim and victim.session, seconds(event))

    def _born(self, now: float) -> _Living:
        return _Living(PlayerSession(next(self._serial), Join(now, 0, ""), now), now)

    def _life(self, slot: int, now: float, *, by_shutdown: bool) -> Life:
        living = self._living[slot]
        spans = (min(end, now) - max(start, living.began_s) for start, end in self._people[slot].intervals)
        features = self._vitals.describe(living.session.index)
        # The paper knows three ends to a life, and a fall is a suicide.
        features["deaths_by_self"] = features.get("deaths_by_self", 0.0) + features.pop(
            "deaths_by_world", 0.0
        )
        features["deaths_by_shutdown"] = float(by_shutdown)
        features["lifespan_s"] = sum(max(span, 0.0) for span in spans)
        features["points"] = living.points
        return Life(slot, features)
