"""Which pairs of a lobby were meant to fight each other."""

import numpy as np

from sidecar.analysis.collusion.roster import Flags, Roster
from sidecar.analysis.collusion.sides import is_ring_game, is_team_game
from sidecar.analysis.protocol import Lobby
from sidecar.features.fights import Fights
from sidecar.features.sight import Sightings

MIN_OPPONENTS = 3
"""With two, sparing one cannot be told from hunting the other."""
MAX_FRIENDLY_FIRE = 1 / 3
"""If more of the fights than this are within a team, the teams in the log are not those that played."""


def find_opponents(lobby: Lobby, roster: Roster) -> Flags:
    """In a team mode, those who ever shared a team in the match, or whose team is unknown, are left out."""
    if not lobby.header.has_teams:
        return ~np.eye(len(roster), dtype=bool)
    played_for = {place: lobby.members[stay].stay.played_for for stay, place in roster.place.items()}
    teams = np.array([played_for[place] or "" for place in range(len(roster))])
    opposed: Flags = (teams[:, None] != teams) & np.outer(teams != "", teams != "")
    opened = roster.matrix(lobby.features(Fights).openings.total)
    if opened[~opposed].sum() > MAX_FRIENDLY_FIRE * opened.sum():
        return np.zeros_like(opposed)
    opposed &= roster.matrix(dict.fromkeys(lobby.features(Sightings).encounters.mates, 1)) == 0
    return opposed


def can_be_judged(opposed: Flags) -> Flags:
    enough = opposed.sum(axis=1) >= MIN_OPPONENTS
    judged: Flags = opposed & np.outer(enough, enough)
    return judged


def has_hidden_teams(lobby: Lobby, roster: Roster) -> bool:
    """A mod can have teams under a mode that says it has none."""
    if lobby.header.has_teams:
        return False
    attacks = roster.matrix(lobby.features(Fights).engagements.total)
    together_s = roster.together_s(lobby.started, lobby.now)
    return is_team_game(attacks + attacks.T, together_s) or is_ring_game(attacks, together_s)
