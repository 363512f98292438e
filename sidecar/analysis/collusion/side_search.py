"""A local search for ways to split players into sides."""

from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.collusion.roster import Floats

Labels: TypeAlias = NDArray[np.intp]

MOST_SIDES = 4
_STARTS = ((2, 24), (3, 6), (4, 6))


def propose_splits(affinity: Floats) -> tuple[Labels, Labels]:
    """From every start at once, moves whichever player gains most, until nobody gains."""
    first, sides = starts(len(affinity), _STARTS)
    labels, runs, players = first.copy(), np.arange(len(first)), np.arange(len(affinity))
    closed = np.where(np.arange(MOST_SIDES) < sides[:, None], 0.0, -np.inf)
    pull = (labels[:, None, :] == np.arange(MOST_SIDES)[:, None]) @ affinity + closed[:, :, None]
    for _ in range(2 * len(affinity)):
        gains = (pull - pull[runs[:, None], labels, players][:, None, :]).reshape(len(runs), -1)
        moves = gains.argmax(axis=1)
        moving = np.flatnonzero(gains[runs, moves] > 1e-9)
        if not len(moving):
            break
        side, player = np.divmod(moves[moving], len(affinity))
        pull[moving, labels[moving, player]] -= affinity[player]
        pull[moving, side] += affinity[player]
        labels[moving, player] = side
    return labels, sides


@lru_cache(maxsize=256)
def starts(size: int, wanted: tuple[tuple[int, int], ...]) -> tuple[Labels, Labels]:
    """Even splits in a fixed random order, and the sides in each. `wanted` holds (sides, how many splits)."""
    sides = np.array([k for k, count in wanted if k == 2 or 2 * k <= size for _ in range(count)])
    draws = np.random.PCG64(size).random_raw((len(sides), size))
    return draws.argsort(axis=1) % sides[:, None], sides
