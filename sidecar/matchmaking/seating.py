"""Who in a queue gets a seat. With parties this is bin packing, which an integer program solves."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np

from sidecar.errors import SidecarError
from sidecar.matchmaking.parties import Party

_MAX_NODES = 500
"""Bounds the search without a clock, so that one queue always gets one answer."""


def shapes(queue: Sequence[Party], room: int, per_lobby: int) -> list[list[int]]:
    """The sizes of the parties in each full group of `room`, `per_lobby` groups to a lobby.

    As many lobbies as can be filled, and then those that seat the front of the queue.
    """
    if all(len(party) == 1 for party in queue):
        return [[1] * room] * (len(queue) // (room * per_lobby) * per_lobby)
    # A group is a path from 0 to `room` seats taken, with one step for each party.
    sizes = sorted({len(party) for party in queue})
    steps = [(taken, size) for size in sizes for taken in range(room - size + 1)]
    onward: defaultdict[int, deque[int]] = defaultdict(deque)
    for (taken, size), uses in zip(steps, _solve(queue, steps, room, per_lobby), strict=True):
        onward[taken].extend([size] * uses)
    groups = []
    while onward[0]:
        group: list[int] = []
        while sum(group) < room:
            group.append(onward[sum(group)].popleft())
        groups.append(group)
    return groups


def _solve(queue: Sequence[Party], steps: list[tuple[int, int]], room: int, per_lobby: int) -> list[int]:
    """How often each step is used. The unknowns are those, whether each party plays, and the lobbies."""
    from scipy.optimize import Bounds, LinearConstraint, milp  # slow to import, and only parties need it

    parties, unknowns = slice(len(steps), -1), len(steps) + len(queue) + 1
    paths, seated = np.zeros((room + 1, unknowns)), np.zeros((room + 1, unknowns))
    for column, (taken, size) in enumerate(steps):
        paths[taken, column], paths[taken + size, column], seated[size, column] = -1, 1, 1
    paths[0, -1], paths[room, -1] = per_lobby, -per_lobby
    for column, party in enumerate(queue, len(steps)):
        seated[len(party), column] = -1
    rules = LinearConstraint(np.vstack([paths, seated]), 0, 0)
    low, high, whole = np.zeros(unknowns), np.full(unknowns, float(len(queue))), np.ones(unknowns)
    high[parties], whole[parties] = 1, 0  # whole steps make whole parties
    most_lobbies, front_first = np.zeros(unknowns), np.zeros(unknowns)
    most_lobbies[-1], front_first[parties] = -1, [len(party) * party[0] for party in queue]
    options, best = {"node_limit": _MAX_NODES, "mip_rel_gap": 0}, None
    for cost in (most_lobbies, front_first):
        found = milp(cost, constraints=rules, integrality=whole, bounds=Bounds(low, high), options=options).x
        best = best if found is None else found
        if best is None:
            raise SidecarError("these parties are too hard to seat: send a shorter queue")
        low[-1] = high[-1] = round(best[-1])
    assert best is not None
    return [round(uses) for uses in best[: len(steps)]]
