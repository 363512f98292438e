"""How someone fights: weapons, where hits land, the rhythm of fights, and how they die."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import inf, log2

from sidecar.events import Event, Fight, Hurt, Kill
from sidecar.features.family import Listener, Party
from sidecar.features.tally import Tally, gaps
from sidecar.play.stay import Stay

ENGAGEMENT_S = 4.0
TIMED_GROUPS = frozenset({"blow_gap", "return_to_fight", "follow_up"})
"""These mean nothing on a log with no clock."""

_FOLLOW_UPS = [
    [f"follow_up:{weapon} weapon, {fight} fight" for fight in ("another", "same")]
    for weapon in ("another", "same")
]
_blow_gap = gaps("blow_gap")
_return_to_fight = gaps("return_to_fight")


@dataclass(slots=True)
class _Fighter:
    struck_at: float = -inf
    weapon: str = ""
    target: int | None = None
    killer: int | None = None
    died_at: float | None = None
    """None once they have struck again."""


@lru_cache(maxsize=4096)
def _blow(weapon: str, means: str, location: str, damage: float | None) -> tuple[str, ...]:
    names = ["rate:blows", f"means:{means or 'direct'}"]
    if weapon:
        # The parts let a rifle count as the same rifle with another sight.
        names += [f"weapon:{weapon}", *(f"weapon_part:{part}" for part in weapon.split("_"))]
    if location:
        names.append(f"hits:{location}")
    if damage:
        names.append(f"damage:{round(2 ** (int(2 * log2(max(damage, 1.0))) / 2))}")
    return tuple(names)


class Combat(Tally):
    """A blow is a hit or a kill of another player. The group `rate` counts what is best read per minute."""

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._fighters: defaultdict[int, _Fighter] = defaultdict(_Fighter)

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {Hurt: self._on_hurt, Kill: self._on_kill}

    def _on_hurt(self, event: Fight, attacker: Party, victim: Stay, now: float) -> None:
        if attacker is None or attacker is victim:
            self._windows[victim.index].total["rate:self_harm" if attacker else "rate:accidents"] += 1.0
        else:
            self._strike(event, attacker, victim, now)

    def _on_kill(self, event: Fight, attacker: Party, victim: Stay, now: float) -> None:
        suffered, fallen = self._windows[victim.index].total, self._fighters[victim.index]
        fallen.died_at = now
        if attacker is None or attacker is victim:
            suffered["rate:suicides" if attacker else "rate:fatal_accidents"] += 1.0
            suffered[f"death:{event.weapon or 'accident'}"] += 1.0
            return
        self._strike(event, attacker, victim, now)
        dealt = self._windows[attacker.index].total
        dealt["rate:kills"] += 1.0
        if self._fighters[attacker.index].killer == victim.index:
            dealt["rate:revenges"] += 1.0
        fallen.killer = attacker.index
        suffered["rate:deaths"] += 1.0
        suffered["death:another player"] += 1.0

    def _strike(self, event: Fight, attacker: Stay, victim: Stay, now: float) -> None:
        dealt, suffered = self._windows[attacker.index].total, self._windows[victim.index].total
        for name in _blow(event.weapon, event.means, event.location, event.damage):
            dealt[name] += 1.0
        suffered["rate:blows_taken"] += 1.0
        if event.location:
            suffered[f"wounds:{event.location}"] += 1.0
        fighter, opponent = self._fighters[attacker.index], self._fighters[victim.index]
        if fighter.target is not None:
            pause = now - fighter.struck_at
            dealt[_blow_gap(pause)] += 1.0
            same_fight = fighter.target == victim.index and pause < ENGAGEMENT_S
            dealt[_FOLLOW_UPS[event.weapon == fighter.weapon][same_fight]] += 1.0
        if fighter.died_at is not None:
            dealt[_return_to_fight(now - fighter.died_at)] += 1.0
        if opponent.target == attacker.index and now - opponent.struck_at < ENGAGEMENT_S:
            dealt["rate:blows_returned"] += 1.0
            suffered["rate:blows_answered"] += 1.0
        fighter.struck_at, fighter.weapon, fighter.target = now, event.weapon, victim.index
        fighter.died_at = None
