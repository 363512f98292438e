"""The `teams` estimate. It never looks at the teams that the log declares."""

from collections import defaultdict

from sidecar.analysis.collusion.roster import Roster
from sidecar.analysis.collusion.sides import find_sides
from sidecar.analysis.protocol import Lobby
from sidecar.features.fights import Fights
from sidecar.messages import Player, Teams


def infer_teams(lobby: Lobby, *, final: bool) -> Teams | None:
    """From the window in mid-match. The last one is from the whole match, and has everyone who fought."""
    engagements = lobby.features(Fights).engagements
    if final:
        counts, since = dict(engagements.total), lobby.started
        roster = Roster(member for member in lobby.members if member.stay.fought)
    else:
        counts, since = dict(engagements.recent()), lobby.window_start
        fighters = {index for pair in counts for index in pair}
        roster = Roster(member for member in lobby.members if member.stay.index in fighters)
    if not len(roster):
        return None
    fights = roster.matrix(counts)
    split = find_sides(fights + fights.T, roster.together_s(since, lobby.now))
    groups: defaultdict[int, list[Player]] = defaultdict(list)
    for player, label in zip(roster.players, split.labels.tolist(), strict=True):
        groups[label].append(player)
    return Teams(groups=list(groups.values()), confidence=round(split.confidence, 3))
