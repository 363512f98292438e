"""Fair teams, lobbies and bot levels, from ratings alone. Players are known by their place in a list."""

from sidecar.matchmaking.levels import difficulty, ranked_levels
from sidecar.matchmaking.odds import Strength, win_chance
from sidecar.matchmaking.queue import split_queue
from sidecar.matchmaking.teams import MAX_PLAYERS, Split, balance

__all__ = [
    "MAX_PLAYERS",
    "Split",
    "Strength",
    "balance",
    "difficulty",
    "ranked_levels",
    "split_queue",
    "win_chance",
]
