"""Scores the `teams` estimate against the teams that a log declares, beside the published method."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf

from scipy.optimize import linear_sum_assignment

from sidecar.events import SPECTATOR, TeamChange
from sidecar.lab.baselines.teams import VARIANTS, Variant, damage_matrix, factor_groups, rightly_placed
from sidecar.lab.recorded import RecordedMatch, play_again
from sidecar.lab.report import Share
from sidecar.messages import Teams
from sidecar.pipeline import Step
from sidecar.settings import AnalysisSettings

CHECKPOINTS_S = (30.0, 60.0, 120.0, 300.0, inf)
"""After the first fight."""
MIN_TEAM = 2
MIN_DURATION_S = 120.0


@dataclass(frozen=True, slots=True)
class Placings:
    """The players whom each method placed rightly, at one moment of one match."""

    ours: Share
    """By the paper's rule, like the paper's own figures."""
    ours_paired: Share
    """By the best one-to-one pairing of the groups with the teams."""
    paper: Mapping[Variant, Share]


def declared_teams(match: RecordedMatch) -> dict[int, str]:
    """By slot, for those who fought and kept to one team. Empty unless that leaves a real team game."""
    truth = {slot: team for slot in _fighters(match) if (team := match.people[slot].team)}
    sizes = Counter(truth.values())
    truth = {slot: team for slot, team in truth.items() if sizes[team] >= MIN_TEAM}
    long_enough = match.header.duration_s - match.first_fight_s >= MIN_DURATION_S
    return truth if match.header.has_teams and long_enough and len(set(truth.values())) > 1 else {}


def place(match: RecordedMatch, truth: Mapping[int, str], settings: AnalysisSettings) -> Placings:
    """With nothing known beforehand. Whoever has not fought yet is left out, for every method."""
    hidden, fighters = match.without_teams(), _fighters(match)
    teams, fought = len(set(truth.values())), len(fighters & truth.keys())
    [(_, steps)] = play_again([hidden], settings)
    groups = _last_groups(hidden, steps)
    ours = sorted(([slot for slot in fighters if slot in group] for group in groups), key=len, reverse=True)
    damage = damage_matrix(hidden)
    paper = {v: [group & fighters for group in factor_groups(damage, v, teams)] for v in VARIANTS}
    overlaps = [[sum(truth.get(s) == team for s in group) for group in ours] for team in set(truth.values())]
    paired = sum(
        overlaps[team][group] for team, group in zip(*linear_sum_assignment(overlaps, True), strict=True)
    )
    return Placings(
        Share(rightly_placed(ours, truth), fought),
        Share(paired, fought),
        {variant: Share(rightly_placed(each, truth), fought) for variant, each in paper.items()},
    )


def place_over_time(
    matches: Sequence[RecordedMatch], settings: AnalysisSettings
) -> dict[float, list[Placings]]:
    """By checkpoint. A match that is over by then counts as it ended; one with no clock, only at its end."""
    placings: dict[float, list[Placings]] = {after_s: [] for after_s in CHECKPOINTS_S}
    for match in matches:
        if truth := declared_teams(match):
            for after_s in CHECKPOINTS_S if match.clocked else (inf,):
                placed = place(match.until(match.first_fight_s + after_s), truth, settings)
                if placed.ours.trials:
                    placings[after_s].append(placed)
    return placings


def place_switchers(match: RecordedMatch, steps: Iterable[Step]) -> list[bool]:
    """For each player who changed teams, whether most of their final group ended on their team.

    A match in which over a third changed teams had a reshuffle or a half-time, and is left out.
    """
    changes = (event for event in match.play if isinstance(event, TeamChange))
    fighters, last = _fighters(match), {e.slot: e.team for e in changes if e.team and e.team != SPECTATOR}
    switchers = {slot for slot in fighters & last.keys() if match.people[slot].team is None}
    if not match.header.has_teams or len(fighters) < 2 * MIN_TEAM or 3 * len(switchers) > len(fighters):
        return []
    placed = []
    for group in _last_groups(match, steps):
        for slot in switchers & group:
            mates = [last[other] == last[slot] for other in last.keys() & group if other != slot]
            placed.append(2 * sum(mates) > len(mates))
    return placed


def estimates_of(steps: Iterable[Step]) -> list[Teams]:
    said = (publication.message for step in steps for publication in step.publications)
    return [message for message in said if isinstance(message, Teams)]


def _last_groups(match: RecordedMatch, steps: Iterable[Step]) -> list[set[int | None]]:
    return [{match.slot_of(p) for p in group} for last in estimates_of(steps)[-1:] for group in last.groups]


def _fighters(match: RecordedMatch) -> set[int]:
    return {slot for attacker, victim, _ in match.fights() for slot in (attacker, victim)}
