"""Gathers suspected pairs into groups in which everyone spares everyone."""

from collections.abc import Mapping
from itertools import combinations
from typing import TypeAlias

from sidecar.analysis.collusion.pact_model import Numbers

Link: TypeAlias = tuple[int, int]
"""Two places of a roster, the lower first."""

CLOSING_ODDS = 6.0
"""How much likelier a pact is between two players who each have one with the same third."""


def when_closing(chance: Numbers) -> Numbers:
    return chance * CLOSING_ODDS / (1 + chance * (CLOSING_ODDS - 1))


def find_cliques(chances: Mapping[Link, float], threshold: float) -> list[tuple[list[int], float]]:
    """Each group, with the chance of its weakest pair. Every pair at the threshold is in one.

    Someone joins a group only if their own evidence speaks for a pact with each member: a chain is no clique.
    """
    players = sorted({place for link in chances for place in link})
    covered: set[Link] = set()
    cliques = []
    for link in sorted(chances, key=lambda link: (-chances[link], link)):
        if chances[link] < threshold or link in covered:
            continue
        group, p = list(link), chances[link]
        for player in players:
            ties = [chances.get((min(player, member), max(player, member)), 0.0) for member in group]
            weakest = min(max(ties), when_closing(min(ties)))
            if weakest >= threshold:
                group, p = sorted([*group, player]), min(p, weakest)
        covered.update(combinations(group, 2))
        cliques.append((group, p))
    return cliques
