"""Puts a suspected pact in words and counts that a person can check."""

from collections.abc import Sequence
from itertools import accumulate
from math import log
from typing import Any

from sidecar.analysis.collusion.ledger import HeldFire, PastMatch
from sidecar.analysis.protocol import Finding
from sidecar.messages import Player

MIN_EXPECTED = 10.0
"""Nobody is accused over fewer missed chances than this."""

_TYPICAL_PACT = 0.3


def pact_finding(players: Sequence[Player], p: float, latest: Sequence[PastMatch]) -> Finding | None:
    """The sentence tells of held fire if that speaks for a pact, and otherwise of missing fights."""
    matches = _since_it_began(latest)
    seen, expected = sum(m.seen for m in matches), sum(m.expected for m in matches)
    evidence: dict[str, Any] = {"expected": round(expected, 1), "seen": seen}
    watched = [m for m in matches if m.sight]
    sights = [m.sight for m in matches if m.sight]
    if sights:
        evidence["sight"] = _totals(sights)
    evidence["matches"] = [_shown(m) for m in matches]

    names = " and ".join(player.name for player in players)
    by_sight = sum(sight.restraint for sight in sights) > 0
    if by_sight and evidence["sight"]["expected"] >= MIN_EXPECTED:
        totals = evidence["sight"]
        reason = (
            f"{names} had each other in sight {totals['chances']} times in "
            f"{_when(watched, matches)} and {_did('fired', totals['fired'])}; going by how they treat "
            f"everyone else, they would have fired about {totals['expected']:.0f} times."
        )
        if times := matches[-1].sight and matches[-1].sight.look_at:
            reason += (
                f" Look at {', '.join(map(_clock, times))}{'' if len(matches) == 1 else ' in the latest'}."
            )
    elif expected >= MIN_EXPECTED:
        reason = (
            f"{names} should have met about {expected:.0f} times in {_when(matches, matches)}, "
            f"going by how they fight everyone else; they {_did('fought', seen)}."
        )
    else:
        return None
    return Finding("pact", players, p, reason, evidence, group=True)


def _since_it_began(latest: Sequence[PastMatch]) -> Sequence[PastMatch]:
    """Leaves out the honest matches before the likeliest start. None after it is left out."""
    support = [max(_by_fights(m), m.sight.restraint) if m.sight else _by_fights(m) for m in latest]
    before = [0.0, *accumulate(support[:-1])]
    return latest[before.index(min(before)) :]


def _by_fights(match: PastMatch) -> float:
    return match.seen * log(_TYPICAL_PACT) + (1 - _TYPICAL_PACT) * match.expected


def _totals(sights: Sequence[HeldFire]) -> dict[str, Any]:
    return {
        "chances": sum(sight.chances for sight in sights),
        "fired": sum(sight.fired for sight in sights),
        "expected": round(sum(sight.expected for sight in sights), 1),
    }


def _shown(match: PastMatch) -> dict[str, Any]:
    shown: dict[str, Any] = {"match": match.match, "map": match.map}
    shown |= {"expected": match.expected, "seen": match.seen}
    if match.sight:
        shown["sight"] = _totals([match.sight]) | {"look_at": list(match.sight.look_at)}
    return shown


def _when(counted: Sequence[PastMatch], matches: Sequence[PastMatch]) -> str:
    if len(matches) == 1:
        return "this match"
    some = "" if len(counted) == len(matches) else f"{len(counted)} of "
    return f"{some}their last {len(matches)} free-for-all matches"


def _did(verb: str, times: int) -> str:
    return {0: f"never {verb}", 1: f"{verb} once", 2: f"{verb} twice"}.get(times, f"{verb} {times} times")


def _clock(t: float) -> str:
    return f"{int(t // 60)}:{int(t % 60):02}"
