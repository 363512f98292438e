"""The `teams` estimate. It never looks at the teams that the log declares."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np

from sidecar.analysis.protocol import MatchSnapshot
from sidecar.analysis.roster import Roster
from sidecar.analysis.teams.block_model import find_directed_sides
from sidecar.analysis.teams.search import Labels
from sidecar.analysis.teams.switches import MIN_PLAYERS, present_sides
from sidecar.features.engagements import Fights, Pair
from sidecar.messages import Player, Teams


def infer_teams(lobby: MatchSnapshot, *, final: bool) -> Teams | None:
    """From the window in mid-match. The last one is from the whole match, and has everyone who fought."""
    fights = lobby.features(Fights)
    counts: Mapping[Pair, int]
    if final:
        counts, since = fights.engagements, lobby.started
        roster = Roster(member for member in lobby.members if member.session.fought)
    else:
        counts, since = fights.recent_engagements(), lobby.window_start
        fighters = set(chain.from_iterable(counts))
        roster = Roster(member for member in lobby.members if member.session.index in fighters)
    if not len(roster):
        return None
    split = find_directed_sides(roster.matrix(counts), roster.together_s(since, lobby.now))
    labels = split.labels
    if len(roster) >= MIN_PLAYERS:
        labels = present_sides(split, _placed(fights.latest(sum(counts.values())), roster))
    groups: defaultdict[int, list[Player]] = defaultdict(list)
    for player, label in zip(roster.players, labels.tolist(), strict=True):
        groups[label].append(player)
    return Teams(groups=list(groups.values()), confidence=round(split.confidence, 3))


def _placed(pairs: Iterable[Pair], roster: Roster) -> Labels:
    places = roster.places(np.fromiter(chain.from_iterable(pairs), np.intp)).reshape(-1, 2)
    attackers, victims = places.T
    placed: Labels = places[(attackers != victims) & (np.minimum(attackers, victims) >= 0)]
    return placed
