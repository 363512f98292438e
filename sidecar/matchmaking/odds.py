"""Who is likely to win."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist
from typing import NamedTuple

from sidecar.analysis.skill.rating import SPREAD

NORMAL = NormalDist()
_FORM = SPREAD / 2
"""How far one player's performance strays from their skill in one match: OpenSkill's default beta."""


class Strength(NamedTuple):
    """On the published scale."""

    rating: float
    sigma: float


def doubt(players: Sequence[Strength]) -> float:
    """The standard deviation of the gap between two teams, which is the same however they are split."""
    return sqrt(sum(player.sigma**2 + _FORM**2 for player in players))


def win_chance(team: Sequence[Strength], other: Sequence[Strength]) -> float:
    """A team is as strong as the sum of its players."""
    gap = sum(player.rating for player in team) - sum(player.rating for player in other)
    return NORMAL.cdf(gap / doubt([*team, *other]))
