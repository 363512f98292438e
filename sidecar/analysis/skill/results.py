"""What a match's result adds to each belief: the scoreboard, the share of fights won, and who won."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from math import exp, sqrt, tanh

from msgspec import Struct

from sidecar.analysis.skill.params import DEFAULTS, Params
from sidecar.analysis.skill.rating import Evidence

_LEAST_VARIANCE_KEPT = 1e-4


def pair_weight(players: int) -> float:
    """One good day beats every opponent at once, so the pairs of a match are far from independent."""
    return 3 / (players + 1)


class Entrant(Struct, frozen=True):
    """`mean` and `deviation` are what is believed of them before the result.

    `presence` is their time in the match over that of whoever played longest.
    """

    mean: float
    deviation: float
    kills: float
    deaths: float
    presence: float = 1.0
    team: str | None = None

    @property
    def fights(self) -> float:
        return self.kills + self.deaths

    @property
    def share(self) -> float:
        return (self.kills + 1) / (self.fights + 2)


def result_evidence(
    entrants: Sequence[Entrant], team_scores: Mapping[str, float], params: Params = DEFAULTS
) -> list[Evidence]:
    """What the match adds for each entrant. A few fights add little."""
    fought = {n: entrant for n, entrant in enumerate(entrants) if entrant.fights >= params.min_fights}
    stayed = {n: entrant for n, entrant in fought.items() if entrant.presence >= params.scoreboard_presence}
    found = [Evidence()] * len(entrants)
    # A tie would move a veteran as far as a newcomer, so the favourite wins it.
    for n, evidence in (
        *_from_order(stayed, lambda e: (e.kills, e.share, e.mean), params.scoreboard_weight, params),
        *_from_order(fought, lambda e: (e.share, e.mean), params.share_weight, params),
        *_from_team_win(entrants, team_scores, params),
    ):
        found[n] = found[n].plus(evidence)
    return found


def _weight_of(fights: float, params: Params) -> float:
    return fights**2 / (fights**2 + params.half_weight_fights**2)


def _from_order(
    entrants: Mapping[int, Entrant],
    merit: Callable[[Entrant], tuple[float, ...]],
    worth: float,
    params: Params,
) -> Iterator[tuple[int, Evidence]]:
    """The evidence that turns each belief into what `bradley_terry` makes of it, given an order by merit."""
    if len(entrants) < 2:
        return
    order = sorted(entrants.items(), key=lambda item: merit(item[1]), reverse=True)
    share = pair_weight(len(order))
    rated = bradley_terry(
        [each.mean for _, each in order], [each.deviation**2 for _, each in order], params.beta
    )
    for (n, before), (mean, variance) in zip(order, rated, strict=True):
        weight, prior = worth * _weight_of(before.fights, params), before.deviation**-2
        values = (before.mean + share * (mean - before.mean)) / variance - before.mean * prior
        yield n, Evidence(weight * (1 / variance - prior), weight * values)


def bradley_terry(
    means: Sequence[float], variances: Sequence[float], beta: float
) -> list[tuple[float, float]]:
    """Each mean and variance after a match that ended in this order.

    This is the full-pair Bradley-Terry update of Weng and Lin, "A Bayesian Approximation Method for Online
    Ranking" (2011). OpenSkill's `BradleyTerryFull` gives the same, but spends most of its time on copying.
    """
    size = len(means)
    gradient, information = [0.0] * size, [0.0] * size
    for winner, loser in combinations(range(size), 2):
        scale = 1 / sqrt(variances[winner] + variances[loser] + 2 * beta * beta)
        upset = 1 / (1 + exp((means[winner] - means[loser]) * scale))
        pull = upset * scale
        curvature = pull * (scale - pull)
        gradient[winner] += pull
        gradient[loser] -= pull
        information[winner] += curvature
        information[loser] += curvature
    weight = pair_weight(size)
    return [
        (mean + variance * pull, variance * max(1 - weight * variance * curvature, _LEAST_VARIANCE_KEPT))
        for mean, variance, pull, curvature in zip(means, variances, gradient, information, strict=True)
    ]


def _from_team_win(
    entrants: Sequence[Entrant], scores: Mapping[str, float], params: Params
) -> Iterator[tuple[int, Evidence]]:
    """Bradley-Terry between two teams, with each player's part in proportion to their time."""
    sided = {n: each for n, each in enumerate(entrants) if each.team is not None and each.presence > 0}
    teams = sorted({each.team or "" for each in sided.values()})
    if len(teams) != 2 or not any(scores.get(team) for team in teams):
        return
    first, second = (scores.get(team, 0.0) for team in teams)
    parts = {n: each.presence * (1 if each.team == teams[0] else -1) for n, each in sided.items()}
    present = sum(each.presence for each in sided.values())
    level = sum(each.presence * each.mean for each in sided.values()) / present
    spread = sqrt(
        sum((each.presence * each.deviation) ** 2 for each in sided.values()) + params.team_luck * present
    )
    lead = sum(parts[n] * (each.mean - level) for n, each in sided.items())
    expected = (1 + tanh(lead / spread / 2)) / 2
    residual = (first > second) + (first == second) / 2 - expected
    # By the lobby's fights and not their own, or whoever goes for the objective would earn the least.
    weight = _weight_of(sum(each.fights for each in sided.values()) / present, params)
    for n, each in sided.items():
        slope = parts[n] / spread
        precision = expected * (1 - expected) * slope**2
        yield n, Evidence(weight * precision, weight * (precision * each.mean + slope * residual))
