"""Fits rapid skill models, and measures them on people that they were not fitted on."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm, rankdata

from sidecar.analysis.skill.features import FEATURES, Array, EvidenceSource
from sidecar.analysis.skill.model import RapidModel, model_for, model_name, own_model
from sidecar.analysis.skill.rating import REGULAR_MATCHES
from sidecar.analysis.skill.train import Examples, ModelComparison, contest, deal, fit, left_out, spearman
from sidecar.errors import SidecarError
from sidecar.lab.skill.examples import GameExamples
from sidecar.records import Fitted
from sidecar.state import StateCache, tombstone
from sidecar.store import Store

MIN_PEOPLE = 6
_REPORTED_S = (30.0, 60.0, 180.0, inf)
_INTERVAL_80 = 1.2816
_MARK_WEIGHTS = {10.0: 0.3, inf: 0.3}
"""The model is for the first minutes. The earliest look and the last mainly teach it how sure to be."""


@dataclass(frozen=True, slots=True)
class Lessons:
    """Examples, with how far into its match each was taken and the number of its game."""

    examples: Examples
    mark_s: Array
    game: NDArray[np.int_]

    @property
    def people(self) -> int:
        return len(np.unique(self.examples.person))


@dataclass(frozen=True, slots=True)
class Figure:
    """`covered` is how often the 80% interval held the label."""

    mark_s: float
    looks: int
    spearman: float
    covered: float

    def __str__(self) -> str:
        when = "whole match" if self.mark_s == inf else f"{self.mark_s:.0f} s"
        return (
            f"{when:>12}: Spearman {self.spearman:5.2f}, "
            f"80% interval right {self.covered:4.0%} of the time ({self.looks} samples)"
        )


@dataclass(frozen=True, slots=True)
class Trained:
    """`model` lacks any source that said nothing about the people left out, or less than the one in use."""

    game: str
    model: RapidModel
    people: Mapping[EvidenceSource, int]
    figures: Mapping[EvidenceSource, Sequence[Figure]]
    contests: Mapping[EvidenceSource, ModelComparison]


def train(
    games: Sequence[GameExamples], labels: Mapping[str, float] | None, state_cache: StateCache | None = None
) -> list[Trained]:
    """A model for each game with enough people. Without `labels`, long-run ratings are the labels.

    `knowledge` has the models in use, to compare with.
    """
    trained, most = [], 0
    for game in games:
        parts, people, reports, contests = {}, {}, {}, {}
        in_use = model_for(state_cache or StateCache(), game.name)
        for source in FEATURES:
            taught = lessons([game], source, labels)
            most = max(most, taught.people if taught else 0)
            if taught is None or taught.people < MIN_PEOPLE:
                continue
            if np.ptp(taught.examples.skill) == 0:
                raise SidecarError("everyone has the same skill label, so there is nothing to learn")
            people[source] = taught.people
            unseen = left_out(taught.examples, deal(taught.examples))
            reports[source] = list(figures(taught, *unseen))
            contests[source] = contest(taught.examples, unseen, in_use.parts.get(source))
            if np.mean([figure.spearman for figure in reports[source]]) > 0 and not contests[source].lost:
                parts[source] = fit(taught.examples)
        if reports:
            trained.append(
                Trained(game.name, RapidModel(1, parts, labelled=bool(labels)), people, reports, contests)
            )
    if not trained:
        who = "labelled people" if labels else f"regulars with results in {REGULAR_MATCHES} matches"
        fix = "check the names' spelling" if labels else "give more logs, or --labels"
        raise SidecarError(f"training needs {MIN_PEOPLE} {who}, and these logs have {most}: {fix}")
    return trained


def lessons(
    games: Sequence[GameExamples], source: EvidenceSource, labels: Mapping[str, float] | None
) -> Lessons | None:
    """Labels count by their order alone. Every game weighs the same, and every person within it."""
    rows = []
    numbers: dict[tuple[int, str], int] = {}
    for number, game in enumerate(games):
        person_of = game.labelled(labels) if labels else {player: player for player in game.regulars}
        looks = [look for look in game.looks if look.source == source and look.player in person_of]
        seen = Counter(person_of[look.player] for look in looks)
        places = rankdata([(labels or game.regulars)[person] for person in seen])
        skill = dict(zip(seen, norm.ppf((places - 0.5) / max(len(seen), 1)), strict=True))
        for look in looks:
            person = person_of[look.player]
            weight = _MARK_WEIGHTS.get(look.mark_s, 1.0) / seen[person] / len(seen)
            who = numbers.setdefault((number, person), len(numbers))
            rows.append((look.features, look.amount, skill[person], weight, who, look.mark_s, number))
    if not rows:
        return None
    *columns, mark_s, game_numbers = (np.array(column) for column in zip(*rows, strict=True))
    return Lessons(Examples(source, *columns), mark_s, game_numbers)


def figures(taught: Lessons, mean: Array, deviation: Array, game: int = 0) -> Iterator[Figure]:
    """One for each length of watching that showed something new."""
    watched = 0.0
    for mark_s in _REPORTED_S:
        rows = (taught.mark_s == mark_s) & (taught.game == game)
        if (amount := float(taught.examples.amount[rows].sum())) > watched:
            watched, skill = amount, taught.examples.skill[rows]
            yield Figure(
                mark_s,
                int(rows.sum()),
                spearman(mean[rows], skill),
                float(np.mean(np.abs(skill - mean[rows]) <= _INTERVAL_80 * deviation[rows])),
            )


def save(
    store: Store, state_cache: StateCache, games: Sequence[GameExamples], trained: Sequence[Trained]
) -> None:
    """`knowledge` is as the training saw it. A model must not outlast the erasure of one who taught it."""
    fitted = [_fitted(each, games, state_cache) for each in trained if each.model.parts]
    teachers = {tombstone(player) for each in fitted for player in each.taught_by}
    heeded = dict(state_cache.tombstones)
    while fitted:
        store.refresh(state_cache)
        if any(state_cache.tombstones.get(each) != heeded.get(each) for each in teachers):
            raise SidecarError(
                "nothing was saved, because one of these players has just been erased: train again"
            )
        if store.put_fitted(fitted, state_cache):
            return


def _fitted(trained: Trained, games: Sequence[GameExamples], state_cache: StateCache) -> Fitted:
    """A part of the server's own model stays where the new one was worse."""
    own = own_model(state_cache, trained.game)
    beaten = {source for source, contest in trained.contests.items() if contest.lost}
    kept = {source: part for source, part in own.parts.items() if source in beaten} if own else {}
    model = RapidModel(1, kept | trained.model.parts, labelled=trained.model.labelled)
    teachers = [player for game in games if game.name == trained.game for player in game.names]
    return Fitted(model_name(trained.game), model.encode(), teachers, inherits=bool(kept))
