"""Moves a player whose latest fights say that they have changed sides."""

import numpy as np

from sidecar.analysis.collusion.side_search import Labels
from sidecar.analysis.collusion.sides import Split

SWITCH_LOG_ODDS = 14.0
"""About five engagements with former team-mates, and none with the new ones."""
LONER_LOG_ODDS = 4.0
"""Less is asked of someone alone on a side: having fought everyone is just what a switch looks like."""


def present_sides(split: Split, engagements: Labels) -> Labels:
    """`engagements` has a row of attacker and victim for each, oldest first."""
    labels, size = split.labels.copy(), len(split.labels)
    if size < 4 or not len(engagements):
        return labels
    attackers, victims = engagements[::-1].T
    activity = np.bincount(engagements.ravel(), minlength=size) + 1.0
    rates, order, players = split.hostility, np.arange(len(engagements)), np.arange(size)
    current, moved = np.ones(len(order)), np.zeros(size, dtype=bool)
    while not moved.all():
        # On any side, a player's engagements are shared among whomever that side would fight.
        others = np.eye(len(rates))[labels].T * activity
        reach = np.log((rates + rates.T) @ (others.sum(axis=1, keepdims=True) - others))
        fit = np.zeros((len(rates), size, len(order)))
        fit[:, attackers, order] = np.log(rates)[:, labels[victims]] - reach[:, attackers]
        fit[:, victims, order] = np.log(rates).T[:, labels[attackers]] - reach[:, victims]
        since = ((fit - fit[labels, players]) * current).cumsum(axis=2)
        needed = np.where(np.bincount(labels)[labels] == 1, LONER_LOG_ODDS, SWITCH_LOG_ODDS)
        gains = since.max(axis=2) - np.where(moved, np.inf, needed)
        side, player = divmod(int(gains.argmax()), size)
        if gains[side, player] < 0:
            break
        labels[player], moved[player] = side, True
        # What they did for their old side would now pass for friendly fire, and unsettle the others.
        current[(order > since[side, player].argmax()) & ((attackers == player) | (victims == player))] = 0
    return labels
