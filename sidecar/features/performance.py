"""What each player has achieved in the match: whom they hit and killed, and what they collected."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec import Struct

from sidecar.events import (
    Assist,
    Award,
    Event,
    Fight,
    FlagCapture,
    FlagReturned,
    Heal,
    Hurt,
    Kill,
    Pickup,
    TeamScore,
)
from sidecar.features.base import FeatureExtractor, Listener, Participant
from sidecar.features.engagements import Engagements
from sidecar.features.window import MAX_NAMES, SlidingCounts
from sidecar.match.session import PlayerSession

MAX_ITEMS = 64
_FULL_HEALTH = 100.0
_USUAL_DAMAGE = 30.0
"""What a hit is taken to do where the log gives no amount."""
_MOST_HEALTHS_A_HEAL = 5.0
_HEAD = frozenset({"head", "helmet", "neck"})


class Harm(Struct, gc=False):
    """What one session did to another. `damage` is in full healths, so that overkill earns nothing."""

    kills: int = 0
    damage: float = 0.0
    head_hits: int = 0
    engagements: int = 0


class Performance(FeatureExtractor):
    """`first_fight` and `team_scores` are no counts, so they are always those of the whole match."""

    uses = (Engagements,)

    def __init__(self, periods: int, engagements: Engagements) -> None:
        super().__init__(periods)
        self._engagements = engagements
        self.first_fight: float | None = None
        self._harm = SlidingCounts[tuple[int, int, bool], str](periods)
        self._feats, self._healing = SlidingCounts[int, str](periods), SlidingCounts[int, str](periods)
        self._scores: dict[str, float] = {}
        self._captures: dict[str, float] = {}
        self._items: defaultdict[int, set[str]] = defaultdict(set)

    @property
    def harm(self) -> dict[tuple[int, int, bool], Harm]:
        """By attacker, victim and whether they wore the same colours, which matters only in team modes."""
        return {
            pair: Harm(int(n["kills"]), n["damage"], int(n["head_hits"]), int(n["engagements"]))
            for pair, n in self._harm.totals.items()
        }

    @property
    def feats(self) -> Mapping[int, Mapping[str, float]]:
        """By session: `suicides`, `objectives`, `awards`, `assists`, `item_variety` and `took_<kind>`."""
        return self._feats.totals

    @property
    def healing(self) -> dict[int, float]:
        """By session, in full healths."""
        return {index: counts["healed"] for index, counts in self._healing.totals.items()}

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
            Award: self._on_feat,
            FlagCapture: self._on_capture,
            FlagReturned: self._on_feat,
            TeamScore: self._on_team_score,
        }

    def _on_fight(self, event: Fight, attacker: Participant, victim: PlayerSession, now: float) -> None:
        fatal = type(event) is Kill
        if attacker is None or attacker is victim:
            self._feats[victim.index]["suicides"] += fatal
            return
        if self.first_fight is None:
            self.first_fight = now
        allied = attacker.team is not None and attacker.team == victim.team
        harm = self._harm[attacker.index, victim.index, allied]
        harm["kills"] += fatal
        if fatal and event.damage is None:
            # Where hits are logged too, this one has been counted.
            harm["head_hits"] += event.means == "headshot" and not harm["engagements"]
            return
        damage = _USUAL_DAMAGE if event.damage is None else event.damage
        harm["damage"] += damage / _FULL_HEALTH if damage < _FULL_HEALTH else 1.0
        if event.location in _HEAD if event.location else event.means == "headshot":
            harm["head_hits"] += 1
        if self._engagements.newest[attacker.index, victim.index].hits == 1:
            harm["engagements"] += 1

    def _on_pickup(self, event: Pickup, actor: PlayerSession, _: Participant, __: float) -> None:
        feats, items = self._feats[actor.index], self._items[actor.index]
        feats["took_" + event.kind] += 1
        if event.item not in items and len(items) < MAX_ITEMS:
            items.add(event.item)
            feats["item_variety"] += 1

    def _on_assist(self, _: Assist, actor: PlayerSession, __: Participant, ___: float) -> None:
        self._feats[actor.index]["assists"] += 1

    def _on_heal(self, event: Heal, actor: PlayerSession, _: Participant, __: float) -> None:
        amount = _USUAL_DAMAGE if event.amount is None else event.amount
        self._healing[actor.index]["healed"] += min(_MOST_HEALTHS_A_HEAL, amount / _FULL_HEALTH)

    def _on_feat(self, event: Event, actor: Participant, _: Participant, __: float) -> None:
        if actor is not None:
            self._feats[actor.index]["awards" if type(event) is Award else "objectives"] += 1

    def _on_capture(self, event: FlagCapture, actor: PlayerSession, _: Participant, now: float) -> None:
        self._on_feat(event, actor, None, now)
        if actor.team is not None and (actor.team in self._captures or len(self._captures) < MAX_NAMES):
            self._captures[actor.team] = self._captures.get(actor.team, 0.0) + 1

    def _on_team_score(self, event: TeamScore, _: Participant, __: Participant, ___: float) -> None:
        if event.team in self._scores or len(self._scores) < MAX_NAMES:
            self._scores[event.team] = event.score
