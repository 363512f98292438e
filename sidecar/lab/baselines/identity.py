"""The baseline: section 4.1 of VanderKnyff and others, which names the player of one life.

A life is described by their Table 3, as far as a log supplies it. The classifier is one-against-all
LogitBoost over decision stumps (Friedman, Hastie and Tibshirani, 2000).
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from statistics import fmean
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit, log_expit, softmax
from sklearn.feature_extraction import DictVectorizer

from sidecar.analysis.roster import Floats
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
from sidecar.lab.recorded import Person, RecordedMatch, seconds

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


ROUNDS = 20
MAX_STEP = 4.0
"""A Newton step is unbounded where the model is sure and wrong.

Clipping the working response instead would drive the odds of every small class towards zero.
"""
_MIN_WEIGHT = 1e-10


@dataclass(frozen=True, slots=True)
class _Stumps:
    """One for each class."""

    feature: NDArray[np.intp]
    threshold: Floats
    below: Floats
    above: Floats

    def __call__(self, samples: Floats) -> Floats:
        return np.where(samples[:, self.feature] <= self.threshold, self.below, self.above)


@dataclass(frozen=True, slots=True)
class _Axis:
    """A feature, the thresholds between its values, and which samples have each value."""

    feature: int
    thresholds: Floats
    having: csr_array


@dataclass(frozen=True, slots=True)
class LogitBoost:
    rounds: tuple[_Stumps, ...]

    @classmethod
    def fit(cls, samples: Floats, labels: NDArray[np.intp], rounds: int = ROUNDS) -> Self:
        """`labels` count from 0. Every class is boosted against the rest, all in the same arrays."""
        is_class = labels[:, None] == np.arange(labels.max() + 1)
        axes, log_odds, fitted = list(_axes(samples)), np.zeros(is_class.shape), []
        for _ in range(rounds):
            p = expit(log_odds)
            weights = np.maximum(p * (1 - p), _MIN_WEIGHT)
            response = (is_class - p) / weights
            fitted.append(_least_squares(axes, response, weights))
            log_odds += fitted[-1](samples)
        return cls(tuple(fitted))

    def log_odds(self, samples: Floats) -> Floats:
        """Of each class against the rest. This is the usual 2F, where a round adds half a stump to F."""
        total: Floats = np.sum([stumps(samples) for stumps in self.rounds], axis=0)
        return total

    def probabilities(self, samples: Floats) -> Floats:
        """Each class's chance against the rest, scaled so that a sample's add up to 1."""
        scaled: Floats = softmax(log_expit(self.log_odds(samples)), axis=1)
        return scaled


def _axes(samples: Floats) -> Iterator[_Axis]:
    count = len(samples)
    for feature, column in enumerate(samples.T):
        values, ranks = np.unique(column, return_inverse=True)
        if len(values) > 1:
            having = csr_array((np.ones(count), (ranks, np.arange(count))))
            yield _Axis(feature, (values[:-1] + values[1:]) / 2, having)


def _least_squares(axes: list[_Axis], response: Floats, weights: Floats) -> _Stumps:
    """The best of all splits for each class, or a constant if nothing varies."""
    weighted, classes = weights * response, np.arange(response.shape[1])
    mean = weighted.sum(axis=0) / weights.sum(axis=0)
    best = _Stumps(np.zeros_like(classes), np.full(len(classes), np.inf), mean, mean.copy())
    best_gain = np.full(len(classes), -np.inf)
    for axis in axes:
        sum_below, sum_above = _either_side(axis.having @ weighted)
        weight_below, weight_above = _either_side(axis.having @ weights)
        below, above = sum_below / weight_below, sum_above / weight_above
        gains = below * sum_below + above * sum_above
        split = gains.argmax(axis=0)
        better = gains[split, classes] > best_gain
        at = split[better], classes[better]
        best_gain[better], best.below[better], best.above[better] = gains[at], below[at], above[at]
        best.feature[better], best.threshold[better] = axis.feature, axis.thresholds[split[better]]
    for leaves in (best.below, best.above):
        leaves.clip(-MAX_STEP, MAX_STEP, out=leaves)
    return best


def _either_side(by_value: Floats) -> tuple[Floats, Floats]:
    """Summed from each end, because a difference of sums would lose the smallest weights."""
    return by_value.cumsum(axis=0)[:-1], by_value[::-1].cumsum(axis=0)[-2::-1]


BOTS = "AI"
_LEAST_CHANCE = 1e-12


def label(person: Person, *, bots_apart: bool = False) -> str | None:
    """Their class. None under a default name, which is nobody in particular."""
    if person.bot and not bots_apart:
        return BOTS
    return person.id if person.lasting else None


class PaperClassifier:
    def __init__(self, labelled: Iterable[tuple[str, Life]]) -> None:
        labels, lives = zip(*labelled, strict=True)
        self.classes: list[str] = sorted(set(labels))
        number = {name: at for at, name in enumerate(self.classes)}
        self._columns = DictVectorizer(sparse=False)
        samples = self._columns.fit_transform([life.features for life in lives])
        self._model = LogitBoost.fit(samples, np.array([number[name] for name in labels]))

    def name_each(self, lives: Sequence[Life]) -> list[str]:
        """As published: one guess for each life."""
        return [self.classes[at] for at in self._chances(lives).argmax(axis=1)] if lives else []

    def pooled(self, lives: Sequence[Life]) -> dict[str, float]:
        """Beyond the paper: each player's mean chance over one person's lives, best first."""
        players = [at for at, name in enumerate(self.classes) if name != BOTS]
        if not lives or not players:
            return {}
        chances = self._chances(lives)[:, players].mean(axis=0) + _LEAST_CHANCE
        chances /= chances.sum()
        return {self.classes[players[at]]: float(chances[at]) for at in np.argsort(-chances, kind="stable")}

    def _chances(self, lives: Sequence[Life]) -> Floats:
        return self._model.probabilities(self._columns.transform([life.features for life in lives]))
