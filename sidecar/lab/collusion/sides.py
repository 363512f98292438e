"""Hides the teams of real matches, and scores how well each method finds them again."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf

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
    found = last_sides(steps)
    groups = [{hidden.slot_of(player) for player in group} for group in found.groups] if found else []
    ours = sorted(([slot for slot in fighters if slot in group] for group in groups), key=len, reverse=True)
    damage = damage_matrix(hidden)
    paper = {v: [group & fighters for group in factor_groups(damage, v, teams)] for v in VARIANTS}
    return Placings(
        Share(rightly_placed(ours, truth), fought),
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


def last_sides(steps: Iterable[Step]) -> Teams | None:
    said = [publication.message for step in steps for publication in step.publications]
    return next((message for message in reversed(said) if isinstance(message, Teams)), None)


def _fighters(match: RecordedMatch) -> set[int]:
    return {slot for attacker, victim, _ in match.fights() for slot in (attacker, victim)}
