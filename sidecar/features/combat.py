"""How someone fights and dies, and what they choose to fight with: class, purchases and grenades."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import dist, log2

from sidecar.events import Assist, ClassChange, Event, Fight, Heal, Hurt, Kill, Purchase, Throw
from sidecar.features.base import Listener, Participant, PlayerFeatures, bands, gaps
from sidecar.features.engagements import Engagements
from sidecar.match.session import PlayerSession

SHOPPING_S = 30.0
"""A purchase this long after the last begins a new round's shopping."""

_FOLLOW_UPS = [
    [f"follow_up:{weapon} weapon, {fight} fight" for fight in ("another", "same")]
    for weapon in ("another", "same")
]
_blow_gap = gaps("blow_gap")
_return_to_fight = gaps("return_to_fight")
_range = bands("range", (150, 400, 800, 1400), ("point-blank", "close", "medium", "long", "very long"))


@dataclass(slots=True)
class _Fighter:
    struck_at: float = 0.0
    weapon: str = ""
    target: int | None = None
    killer: int | None = None
    died_at: float | None = None
    """None once they have struck again."""


@lru_cache(maxsize=4096)
def _blow(weapon: str, means: str, location: str, damage: float | None) -> tuple[tuple[str, ...], str]:
    """What it counts as for the attacker, and the victim's wound if the log says where it landed."""
    names = ["rate:blows", f"means:{means or 'direct'}"]
    if weapon:
        # The parts let a rifle count as the same rifle with another sight.
        names += [f"weapon:{weapon}", *(f"weapon_part:{part}" for part in weapon.split("_"))]
    if location:
        names.append(f"hits:{location}")
    if damage:
        names.append(f"damage:{round(2 ** (int(2 * log2(max(damage, 1.0))) / 2))}")
    return tuple(names), location and f"wounds:{location}"


class Combat(PlayerFeatures):
    """A blow is a hit or a kill of another player. The group `rate` counts what is best read per minute."""

    uses = (Engagements,)
    TIMED_GROUPS = frozenset({"blow_gap", "return_to_fight", "follow_up"})

    def __init__(self, periods: int, engagements: Engagements) -> None:
        super().__init__(periods)
        self._engagements = engagements
        self._fighters: defaultdict[int, _Fighter] = defaultdict(_Fighter)

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {Hurt: self._on_blow, Kill: self._on_kill}

    def kills(self, session_index: int) -> int:
        return round(self.counts(session_index).get("rate:kills", 0))

    def deaths(self, session_index: int) -> int:
        """Suicides and accidents are included."""
        counts = self.counts(session_index)
        return round(sum(counts.get(f"rate:{how}", 0) for how in ("deaths", "suicides", "fatal_accidents")))

    def _on_kill(self, event: Fight, attacker: Participant, victim: PlayerSession, now: float) -> None:
        fallen = self._fighters[victim.index]
        suffered, fallen.died_at = self._counts[victim.index], now
        if attacker is None or attacker is victim:
            suffered["rate:suicides" if attacker else "rate:fatal_accidents"] += 1.0
            suffered[f"death:{event.weapon or 'accident'}"] += 1.0
            return
        self._on_blow(event, attacker, victim, now)
        fighter = self._fighters[attacker.index]
        self._counts[attacker.index]["rate:kills"] += 1.0
        if fighter.killer == victim.index:
            self._counts[attacker.index]["rate:revenges"] += 1.0
        fallen.killer = attacker.index
        suffered["rate:deaths"] += 1.0
        suffered["death:another player"] += 1.0
        # The rates alone mix up skill with how much someone fights.
        self._counts[attacker.index]["fight_result:won"] += 1.0
        suffered["fight_result:lost"] += 1.0
        if event.weapon:
            suffered[f"killed_by:{event.weapon}"] += 1.0

    def _on_blow(self, event: Fight, attacker: Participant, victim: PlayerSession, now: float) -> None:
        opponent = self._fighters[victim.index]
        if attacker is None or attacker is victim:
            self._counts[victim.index]["rate:self_harm" if attacker else "rate:accidents"] += 1.0
            return
        fighter = self._fighters[attacker.index]
        dealt, suffered = self._counts[attacker.index], self._counts[victim.index]
        names, wound = _blow(event.weapon, event.means, event.location, event.damage)
        for name in names:
            dealt[name] += 1.0
        suffered["rate:blows_taken"] += 1.0
        if wound:
            suffered[wound] += 1.0
        if event.attacker_position and event.victim_position:
            dealt[_range(dist(event.attacker_position, event.victim_position))] += 1.0
        if fighter.target is not None:
            pause = now - fighter.struck_at
            dealt[_blow_gap(pause)] += 1.0
            same_fight = (
                fighter.target == victim.index
                and self._engagements.newest[attacker.index, victim.index].hits > 1
            )
            dealt[_FOLLOW_UPS[event.weapon == fighter.weapon][same_fight]] += 1.0
        if fighter.died_at is not None:
            dealt[_return_to_fight(now - fighter.died_at)] += 1.0
        if opponent.target == attacker.index and self._engagements.is_under_way(
            (victim.index, attacker.index), now
        ):
            dealt["rate:blows_returned"] += 1.0
            suffered["rate:blows_answered"] += 1.0
        fighter.struck_at, fighter.weapon, fighter.target = now, event.weapon, victim.index
        fighter.died_at = None


class Tactics(PlayerFeatures):
    """A class counts once for each kill, assist and death in it, so one that was only clicked on does not."""

    needs = (ClassChange, Purchase, Throw, Heal, Assist)

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._roles: dict[int, str] = {}
        self._bought: dict[int, tuple[str, float]] = {}

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {
            ClassChange: self._on_class,
            Purchase: self._on_purchase,
            Throw: self._on_throw,
            Heal: self._on_heal,
            Assist: self._on_assist,
            Kill: self._on_kill,
        }

    def _on_class(self, event: ClassChange, actor: PlayerSession, _: Participant, __: float) -> None:
        self._roles[actor.index] = event.role

    def _on_purchase(self, event: Purchase, actor: PlayerSession, _: Participant, now: float) -> None:
        counts, last = self._counts[actor.index], self._bought.get(actor.index)
        counts[f"buys:{event.item}"] += 1.0
        if last is None or now - last[1] > SHOPPING_S:
            counts[f"first_buy:{event.item}"] += 1.0
        else:
            counts[f"buy_order:{event.item} right after {last[0]}"] += 1.0
        self._bought[actor.index] = event.item, now

    def _on_throw(self, event: Throw, actor: PlayerSession, _: Participant, __: float) -> None:
        counts = self._counts[actor.index]
        counts[f"throws:{event.item}"] += 1.0
        counts["rate:throws"] += 1.0

    def _on_heal(self, _: Heal, actor: PlayerSession, __: Participant, ___: float) -> None:
        self._counts[actor.index]["rate:heals"] += 1.0

    def _on_assist(self, _: Assist, actor: PlayerSession, __: Participant, ___: float) -> None:
        self._counts[actor.index]["rate:assists"] += 1.0
        self._count_role(actor)

    def _on_kill(self, _: Kill, attacker: Participant, victim: PlayerSession, __: float) -> None:
        if attacker is not None and attacker is not victim:
            self._count_role(attacker)
            self._count_role(victim)

    def _count_role(self, session: PlayerSession) -> None:
        if role := self._roles.get(session.index):
            self._counts[session.index][f"class:{role}"] += 1.0
