"""What someone chooses: their class, what they buy and throw, their range, and how well they aim."""

from bisect import bisect
from collections.abc import Mapping
from math import dist

from sidecar.events import Assist, ClassChange, Event, Fight, Fire, Heal, Hurt, Kill, Purchase, ShotHit, Throw
from sidecar.features.base import Listener, Party, Tally
from sidecar.match.session import PlayerSession

SHOPPING_S = 30.0
"""A purchase this long after the last begins a new round's shopping."""
_RANGE_EDGES = (150.0, 400.0, 800.0, 1400.0)
"""In Half-Life and Quake units, of which a player is about 70 tall."""
_RANGES = ("point-blank", "close", "medium", "long", "very long")


class Tactics(Tally):
    """A class counts once for each kill, assist and death in it, so one that was only clicked on does not."""

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._roles: dict[int, str] = {}
        self._bought: dict[int, tuple[str, float]] = {}
        self._hits_logged = False

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {
            ClassChange: self._on_class,
            Purchase: self._on_purchase,
            Throw: self._on_throw,
            Fire: self._on_shot,
            ShotHit: self._on_shot,
            Heal: self._on_heal,
            Assist: self._on_assist,
            Hurt: self._on_fight,
            Kill: self._on_fight,
        }

    def counts(self, session_index: int) -> Mapping[str, float]:
        """Shots become a group for each weapon, `aim/<weapon>`, if the log says which of them hit."""
        raw, counts = super().counts(session_index), {}
        for name, count in raw.items():
            group, _, weapon = name.partition(":")
            if group not in ("fired", "landed"):
                counts[name] = count
            elif group == "fired" and self._hits_logged:
                hits = min(raw.get(f"landed:{weapon}", 0.0), count)
                outcomes = {f"aim/{weapon}:hits": hits, f"aim/{weapon}:misses": count - hits}
                counts |= {outcome: n for outcome, n in outcomes.items() if n}
        return counts

    def _on_class(self, event: ClassChange, actor: PlayerSession, _: Party, __: float) -> None:
        self._roles[actor.index] = event.role

    def _on_purchase(self, event: Purchase, actor: PlayerSession, _: Party, now: float) -> None:
        counts, last = self._counts[actor.index], self._bought.get(actor.index)
        counts[f"buys:{event.item}"] += 1.0
        if last is None or now - last[1] > SHOPPING_S:
            counts[f"first_buy:{event.item}"] += 1.0
        else:
            counts[f"buy_order:{event.item} right after {last[0]}"] += 1.0
        self._bought[actor.index] = event.item, now

    def _on_throw(self, event: Throw, actor: PlayerSession, _: Party, __: float) -> None:
        counts = self._counts[actor.index]
        counts[f"throws:{event.item}"] += 1.0
        counts["rate:throws"] += 1.0

    def _on_shot(self, event: Fire | ShotHit, actor: PlayerSession, _: Party, __: float) -> None:
        landed = type(event) is ShotHit
        self._hits_logged |= landed
        weapon = event.weapon.replace(":", " ")
        self._counts[actor.index][f"{'landed' if landed else 'fired'}:{weapon}"] += 1.0

    def _on_heal(self, _: Heal, actor: PlayerSession, __: Party, ___: float) -> None:
        self._counts[actor.index]["rate:heals"] += 1.0

    def _on_assist(self, _: Assist, actor: PlayerSession, __: Party, ___: float) -> None:
        self._counts[actor.index]["rate:assists"] += 1.0
        self._count_role(actor)

    def _on_fight(self, event: Fight, attacker: Party, victim: PlayerSession, _: float) -> None:
        if attacker is None or attacker is victim:
            return
        if self._roles and type(event) is Kill:
            self._count_role(attacker)
            self._count_role(victim)
        if event.attacker_position and event.victim_position:
            reach = _RANGES[bisect(_RANGE_EDGES, dist(event.attacker_position, event.victim_position))]
            self._counts[attacker.index][f"range:{reach}"] += 1.0

    def _count_role(self, session: PlayerSession) -> None:
        if role := self._roles.get(session.index):
            self._counts[session.index][f"class:{role}"] += 1.0
