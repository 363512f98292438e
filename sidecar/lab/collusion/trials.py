"""Counts the alerts that the pipeline raises on staged cheating, and on matches as they were played."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from random import Random
from typing import Any, TypeAlias

from sidecar.lab.baselines.teams import Variant, damage_matrix, factor_groups
from sidecar.lab.collusion.sides import declared_teams, estimates_of, place_switchers
from sidecar.lab.collusion.staging import (
    MIN_PLAYERS,
    matches_with_mates,
    opposed_matches,
    shared_matches,
    stage_betrayal,
    stage_feeding,
    stage_pact,
)
from sidecar.lab.recorded import RecordedMatch, play_again
from sidecar.lab.report import Share
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache

MAX_PAIRS = 40
CHECK_EVERY_S = 60.0

Cheats: TypeAlias = tuple[str, ...]
"""The ids of a pair, or of one player."""


@dataclass(frozen=True, slots=True)
class Eligibility:
    """Who can be staged as cheats, and in which matches. `wanted` describes them, given how many."""

    find: Callable[[Sequence[RecordedMatch]], Mapping[Any, list[RecordedMatch]]]
    wanted: str


RIVALS = Eligibility(shared_matches, "pairs with {} free-for-alls together")
OPPONENTS = Eligibility(opposed_matches, "pairs with {} matches on opposing teams")
TEAM_PLAYERS = Eligibility(matches_with_mates, "players with {} team matches")


@dataclass(frozen=True, slots=True)
class Scenario:
    title: str
    kind: str
    matches: int
    stage: Callable[[RecordedMatch, Cheats], RecordedMatch]
    eligible: Eligibility = RIVALS


def _feed(match: RecordedMatch, pair: Cheats) -> RecordedMatch:
    return stage_feeding(match, *pair, kills=8)


SCENARIOS = (
    Scenario("Full pact", "pact", 10, stage_pact),
    Scenario("Soft pact", "pact", 10, lambda match, pair: stage_pact(match, pair, keep=0.3)),
    Scenario("Feeding", "feeding", 3, _feed),
    Scenario("Cross-team pact", "pact", 10, stage_pact, OPPONENTS),
    Scenario("Cross-team feeding", "feeding", 3, _feed, OPPONENTS),
    Scenario("Betrayal", "team-betrayal", 3, lambda match, ids: stage_betrayal(match, *ids), TEAM_PLAYERS),
)


@dataclass(frozen=True, slots=True)
class CollusionTrial:
    cheats: Cheats
    honest: Sequence[RecordedMatch]
    staged: Sequence[RecordedMatch]


@dataclass(frozen=True, slots=True)
class Caught:
    after: Sequence[Share]
    """Trials with an open alert after one match, after two, and so on."""
    bystanders: Share
    """Trials in which anyone else was ever accused."""


@dataclass(frozen=True, slots=True)
class Untouched:
    matches: int
    alerts: Counter[str]
    """Cases by kind, those that were later retracted included."""
    confidences: Mapping[bool, Sequence[Sequence[float]]]
    """For team matches (True) and for free-for-alls, each match's confidences in sides, in order of time."""
    switchers: Share
    """Players who changed teams, and were placed with their new one."""


def stage_trials(matches: Sequence[RecordedMatch], scenario: Scenario) -> list[CollusionTrial]:
    """A seeded draw of those who played often enough, each in a run of their matches."""
    dice = Random(scenario.kind)
    regulars = [item for item in scenario.eligible.find(matches).items() if len(item[1]) >= scenario.matches]
    regulars.sort(key=lambda item: item[0])
    trials = []
    for ids, shared in dice.sample(regulars, min(MAX_PAIRS, len(regulars))):
        cheats = dice.choice([ids, ids[::-1]])
        first = dice.randint(0, len(shared) - scenario.matches)
        run = shared[first : first + scenario.matches]
        trials.append(CollusionTrial(cheats, run, [scenario.stage(match, cheats) for match in run]))
    return trials


def catch(trials: Sequence[CollusionTrial], scenario: Scenario, settings: AnalysisSettings) -> Caught:
    """Each trial starts with nothing known. In feeding, giver and taker must be the right way round."""
    histories, bystanders = [], []
    for trial in trials:
        cheats, state_cache, history, accused = trial.cheats, StateCache(), [], set[str]()
        for _ in play_again(trial.staged, settings, state_cache):
            alerts = [case.alert for case in state_cache.cases.values() if case.alert.state == "open"]
            named = [alert.mentions() for alert in alerts if alert.kind == scenario.kind]
            in_order = scenario.kind == "feeding"
            history.append(any(ids == cheats if in_order else {*cheats} <= {*ids} for ids in named))
            accused.update(player for alert in alerts for player in alert.mentions())
        histories.append(history)
        bystanders.append(not accused <= {*cheats})
    return Caught([Share.of(outcomes) for outcomes in zip(*histories, strict=True)], Share.of(bystanders))


def leave_untouched(
    matches: Sequence[RecordedMatch], settings: AnalysisSettings, *, mid_match: bool
) -> Untouched:
    """Plays the matches in order, as a daemon would have seen them."""
    state_cache, switchers = StateCache(), []
    confidences: dict[bool, list[list[float]]] = {True: [], False: []}
    settings = settings.model_copy(update={"period_s": max(settings.period_s, CHECK_EVERY_S)})
    for match, steps in play_again(matches, settings, state_cache, periodic=mid_match):
        said = [each.confidence for each in estimates_of(steps) if len(each.mentions()) >= MIN_PLAYERS]
        if said and (_is_free_for_all(match) or declared_teams(match)):
            confidences[match.header.has_teams].append(said)
        switchers += place_switchers(match, steps)
    alerts = Counter(case.alert.kind for case in state_cache.cases.values())
    return Untouched(len(matches), alerts, confidences, Share.of(switchers))


def paper_catches(trials: Sequence[CollusionTrial], variant: Variant, *, staged: bool) -> Share:
    """Matches in which the pair shares a factor, which is the sign that the paper looked for."""
    return Share.of(
        frozenset(trial.cheats) in _sharing_a_factor(match, variant)
        for trial in trials
        for match in (trial.staged if staged else trial.honest)
    )


def paper_accuses(matches: Sequence[RecordedMatch], variant: Variant) -> int:
    """Pairs that share a factor in any free-for-all. Each counts once, as a case does."""
    return len({pair for m in matches if _is_free_for_all(m) for pair in _sharing_a_factor(m, variant)})


def _sharing_a_factor(match: RecordedMatch, variant: Variant) -> set[frozenset[str]]:
    return {
        frozenset(pair)
        for group in factor_groups(damage_matrix(match), variant)
        for pair in combinations([match.people[s].id for s in group if match.people[s].remembered], 2)
    }


def _is_free_for_all(match: RecordedMatch) -> bool:
    return not match.header.has_teams and len({attacker for attacker, _, _ in match.fights()}) >= MIN_PLAYERS
