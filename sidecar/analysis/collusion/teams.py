"""The `teams` estimate. It never looks at the teams that the log declares."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from sidecar.analysis.collusion.roster import Roster
from sidecar.analysis.collusion.side_search import Labels
from sidecar.analysis.collusion.sides import find_directed_sides
from sidecar.analysis.collusion.switches import present_sides
from sidecar.analysis.protocol import Lobby
from sidecar.features.fights import Fights, Pair
from sidecar.messages import Player, Teams


def infer_teams(lobby: Lobby, *, final: bool) -> Teams | None:
    """From the window in mid-match. The last one is from the whole match, and has everyone who fought."""
    fights = lobby.features(Fights)
    engagements = fights.engagements
    if final:
        counts, since = dict(engagements.total), lobby.started
        roster = Roster(member for member in lobby.members if member.stay.fought)
    else:
        counts, since = dict(engagements.recent()), lobby.window_start
        fighters = {index for pair in counts for index in pair}
        roster = Roster(member for member in lobby.members if member.stay.index in fighters)
    if not len(roster):
        return None
    split = find_directed_sides(roster.matrix(counts), roster.together_s(since, lobby.now))
    latest = list(fights.latest)[-round(sum(counts.values())) :]
    labels = present_sides(split, _placed(latest, roster))
    groups: defaultdict[int, list[Player]] = defaultdict(list)
    for player, label in zip(roster.players, labels.tolist(), strict=True):
        groups[label].append(player)
    return Teams(groups=list(groups.values()), confidence=round(split.confidence, 3))


def _placed(pairs: Iterable[Pair], roster: Roster) -> Labels:
    place = roster.place
    rows = [(place[a], place[b]) for a, b in pairs if a in place and b in place and place[a] != place[b]]
    return np.array(rows, dtype=np.intp)
