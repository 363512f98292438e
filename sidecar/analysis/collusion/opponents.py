"""Which pairs of a lobby were meant to fight each other."""

import numpy as np

from sidecar.analysis.protocol import MatchSnapshot
from sidecar.analysis.roster import Flags, Roster
from sidecar.analysis.teams.block_model import has_sides
from sidecar.features.engagements import Fights
from sidecar.features.sight import Sightings

MIN_OPPONENTS = 3
"""With two, sparing one cannot be told from hunting the other."""
MAX_FRIENDLY_FIRE = 1 / 3
"""If more of the fights than this are within a team, the teams in the log are not those that played."""


def find_opponents(lobby: MatchSnapshot, roster: Roster) -> Flags:
    """In a team mode, those who ever shared a team in the match, or whose team is unknown, are left out."""
    if not lobby.header.has_teams:
        return ~np.eye(len(roster), dtype=bool)
    played_for = {place: lobby.members[session].session.played_for for session, place in roster.place.items()}
    teams = np.array([played_for[place] or "" for place in range(len(roster))])
    known = teams != ""
    opposed: Flags = (teams[:, None] != teams) & known & known[:, None]
    opened = roster.matrix(lobby.features(Fights).openings)
    if opened[~opposed].sum() > MAX_FRIENDLY_FIRE * opened.sum():
        return np.zeros_like(opposed)
    opposed &= roster.matrix(dict.fromkeys(lobby.features(Sightings).encounters.mates, 1)) == 0
    return opposed


def can_be_judged(opposed: Flags) -> Flags:
    enough = opposed.sum(axis=1) >= MIN_OPPONENTS
    judged: Flags = opposed & enough & enough[:, None]
    return judged


def has_hidden_teams(lobby: MatchSnapshot, roster: Roster) -> bool:
    """A mod can have teams under a mode that says it has none."""
    if lobby.header.has_teams:
        return False
    roster = roster.by_arrival()  # as `teams` has it, so that one search serves both
    attacks = roster.matrix(lobby.features(Fights).engagements)
    return has_sides(attacks, roster.together_s(lobby.started, lobby.now))
