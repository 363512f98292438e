"""Fair teams, lobbies and bot levels, from ratings alone. Players are known by their place in a list."""

from sidecar.matchmaking.odds import Strength, difficulty, ranked_levels, win_chance
from sidecar.matchmaking.queue import split_queue
from sidecar.matchmaking.teams import MAX_PLAYERS, TeamSplit, balance

__all__ = [
    "MAX_PLAYERS",
    "Strength",
    "TeamSplit",
    "balance",
    "difficulty",
    "ranked_levels",
    "split_queue",
    "win_chance",
]
