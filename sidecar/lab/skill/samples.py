"""Plays logs with everyone as a newcomer, and keeps what each method would have known of each player."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

from sidecar.analysis.protocol import AnalysisResult, MatchSnapshot
from sidecar.analysis.skill import SkillAnalysis
from sidecar.analysis.skill.features import FEATURES, has_played, rated_members
from sidecar.analysis.skill.model import RapidModel, shipped
from sidecar.analysis.skill.train import fit
from sidecar.features.performance import Performance
from sidecar.lab.baselines.input_features import describe
from sidecar.lab.baselines.input_traces import Traces
from sidecar.lab.baselines.skill import FOLDS
from sidecar.lab.skill.examples import GameExamples
from sidecar.lab.skill.training import MIN_PEOPLE, lessons
from sidecar.match.accounts import Member
from sidecar.messages import Skill
from sidecar.pipeline import Pipeline
from sidecar.replay import drive
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache

MARKS_S = (10.0, 20.0, 30.0, 60.0, 180.0, inf)
PERIOD_S = 5.0


@dataclass(frozen=True, slots=True)
class Plan:
    """Who is left out when. A person is a label, which may name several ids, or else an id."""

    game: str
    labels: Mapping[str, float] | None
    person_of: Mapping[str, str]
    fold_of: Mapping[str, int]
    models: Sequence[RapidModel]
    """Ours, fitted without each fold. Empty if there are too few people to fit on."""


@dataclass(frozen=True, slots=True)
class SkillSample:
    """A player so far into a match. `score` is kills less suicides, and `features` are the paper's."""

    player: str
    mark_s: float
    played_s: float
    score: int
    kills: int
    deaths: int
    shipped: float
    fitted: Mapping[int, float]
    """The rating by the model of each fold that was tried."""
    features: Sequence[float] | None
    match: int = 0


def plan(game: GameExamples, labels: Mapping[str, float] | None) -> Plan:
    person_of = game.labelled(labels) if labels else {player: player for player in game.names}
    skills = labels or game.regulars
    # Dealt in order of skill, so that each fold has weak and strong.
    people = sorted(set(person_of.values()), key=lambda person: (skills.get(person, inf), person))
    fold_of = {person: place % FOLDS for place, person in enumerate(people)}
    fitted = []
    for fold in range(FOLDS):
        others = {person: skills[person] for person in people if person in skills and fold_of[person] != fold}
        taught = {
            source: lessons([replace(game, regulars=others)], source, others if labels else None)
            for source in FEATURES
        }
        fitted.append({s: fit(t.examples) for s, t in taught.items() if t and t.people >= MIN_PEOPLE})
    base = shipped()
    models = [RapidModel(base.format, base.parts | parts) for parts in fitted] if all(fitted) else []
    return Plan(game.name, labels, person_of, fold_of, models)


def watch(
    logs: Sequence[Path], settings: AnalysisSettings, plans: Sequence[Plan]
) -> defaultdict[str, list[SkillSample]]:
    """The samples of each game."""
    settings = settings.model_copy(update={"period_s": PERIOD_S, "window_s": 2 * PERIOD_S})
    watcher = _Watcher(settings, plans)
    for _ in drive(logs, Pipeline(settings, StateCache(), analyses=[watcher])):
        pass
    return watcher.samples


class _Watcher:
    """An analysis that asks the real one for its ratings and keeps none, so nobody ever has a past."""

    extractors = (*SkillAnalysis.extractors, Traces)
    aggregates = ()

    def __init__(self, settings: AnalysisSettings, plans: Sequence[Plan]) -> None:
        self.samples: defaultdict[str, list[SkillSample]] = defaultdict(list)
        self._settings, self._plans = settings, {each.game: each for each in plans}
        self._match: Traces | None = None
        self._matches = 0
        self._arrived: dict[int, float] = {}
        self._pending: dict[tuple[int, float], SkillSample] = {}
        self._last_tick = -inf

    def estimate(self, lobby: MatchSnapshot) -> AnalysisResult:
        self._look(lobby, ended=False)
        return AnalysisResult()

    def conclude(self, lobby: MatchSnapshot) -> AnalysisResult:
        """Only now is it known whose each stay was, and that the match was no warm-up."""
        self._look(lobby, ended=True)
        self._matches += 1
        ids = {m.session.index: m.player.id for m in lobby.members if m.remembered and has_played(m)}
        self.samples[lobby.header.game] += [
            replace(sample, player=ids[session], match=self._matches)
            for (session, _), sample in self._pending.items()
            if session in ids
        ]
        self._match = None
        return AnalysisResult()

    def _look(self, lobby: MatchSnapshot, *, ended: bool) -> None:
        if lobby.features(Traces) is not self._match:
            self._match, self._arrived, self._pending, self._last_tick = lobby.features(Traces), {}, {}, -inf
        if (plan := self._plans.get(lobby.header.game)) is None or not (due := self._due(lobby, ended)):
            return
        by_shipped = self._ratings(lobby, shipped())
        by_fold: dict[int, dict[str, float]] = {}
        for member, mark_s in due:
            player, session = member.player.id, member.session
            # Under a name that they will drop, their fold is not known yet.
            person = plan.person_of.get(player)
            folds = [plan.fold_of[person]] if person and plan.models else range(len(plan.models))
            by_fold |= {
                fold: self._ratings(lobby, plan.models[fold]) for fold in folds if fold not in by_fold
            }
            trace = lobby.features(Traces).trace(session.index) if lobby.clocked else None
            self._pending[session.index, mark_s] = SkillSample(
                player,
                mark_s,
                session.played_s(lobby.now),
                session.kills
                - lobby.features(Performance).feats.get(session.index, {"suicides": 0})["suicides"],
                session.kills,
                session.deaths,
                by_shipped[player],
                {fold: by_fold[fold][player] for fold in folds},
                list(describe(trace).values()) if trace else None,
            )

    def _due(self, lobby: MatchSnapshot, ended: bool) -> list[tuple[Member, float]]:
        """Time runs from the first thing that anybody did or, for a latecomer, from their arrival."""
        began = min((member.session.first_action for member in lobby.members), default=inf)
        due = []
        for member in rated_members(lobby):
            index = member.session.index
            arrived = self._arrived.setdefault(index, (self._last_tick + lobby.now) / 2)
            observed_s = lobby.now - max(began, arrived) + PERIOD_S / 2
            if lobby.clocked and member.session.present:
                due += [(member, s) for s in MARKS_S if s <= observed_s and (index, s) not in self._pending]
            if ended:
                due.append((member, inf))
        self._last_tick = lobby.now
        return due

    def _ratings(self, lobby: MatchSnapshot, model: RapidModel) -> dict[str, float]:
        estimates = SkillAnalysis(self._settings, model).estimate(lobby).estimates
        return {each.player.id: each.rating for each in estimates if isinstance(each, Skill)}
