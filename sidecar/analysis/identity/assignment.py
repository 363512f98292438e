"""Shares the known players out among a lobby, given that nobody plays in two slots at once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.identity.profiles import Floats
from sidecar.match.session import PlayerSession

MIN_ACTIONS = 3
"""A parked connection can pick up what it spawns on, so an action or two prove nothing."""
_MOST_ROUNDS = 8
_SETTLED = 1e-7
"""A round that moves no row's total by this share is the last. Chances are published to four places."""
_MAX_LOG_ODDS = 25.0


def simultaneous(sessions: Sequence[PlayerSession], now: float) -> NDArray[np.bool_]:
    """Which pairs of stays were really playing at the same time."""
    first, last = (
        np.array([(session.first_action, session.last_action) for session in sessions]).reshape(-1, 2).T
    )
    busy = np.array([session.actions >= MIN_ACTIONS for session in sessions], dtype=bool)
    began_before_end = (first[:, None] < last) & busy
    together: NDArray[np.bool_] = began_before_end & began_before_end.T
    np.fill_diagonal(together, False)
    # Someone may leave, play under another name and come back, which interleaves their actions too.
    broken = [len(session.intervals(now)) > 1 for session in sessions]
    if any(broken):
        for one, other in np.argwhere(together).tolist():
            if one < other and (broken[one] or broken[other]):
                together[one, other] = together[other, one] = (
                    sessions[one].together_s(sessions[other], now) > 0
                )
    return together


def assign(log_odds: Floats, rivals: NDArray[np.bool_]) -> Floats:
    """The chance that each row is each column, from its odds against being nobody known.

    Rows that are `rivals` cannot be the same column. Summing over every such matching is intractable,
    so this is belief propagation, which is exact where the rivalries form no loop.
    """
    odds = np.exp(np.minimum(log_odds, _MAX_LOG_ODDS))
    rivalry = rivals.astype(np.float64)
    contested, totals = odds, 1 + odds.sum(axis=1, keepdims=True)
    if rivals.any():
        # In place, as with thousands of columns each fresh array costs as much as the sums in it.
        contested, claims = odds.copy(), np.empty_like(odds)
        for _ in range(_MOST_ROUNDS):
            np.subtract(totals, contested, out=claims)
            np.divide(odds, claims, out=claims)
            np.matmul(rivalry, claims, out=contested)
            contested += 1.0
            np.divide(odds, contested, out=contested)
            before, totals = totals, 1 + contested.sum(axis=1, keepdims=True)
            if (abs(totals / before - 1) < _SETTLED).all():
                break
    chances: Floats = contested / totals
    return chances


def likeliest(chances: Floats, most: int) -> list[list[tuple[int, float]]]:
    """For each row, its best columns and their rounded chances, best first. Impossible ones are left out."""
    most = min(most, chances.shape[1])
    if not most:
        return [[] for _ in chances]
    columns = np.argpartition(-chances, most - 1, axis=1)[:, :most]
    best = np.take_along_axis(chances, columns, axis=1)
    ranked = (sorted(zip(*row, strict=True)) for row in zip((-best).tolist(), columns.tolist(), strict=True))
    return [[(column, round(-negated, 4)) for negated, column in row if negated] for row in ranked]
