"""A local search for ways to split players into sides."""

from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.roster import Floats

Labels: TypeAlias = NDArray[np.intp]

MOST_SIDES = 4
_STARTS = ((2, 24), (3, 6), (4, 6))
_LEAST_GAIN = 1e-9


def propose_splits(affinity: Floats) -> tuple[Labels, Labels]:
    """From every start at once, moves whichever player gains most, until nobody gains."""
    size = len(affinity)
    sides, members, closed, first = _openings(size)
    # `pull` is by run, side and player. A seat is the flat index in it of where a player is.
    pull = members @ affinity + closed
    seats, runs, by_side = first.copy(), np.arange(len(sides)), pull.reshape(-1, size)
    run_seats, run_cells = runs * size, runs * (MOST_SIDES * size)
    for _ in range(2 * size):
        gains = pull - pull.take(seats)
        gains.put(seats, _LEAST_GAIN)  # so a run that is done moves someone to where they are
        to = gains.reshape(len(runs), -1).argmax(axis=1) + run_cells
        side, player = np.divmod(to, size)
        seat = run_seats + player
        was = seats.take(seat)
        if was.tobytes() == to.tobytes():
            break
        ties, left = affinity.take(player, axis=0), was // size
        by_side[left] = by_side.take(left, axis=0) - ties
        by_side[side] = by_side.take(side, axis=0) + ties
        seats.put(seat, to)
    return seats[:, 0] // size % MOST_SIDES, sides


@lru_cache(maxsize=64)
def _openings(size: int) -> tuple[Labels, Floats, Floats, Labels]:
    """For each start: its sides, who is on which, a bar on the sides that it lacks, and everyone's seat."""
    labels, sides = starts(size, _STARTS)
    each = np.arange(MOST_SIDES)[:, None]
    closed = np.where(each < sides[:, None, None], 0.0, -np.inf)
    seats = (np.arange(len(sides))[:, None] * MOST_SIDES + labels) * size + np.arange(size)
    return sides, (labels[:, None, :] == each).astype(float), closed, seats[:, None, :]


@lru_cache(maxsize=256)
def starts(size: int, wanted: tuple[tuple[int, int], ...]) -> tuple[Labels, Labels]:
    """Even splits in a fixed random order, and the sides in each. `wanted` holds (sides, how many splits)."""
    sides = np.array([k for k, count in wanted if k == 2 or 2 * k <= size for _ in range(count)])
    draws = np.random.PCG64(size).random_raw((len(sides), size))
    return draws.argsort(axis=1) % sides[:, None], sides
