"""Puts a suspected pact in words and counts that a person can check."""

from collections.abc import Sequence
from itertools import accumulate
from math import log

from sidecar.analysis.collusion.ledger import Sighting
from sidecar.analysis.protocol import Finding
from sidecar.messages import Player

MIN_EXPECTED = 10.0
"""Nobody is accused over fewer missed chances than this."""

_TYPICAL_PACT = 0.3


def pact_finding(players: Sequence[Player], p: float, latest: Sequence[Sighting]) -> Finding | None:
    matches = _since_it_began(latest)
    seen, expected = sum(m.seen for m in matches), sum(m.expected for m in matches)
    if expected < MIN_EXPECTED:
        return None
    when = "this match" if len(matches) == 1 else f"their last {len(matches)} free-for-all matches"
    fought = {0: "never fought", 1: "fought once", 2: "fought twice"}.get(seen, f"fought {seen} times")
    reason = (
        f"{' and '.join(player.name for player in players)} should have met about {expected:.0f} times "
        f"in {when}, going by how they fight everyone else; they {fought}."
    )
    evidence = {
        "expected": round(expected, 1),
        "seen": seen,
        "matches": [
            {"match": m.match, "map": m.map, "expected": m.expected, "seen": m.seen} for m in matches
        ],
    }
    return Finding("pact", players, p, reason, evidence, group=True)


def _since_it_began(latest: Sequence[Sighting]) -> Sequence[Sighting]:
    """Leaves out the honest matches before the likeliest start. None after it is left out."""
    support = [m.seen * log(_TYPICAL_PACT) + (1 - _TYPICAL_PACT) * m.expected for m in latest]
    before = [0.0, *accumulate(support[:-1])]
    return latest[before.index(min(before)) :]
