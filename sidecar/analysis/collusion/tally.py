"""The fights seen and expected so far, for people to look at."""

from collections import Counter

from sidecar.analysis.collusion.pacts import expected_fights
from sidecar.analysis.protocol import MatchSnapshot
from sidecar.features.engagements import Fights


def tally_fights(lobby: MatchSnapshot) -> tuple[Counter[tuple[str, str]], dict[tuple[str, str], float]]:
    """Seen, then expected. Both are by the two ids, the lower first."""
    seen: Counter[tuple[str, str]] = Counter()
    for sessions, count in lobby.features(Fights).openings.items():
        one, other = sorted(lobby.members[session].player.id for session in sessions)
        seen[one, other] += count
    return seen, expected_fights(lobby)
