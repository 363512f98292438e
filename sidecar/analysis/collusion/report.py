"""Puts a suspected pact in words and counts that a person can check."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, zip_longest
from math import log
from typing import Any

from sidecar.analysis.collusion.ledger import PastMatch
from sidecar.analysis.collusion.moments import distinct_scenes
from sidecar.analysis.protocol import Finding
from sidecar.messages import Player

MIN_EXPECTED = 10.0
"""No pair is accused over fewer missed chances than this."""

_TYPICAL_PACT = 0.3


@dataclass(frozen=True, slots=True)
class Grounds:
    """The case against one pair. `by_sight` if their held fire makes it, and not their missing fights."""

    players: tuple[Player, Player]
    p: float
    matches: Sequence[PastMatch]
    by_sight: bool


def grounds_of(players: tuple[Player, Player], p: float, latest: Sequence[PastMatch]) -> Grounds | None:
    """None if there is too little to show."""
    matches = _since_it_began(latest)
    sights = [m.sight for m in matches if m.sight]
    by_sight = sum(s.restraint for s in sights) > 0 and sum(s.expected for s in sights) >= MIN_EXPECTED
    enough = by_sight or sum(m.expected for m in matches) >= MIN_EXPECTED
    return Grounds(players, p, matches, by_sight) if enough else None


def pact_finding(players: Sequence[Player], p: float, pairs: Sequence[Grounds]) -> Finding:
    """The counts of a group are the sums of those of its pairs."""
    matches = _by_match(pairs)
    evidence = _counts(list(chain(*matches)))
    evidence["matches"] = [_shown(match) for match in matches]
    if len(pairs) > 1:
        evidence["pairs"] = [
            {"players": [player.id for player in pair.players]} | _counts(pair.matches) for pair in pairs
        ]

    *others, last = (player.name for player in players)
    names = f"{', '.join(others)} and {last}"
    if all(pair.by_sight for pair in pairs):
        totals, watched = evidence["sight"], sum("sight" in shown for shown in evidence["matches"])
        reason = (
            f"{names} had each other in sight {totals['chances']} times in "
            f"{_when(watched, matches)} and {_did('fired', totals['fired'])}; going by how they treat "
            f"everyone else, they would have fired about {totals['expected']:.0f} times."
        )
    else:
        reason = (
            f"{names} should have met about {evidence['expected']:.0f} times in "
            f"{_when(len(matches), matches)}, going by how they fight everyone else; "
            f"they {_did('fought', evidence['seen'])}."
        )
    if times := evidence["matches"][-1]["look_at"]:
        reason += f" Look at {', '.join(map(_clock, times))}{'' if len(matches) == 1 else ' in the latest'}."
    return Finding("pact", players, p, reason, evidence, group=True)


def _since_it_began(latest: Sequence[PastMatch]) -> Sequence[PastMatch]:
    """Leaves out the honest matches before the likeliest start. None after it is left out."""
    support = [max(_by_fights(m), m.sight.restraint) if m.sight else _by_fights(m) for m in latest]
    before = [0.0, *accumulate(support[:-1])]
    return latest[before.index(min(before)) :]


def _by_fights(match: PastMatch) -> float:
    return match.seen * log(_TYPICAL_PACT) + (1 - _TYPICAL_PACT) * match.expected


def _by_match(pairs: Sequence[Grounds]) -> list[list[PastMatch]]:
    """Oldest first, with each pair's part in it. The chapters of a long match stay apart."""
    matches: dict[tuple[str, int], list[PastMatch]] = {}
    age: dict[tuple[str, int], int] = {}
    for pair in pairs:
        ids = [past.match for past in pair.matches]
        for at, past in enumerate(pair.matches):
            key = past.match, ids[at:].count(past.match)
            matches.setdefault(key, []).append(past)
            age[key] = max(age.get(key, 0), len(ids) - at)
    return [matches[key] for key in sorted(matches, key=lambda key: -age[key])]


def _counts(parts: Sequence[PastMatch]) -> dict[str, Any]:
    counts: dict[str, Any] = {"expected": round(sum(part.expected for part in parts), 1)}
    counts["seen"] = sum(part.seen for part in parts)
    if sights := [part.sight for part in parts if part.sight]:
        counts["sight"] = {
            "chances": sum(sight.chances for sight in sights),
            "fired": sum(sight.fired for sight in sights),
            "expected": round(sum(sight.expected for sight in sights), 1),
        }
    return counts


def _shown(parts: Sequence[PastMatch]) -> dict[str, Any]:
    in_turn = chain(*zip_longest(*(part.look_at for part in parts)))
    look_at = list(distinct_scenes(t for t in in_turn if t is not None))
    return {"match": parts[0].match, "map": parts[0].map} | _counts(parts) | {"look_at": look_at}


def _when(counted: int, matches: Sequence[Sequence[PastMatch]]) -> str:
    if len(matches) == 1:
        return "this match"
    some = "" if counted == len(matches) else f"{counted} of "
    kind = "matches as opponents" if any(match[0].teams for match in matches) else "free-for-all matches"
    return f"{some}{len(matches)} {kind}"


def _did(verb: str, times: int) -> str:
    return {0: f"never {verb}", 1: f"{verb} once", 2: f"{verb} twice"}.get(times, f"{verb} {times} times")


def _clock(t: float) -> str:
    return f"{int(t // 60)}:{int(t % 60):02}"
