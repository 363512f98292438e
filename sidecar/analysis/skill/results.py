"""The OpenSkill update for a match's finishing order."""

from collections.abc import Sequence
from dataclasses import dataclass

from openskill.models import BradleyTerryFull

from sidecar.analysis.skill.rating import Evidence

MIN_FIGHTS = 4
_HALF_WEIGHT_FIGHTS = 20.0
_BETA = 0.5


def _pair_weight(players: int) -> float:
    """One good day beats every opponent at once, so the pairs of a match are far from independent."""
    return 3 / (players + 1)


_OPENSKILL = BradleyTerryFull(beta=_BETA, tau=0.0, gamma=lambda _, players, *__: _pair_weight(players))


@dataclass(frozen=True, slots=True)
class Entrant:
    """`mean` and `deviation` are what is believed of them before the result."""

    mean: float
    deviation: float
    kills: float
    deaths: float


def result_evidence(entrants: Sequence[Entrant]) -> list[Evidence]:
    """What the order by share of fights won adds to each belief. A few fights add little."""
    found = [Evidence()] * len(entrants)
    order = [n for n, entrant in enumerate(entrants) if entrant.kills + entrant.deaths >= MIN_FIGHTS]
    if len(order) < 2:
        return found
    # OpenSkill moves tied players equally, a veteran as far as a newcomer, so the favourite wins a tie.
    order.sort(key=lambda n: (-_share(entrants[n]), -entrants[n].mean))
    rated = _OPENSKILL.rate([[_OPENSKILL.rating(entrants[n].mean, entrants[n].deviation)] for n in order])
    for n, (after,) in zip(order, rated, strict=True):
        before = entrants[n]
        mean = before.mean + _pair_weight(len(order)) * (after.mu - before.mean)
        fights = before.kills + before.deaths
        weight = fights**2 / (fights**2 + _HALF_WEIGHT_FIGHTS**2)
        found[n] = Evidence(
            weight * (after.sigma**-2 - before.deviation**-2),
            weight * (mean / after.sigma**2 - before.mean / before.deviation**2),
        )
    return found


def _share(entrant: Entrant) -> float:
    return (entrant.kills + 1) / (entrant.kills + entrant.deaths + 2)
