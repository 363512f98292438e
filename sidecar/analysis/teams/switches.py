"""Moves a player whose latest fights say that they have changed sides."""

import numpy as np

from sidecar.analysis.roster import ranks_within
from sidecar.analysis.teams.block_model import Split
from sidecar.analysis.teams.search import Labels

MIN_PLAYERS = 4
SWITCH_LOG_ODDS = 14.0
"""About five engagements with former team-mates, and none with the new ones."""
LONER_LOG_ODDS = 4.0
"""Less is asked of someone alone on a side: having fought everyone is just what a switch looks like."""


def present_sides(split: Split, engagements: Labels) -> Labels:
    """`engagements` has a row of attacker and victim for each, oldest first."""
    labels, size = split.labels.copy(), len(split.labels)
    if not len(engagements):
        return labels
    # A row for each player and a column for each of their engagements, latest first. The rest is padding.
    owners, foes = engagements[::-1].ravel(), engagements[::-1, ::-1].ravel()
    columns = ranks_within(owners)
    foe, order, current = np.zeros((3, size, columns.max() + 1), dtype=np.intp)
    foe[owners, columns], order[owners, columns], current[owners, columns] = foes, np.arange(len(owners)), 1
    order, was_victim = np.divmod(order, 2)
    activity = np.bincount(owners, minlength=size) + 1.0
    rates, players, moved = split.hostility, np.arange(size), np.zeros(size, dtype=bool)
    sides, both_ways = np.arange(len(rates))[:, None], rates + rates.T
    by_role = np.log(np.concatenate([rates, rates.T], axis=1))
    role = was_victim * len(rates)
    for _ in range(size):
        # On any side, a player's engagements are shared among whomever that side would fight.
        others = (labels == sides) * activity
        reach = np.log(both_ways @ (others.sum(axis=1, keepdims=True) - others))
        fit = by_role.take(role + labels.take(foe), axis=1) - reach[:, :, None]
        since = ((fit - fit[labels, players]) * current).cumsum(axis=2)
        needed = np.where(np.bincount(labels)[labels] == 1, LONER_LOG_ODDS, SWITCH_LOG_ODDS)
        gains = since.max(axis=2) - np.where(moved, np.inf, needed)
        side, player = divmod(int(gains.argmax()), size)
        if gains[side, player] < 0:
            break
        labels[player], moved[player] = side, True
        # What they did for their old side would now pass for friendly fire, and unsettle the others.
        earlier = order > order[player, since[side, player].argmax()]
        current[earlier & ((foe == player) | (players == player)[:, None])] = 0
    return labels
