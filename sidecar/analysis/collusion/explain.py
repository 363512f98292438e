"""Puts a suspected pact in words and counts that a person can check."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, zip_longest
from math import inf, log
from typing import Any

import numpy as np

from sidecar.analysis.collusion.aggregates import PastMatch
from sidecar.analysis.collusion.cliques import Link
from sidecar.analysis.protocol import Finding
from sidecar.analysis.roster import Roster, ranks_within
from sidecar.features.engagements import Clash
from sidecar.messages import Player

TIMES_SHOWN = 3
SAME_SCENE_S = 10.0

_CELLS_AT_ONCE = 50_000
_DEMOTIONS = 2.0 ** (200 * np.arange(4))


def distinct_scenes(best_first: Iterable[float]) -> tuple[float, ...]:
    """The first few times that are not part of one scene, in order."""
    times: list[float] = []
    for t in best_first:
        for shown in times:
            if abs(t - shown) <= SAME_SCENE_S:
                break
        else:
            times.append(t)
            if len(times) == TIMES_SHOWN:
                break
    return tuple(sorted(round(t, 1) for t in times))


def moments_of(clashes: Iterable[Clash], roster: Roster, links: Sequence[Link]) -> list[tuple[float, ...]]:
    """For each pair, when both fought one third player, and so were near. Failing that, when both fought."""
    if not links:
        return []
    fights = _Fights(clashes, roster)
    step = max(_CELLS_AT_ONCE // fights.times.shape[1], 1)
    return [times for at in range(0, len(links), step) for times in _moments(fights, links[at : at + step])]


class _Fights:
    """A row for each player: the times of their fights and their foes, padded with NaN."""

    def __init__(self, clashes: Iterable[Clash], roster: Roster) -> None:
        rows = np.fromiter(chain.from_iterable(clashes), float).reshape(-1, 3)
        places = roster.places(rows[:, 1:].astype(np.intp))
        listed = places.ravel() >= 0
        players = places.ravel()[listed]
        columns = ranks_within(players)
        self.times, self.foes = np.full((2, len(roster), columns.max(initial=0) + 1), np.nan)
        self.times[players, columns] = rows[:, 0].repeat(2)[listed]
        self.foes[players, columns] = places[:, ::-1].ravel()[listed]
        self.midpoints = (self.times[:, 1:] + self.times[:, :-1]) / 2


def _moments(fights: _Fights, links: Sequence[Link]) -> list[tuple[float, ...]]:
    """Arrays have a row for each pair, and a column for each fight of the first of the two."""
    ones, others = np.array(links).T
    t, foe, other = fights.times[ones], fights.foes[ones], others[:, None]
    nearest = np.array([fights.midpoints[b].searchsorted(fights.times[a]) for a, b in links])
    nearest += other * t.shape[1]
    other_t = fights.times.take(nearest)
    gap, start = np.abs(other_t - t), np.minimum(t, other_t)
    apart = (foe != fights.foes.take(nearest)) | (gap > SAME_SCENE_S)
    own = np.where(foe == other, t, np.nan)
    last, coming = np.fmax.accumulate(own, axis=1), np.fmin.accumulate(own[:, ::-1], axis=1)[:, ::-1]
    at_war = np.fmin(t - last, coming - t) <= SAME_SCENE_S
    # Orders by `at_war`, then `apart`, then `gap`. Powers of two leave the gaps' own order exact.
    rank = np.maximum(gap, 2.0**-100) * _DEMOTIONS.take(2 * at_war + apart)
    rank, rows, picks = np.fmin(rank, np.inf), np.arange(len(links)), []
    for _ in range(TIMES_SHOWN):
        best = rank.argmin(axis=1)
        pick = np.where(rank[rows, best] < np.inf, start[rows, best], np.inf)
        rank[np.abs(start - pick[:, None]) <= SAME_SCENE_S] = np.inf
        picks.append(pick.tolist())
    return [tuple([round(t, 1) for t in sorted(times) if t < inf]) for times in zip(*picks, strict=True)]


MIN_EXPECTED = 10.0
"""No pair is accused over fewer missed chances than this."""

_TYPICAL_PACT = 0.3


@dataclass(frozen=True, slots=True)
class PactEvidence:
    """The case against one pair. `by_sight` if their held fire makes it, and not their missing fights."""

    players: tuple[Player, Player]
    p: float
    matches: Sequence[PastMatch]
    by_sight: bool


def grounds_of(players: tuple[Player, Player], p: float, latest: Sequence[PastMatch]) -> PactEvidence | None:
    """None if there is too little to show."""
    matches = _since_it_began(latest)
    sights = [m.sight for m in matches if m.sight]
    by_sight = sum(s.restraint for s in sights) > 0 and sum(s.expected for s in sights) >= MIN_EXPECTED
    enough = by_sight or sum(m.expected for m in matches) >= MIN_EXPECTED
    return PactEvidence(players, p, matches, by_sight) if enough else None


def pact_finding(players: Sequence[Player], p: float, pairs: Sequence[PactEvidence]) -> Finding:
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


def _by_match(pairs: Sequence[PactEvidence]) -> list[list[PastMatch]]:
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
