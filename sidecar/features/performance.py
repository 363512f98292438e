"""What each player has achieved in the match: whom they hit and killed, and what they collected."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from math import inf

from msgspec import Struct

from sidecar.events import (
    Assist,
    Award,
    Event,
    Fight,
    Fire,
    FlagCapture,
    FlagReturned,
    Heal,
    Hurt,
    Kill,
    Pickup,
    ShotHit,
    TeamScore,
)
from sidecar.features.base import FeatureExtractor, Listener, Party
from sidecar.features.window import MAX_KEYS
from sidecar.match.session import PlayerSession

ENGAGEMENT_GAP_S = 3.0
MAX_ITEMS = 64
_FULL_HEALTH = 100.0
_USUAL_DAMAGE = 30.0
"""What a hit is taken to do where the log gives no amount."""
_MOST_HEALTHS_A_HEAL = 5.0
_HEAD = frozenset({"head", "helmet", "neck"})


class Harm(Struct, gc=False):
    """What one stay did to another. `damage` is in full healths, so that overkill earns nothing."""

    kills: int = 0
    damage: float = 0.0
    head_hits: int = 0
    engagements: int = 0
    last_hit: float = -inf


class Performance(FeatureExtractor):
    """Totals for the whole match, since a rating has no reason to forget its first minutes."""

    windowed = False

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self.first_fight: float | None = None
        self.harm: defaultdict[tuple[int, int, bool], Harm] = defaultdict(Harm)
        """By attacker, victim and whether they wore the same colours, which matters only in team modes."""
        self.feats: defaultdict[int, Counter[str]] = defaultdict(Counter)
        """By stay: `suicides`, `objectives`, `awards`, `assists`, `item_variety`, `took_<kind>`."""
        self.healing: defaultdict[int, float] = defaultdict(float)
        """By stay, in full healths."""
        self.shots: Counter[tuple[int, str]] = Counter()
        self.shots_hit: Counter[tuple[int, str]] = Counter()
        """Like `shots`, by stay and weapon. Empty if the log does not say which shots hit."""
        self._scores: dict[str, float] = {}
        self._captures: dict[str, float] = {}
        self._items: defaultdict[int, set[str]] = defaultdict(set)

    @property
    def team_scores(self) -> Mapping[str, float]:
        """The latest that the log gave or, if it gave none, flags captured."""
        return self._scores or self._captures

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {
            Hurt: self._on_fight,
            Kill: self._on_fight,
            Pickup: self._on_pickup,
            Assist: self._on_assist,
            Heal: self._on_heal,
            Fire: self._on_shot,
            ShotHit: self._on_shot,
            Award: self._on_feat,
            FlagCapture: self._on_capture,
            FlagReturned: self._on_feat,
            TeamScore: self._on_team_score,
        }

    def roll(self, now: float) -> None:
        """Nothing here expires."""

    def _on_fight(self, event: Fight, attacker: Party, victim: PlayerSession, now: float) -> None:
        fatal = type(event) is Kill
        if attacker is None or attacker is victim:
            self.feats[victim.index]["suicides"] += fatal
            return
        if self.first_fight is None:
            self.first_fight = now
        allied = attacker.team is not None and attacker.team == victim.team
        harm = self.harm[attacker.index, victim.index, allied]
        harm.kills += fatal
        if fatal and event.damage is None:
            # Where hits are logged too, this one has been counted.
            harm.head_hits += event.means == "headshot" and not harm.engagements
            return
        damage = _USUAL_DAMAGE if event.damage is None else event.damage
        harm.damage += damage / _FULL_HEALTH if damage < _FULL_HEALTH else 1.0
        if event.location in _HEAD if event.location else event.means == "headshot":
            harm.head_hits += 1
        if now - harm.last_hit > ENGAGEMENT_GAP_S:
            harm.engagements += 1
        harm.last_hit = now

    def _on_pickup(self, event: Pickup, actor: PlayerSession, _: Party, __: float) -> None:
        feats, items = self.feats[actor.index], self._items[actor.index]
        feats["took_" + event.kind] += 1
        if event.item not in items and len(items) < MAX_ITEMS:
            items.add(event.item)
            feats["item_variety"] += 1

    def _on_assist(self, _: Assist, actor: PlayerSession, __: Party, ___: float) -> None:
        self.feats[actor.index]["assists"] += 1

    def _on_heal(self, event: Heal, actor: PlayerSession, _: Party, __: float) -> None:
        amount = _USUAL_DAMAGE if event.amount is None else event.amount
        self.healing[actor.index] += min(_MOST_HEALTHS_A_HEAL, amount / _FULL_HEALTH)

    def _on_shot(self, event: Fire | ShotHit, actor: PlayerSession, _: Party, __: float) -> None:
        counts, key = self.shots if type(event) is Fire else self.shots_hit, (actor.index, event.weapon)
        if key in counts or len(counts) < MAX_KEYS:
            counts[key] += 1

    def _on_feat(self, event: Event, actor: Party, _: Party, __: float) -> None:
        if actor is not None:
            self.feats[actor.index]["awards" if type(event) is Award else "objectives"] += 1

    def _on_capture(self, event: FlagCapture, actor: PlayerSession, _: Party, now: float) -> None:
        self._on_feat(event, actor, None, now)
        if actor.team is not None and (actor.team in self._captures or len(self._captures) < MAX_KEYS):
            self._captures[actor.team] = self._captures.get(actor.team, 0.0) + 1

    def _on_team_score(self, event: TeamScore, _: Party, __: Party, ___: float) -> None:
        if event.team in self._scores or len(self._scores) < MAX_KEYS:
            self._scores[event.team] = event.score
