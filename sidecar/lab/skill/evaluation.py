"""Scores our rapid estimate, the paper's forests and the score so far against long-run skill."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.skill.features import Array
from sidecar.analysis.skill.train import spearman
from sidecar.lab.baselines import skill as skill_paper
from sidecar.lab.baselines.input_features import GROUPS
from sidecar.lab.skill.samples import MARKS_S, PERIOD_S, Plan, SkillSample

FITTED, SHIPPED, PAPER, SCORE = "Ours, fitted here", "Ours, as shipped", "Paper's forest", "Score so far"
METHODS = (FITTED, SHIPPED, PAPER, SCORE)
MIN_PEOPLE = 8
MIN_SAMPLES = 30
MIN_MATCHES = 5
"""Without labels, it takes this many to know someone's long-run score."""
_RESAMPLINGS = 300


@dataclass(frozen=True, slots=True)
class Figures:
    """`interval` holds the Spearman in 95% of resamplings of people. `tier` and `novice` are shares right."""

    spearman: float
    interval: tuple[float, float]
    tier: float
    novice: float | None = None
    ratio_spearman: float | None = None
    """Against the long-run kill-death ratio."""


@dataclass(frozen=True, slots=True)
class Moment:
    """Every method on the same samples. `methods` also has the forest on each group of features."""

    mark_s: float
    samples: int
    methods: Mapping[str, Figures]
    commonest_tier: float
    commonest_side: float
    """The share right for always answering "novice", or always not."""

    @property
    def name(self) -> str:
        return "Match" if self.mark_s == inf else f"{self.mark_s:.0f} s"

    @property
    def span(self) -> str:
        return "a whole match" if self.mark_s == inf else self.name


@dataclass(slots=True)
class SkillEvaluation:
    game: str
    labelled: bool
    people: int
    samples: int
    unseen_labels: int = 0
    people_with_input: int = 0
    moments: list[Moment] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Trial:
    sample: SkillSample
    person: str
    skill: float
    ratio: float | None


def evaluate(
    plan: Plan, samples: Sequence[SkillSample], trees: int, groups_over_time: bool = False
) -> SkillEvaluation:
    """Without `groups_over_time`, groups of features are tried on the longest samples only."""
    trials = _trials(plan, samples)
    whole = [trial for trial in trials if trial.sample.mark_s == inf]
    evaluation = SkillEvaluation(plan.game, plan.labels is not None, _people(whole), len(whole))
    evaluation.unseen_labels = len(set(plan.labels or ()) - set(plan.fold_of))
    with_input = [trial for trial in whole if trial.sample.features]
    evaluation.people_with_input = _people(with_input)
    if _is_enough(with_input):
        trials = [trial for trial in trials if trial.sample.features]
    by_mark = {mark_s: [trial for trial in trials if trial.sample.mark_s == mark_s] for mark_s in MARKS_S}
    marks = [mark_s for mark_s, each in by_mark.items() if _is_enough(each)]
    if len(marks) > 1 and all(trial.sample.played_s <= marks[-2] + PERIOD_S / 2 for trial in whole):
        marks.pop()  # the whole match shows nothing more
    for mark_s in marks:
        groups = GROUPS if groups_over_time or mark_s == marks[-1] else ()
        evaluation.moments.append(_moment(plan, by_mark[mark_s], groups, trees))
    return evaluation


def _people(trials: Sequence[_Trial]) -> int:
    return len({trial.person for trial in trials})


def _is_enough(trials: Sequence[_Trial]) -> bool:
    return len(trials) >= MIN_SAMPLES and _people(trials) >= MIN_PEOPLE and len({t.skill for t in trials}) > 1


def _trials(plan: Plan, samples: Sequence[SkillSample]) -> list[_Trial]:
    known = [(s, person) for s in samples if (person := plan.person_of.get(s.player))]
    # Someone who took another's name for a while was not rated by the model that left them out.
    known = [(s, person) for s, person in known if not plan.models or plan.fold_of[person] in s.fitted]
    if plan.labels:
        return [_Trial(sample, person, plan.labels[person], None) for sample, person in known]
    # The truth leaves out the match itself, or the score would be compared with itself. It leaves out
    # a whole part of the career, or a player's best match would always meet their lowest truth.
    part_of: defaultdict[str, dict[int, int]] = defaultdict(dict)
    totals: defaultdict[str, Array] = defaultdict(lambda: np.zeros((MIN_MATCHES, 4)))
    for sample, person in known:
        part = part_of[person].setdefault(sample.match, len(part_of[person]) % MIN_MATCHES)
        if sample.mark_s == inf:
            totals[person][part] += sample.score, sample.played_s, sample.kills, sample.deaths
    trials = []
    for sample, person in known:
        if len(part_of[person]) >= MIN_MATCHES:
            others = np.delete(totals[person], part_of[person][sample.match], axis=0)
            score, played_s, kills, deaths = others.sum(axis=0)
            trials.append(_Trial(sample, person, score / max(played_s, 1.0), kills / max(deaths, 1.0)))
    return trials


