"""Whether a match has teams, from who kills whom. A log may name false sides, or omit real ones."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from math import log

from sidecar.events import SPECTATOR
from sidecar.match.session import PlayerSession

CARELESSNESS = 0.1
"""Kills of team-mates in a team match, as a share of what choosing victims blindly would give."""
TRAITOR_ODDS = 0.01
"""That a given player in a team match pays no heed to the teams."""
MIN_LOYAL = 2
"""It takes this many to outweigh a traitor. In a match of three, one player may just have a favourite foe."""
UNNAMED_ODDS = 1e-4
"""That a match in which no side is named has teams. It is low so that only plain cases pass."""
MAX_UNNAMED_FRIENDLY = 0.1
"""Of all kills. With more inside the sides, they may be no more than habits or pacts."""

_NO_TEAM = (None, SPECTATOR)


class TeamEvidence:
    """The log likelihood ratio of a team match to a free-for-all, from who kills whom."""

    def __init__(self) -> None:
        self._by_attacker: defaultdict[int, float] = defaultdict(float)
        self._unnamed: defaultdict[PlayerSession, Counter[PlayerSession]] = defaultdict(Counter)
        """Kills either way between players of whom one has no team."""

    def count_kill(
        self, attacker: PlayerSession, victim: PlayerSession, seated: Iterable[PlayerSession]
    ) -> None:
        if attacker is victim:
            return
        if attacker.team in _NO_TEAM or victim.team in _NO_TEAM:
            self._unnamed[attacker][victim] += 1
            self._unnamed[victim][attacker] += 1
            return
        if attacker.team == victim.team:
            ratio = CARELESSNESS
        else:
            others = [
                session.team for session in {victim, *seated} - {attacker} if session.team not in _NO_TEAM
            ]
            blind = others.count(attacker.team) / len(others)
            ratio = (1 - CARELESSNESS * blind) / (1 - blind)
        self._by_attacker[attacker.index] += log(ratio)

    @property
    def favours_teams(self) -> bool:
        """One traitor does not make a free-for-all, or nobody could be found to be one."""
        ratios = [ratio for ratio in self._by_attacker.values() if ratio]  # of those who had a team-mate
        excused = max(0.0, log(TRAITOR_ODDS) - min(ratios)) if len(ratios) > MIN_LOYAL else 0.0
        return sum(ratios) + excused >= 0.0

    def shows_unnamed_sides(self, now: float) -> bool:
        """Whether the players fall into two sides, of two or more, that all but never kill their own."""
        kills, side = self._unnamed, _two_sides(self._unnamed)
        friendly = sum(n for one in kills for other, n in kills[one].items() if side[one] == side[other]) / 2
        total = sum(foes.total() for foes in kills.values()) / 2
        if not 2 <= sum(side.values()) <= len(side) - 2 or friendly > MAX_UNNAMED_FRIENDLY * total:
            return False
        ratio = log(UNNAMED_ODDS) - len(side) * log(2) + friendly * log(CARELESSNESS)
        for one, foes in kills.items():
            # By time together, or a series of duels would pass for two sides.
            together = {other: one.together_s(other, now) for other in kills if other is not one}
            with_mates = sum(s for other, s in together.items() if side[other] == side[one])
            blind = with_mates / (sum(together.values()) + 1)
            hostile = sum(n for other, n in foes.items() if side[other] != side[one]) / 2
            ratio += hostile * log((1 - CARELESSNESS * blind) / (1 - blind))
        # If most met a single foe, these are duels fought side by side.
        return ratio >= 0.0 and 2 * sum(len(foes) > 1 for foes in kills.values()) > len(kills)


def _two_sides(kills: dict[PlayerSession, Counter[PlayerSession]]) -> dict[PlayerSession, bool]:
    """Places the players one by one, the clearest case first, against those whom they fought most."""
    side: dict[PlayerSession, bool] = {}
    lean = dict.fromkeys(kills, 0)
    while lean:
        one = max(lean, key=lambda session: abs(lean[session]))
        side[one] = lean.pop(one) > 0
        for other in kills[one].keys() & lean.keys():
            lean[other] += -kills[one][other] if side[one] else kills[one][other]
    return side
