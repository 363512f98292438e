"""Whether the teams that a log names are real. In many a free-for-all, players keep a side's name."""

from collections import defaultdict
from collections.abc import Iterable
from math import log

from sidecar.events import SPECTATOR
from sidecar.play.stay import Stay

CARELESSNESS = 0.1
"""Kills of team-mates in a team match, as a share of what choosing victims blindly would give."""
TRAITOR_ODDS = 0.01
"""That a given player in a team match pays no heed to the teams."""
MIN_LOYAL = 2
"""It takes this many to outweigh a traitor. In a match of three, one player may just have a favourite foe."""

_NO_TEAM = (None, SPECTATOR)


class TeamEvidence:
    """The log likelihood ratio of a team match to a free-for-all, from who kills whom."""

    def __init__(self) -> None:
        self._by_attacker: defaultdict[int, float] = defaultdict(float)

    def count_kill(self, attacker: Stay, victim: Stay, seated: Iterable[Stay]) -> None:
        if attacker is victim or attacker.team in _NO_TEAM or victim.team in _NO_TEAM:
            return
        if attacker.team == victim.team:
            ratio = CARELESSNESS
        else:
            others = [stay.team for stay in {victim, *seated} - {attacker} if stay.team not in _NO_TEAM]
            blind = others.count(attacker.team) / len(others)
            ratio = (1 - CARELESSNESS * blind) / (1 - blind)
        self._by_attacker[attacker.index] += log(ratio)

    @property
    def favours_teams(self) -> bool:
        """One traitor does not make a free-for-all, or nobody could be found to be one."""
        ratios = [ratio for ratio in self._by_attacker.values() if ratio]  # of those who had a team-mate
        excused = max(0.0, log(TRAITOR_ODDS) - min(ratios)) if len(ratios) > MIN_LOYAL else 0.0
        return sum(ratios) + excused >= 0.0