def _moment(plan: Plan, trials: Sequence[_Trial], groups: Sequence[str], trees: int) -> Moment:
    samples, truth = [trial.sample for trial in trials], _Truth(plan, trials)
    said = {
        SHIPPED: [sample.shipped for sample in samples],
        SCORE: [s.score / max(s.played_s, 1.0) if s.mark_s == inf else s.score for s in samples],
    }
    if plan.models:
        said[FITTED] = [sample.fitted[fold] for sample, fold in zip(samples, truth.folds, strict=True)]
    methods = {
        name: truth.of_ratings(np.array(each, float)) for name, each in said.items() if np.ptp(each) > 0
    }
    if all(sample.features for sample in samples) and np.ptp(truth.folds) > 0:
        features = np.array([sample.features for sample in samples])
        methods[PAPER] = truth.of_forests(features, trees, every_task=True)
        for group in groups:
            methods[group] = truth.of_forests(features[:, skill_paper.columns_of(group)], trees)
    novices = float(np.mean(truth.tiers == 0))
    commonest = float(np.bincount(truth.tiers).max() / len(trials))
    return Moment(samples[0].mark_s, len(trials), methods, commonest, max(novices, 1 - novices))


class _Truth:
    """What a set of trials is scored against."""

    def __init__(self, plan: Plan, trials: Sequence[_Trial]) -> None:
        self.folds = np.array([plan.fold_of[trial.person] for trial in trials])
        self.skills = np.array([trial.skill for trial in trials], float)
        self.ratios = None if plan.labels else np.array([trial.ratio for trial in trials], float)
        people = np.array([trial.person for trial in trials])
        rows = [np.flatnonzero(people == person) for person in np.unique(people)]
        self.tiers = skill_paper.tiers(self.skills, np.array([np.median(self.skills[own]) for own in rows]))
        draws = np.random.default_rng(0).integers(len(rows), size=(_RESAMPLINGS, len(rows)))
        self._resamplings = [np.concatenate([rows[person] for person in draw]) for draw in draws]

    def of_ratings(self, ratings: Array) -> Figures:
        """Ratings are cut into tiers of the sizes that the other folds have."""
        tiers = np.zeros_like(self.tiers)
        for fold in np.unique(self.folds):
            out = self.folds == fold
            if not out.all():
                places = (np.searchsorted(np.sort(ratings[~out]), ratings[out], s) for s in ("left", "right"))
                tiers[out] = np.sort(self.tiers[~out])[np.minimum(sum(places) // 2, np.sum(~out) - 1)]
        return self._figures(ratings, tiers, tiers == 0, ratings)

    def of_forests(self, features: Array, trees: int, *, every_task: bool = False) -> Figures:
        def forest(target: NDArray[Any]) -> NDArray[Any]:
            return skill_paper.left_out(features, target, self.folds, trees)

        novices = forest(self.tiers == 0) if every_task else None
        ratios = forest(self.ratios) if every_task and self.ratios is not None else None
        return self._figures(forest(self.skills), forest(self.tiers), novices, ratios)

    def _figures(
        self, skills: Array, tiers: NDArray[np.int_], novices: NDArray[np.bool_] | None, ratios: Array | None
    ) -> Figures:
        resampled = [spearman(skills[rows], self.skills[rows]) for rows in self._resamplings]
        low, high = np.quantile(resampled, (0.025, 0.975))
        return Figures(
            spearman(skills, self.skills),
            (float(low), float(high)),
            float(np.mean(tiers == self.tiers)),
            None if novices is None else float(np.mean(novices == (self.tiers == 0))),
            None if ratios is None or self.ratios is None else spearman(ratios, self.ratios),
        )
