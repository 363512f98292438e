"""Splits a queue into full lobbies of like skill."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from sidecar.errors import SidecarError
from sidecar.matchmaking.odds import Strength
from sidecar.matchmaking.parties import Party, all_parties
from sidecar.matchmaking.seating import shapes
from sidecar.matchmaking.teams import MAX_PLAYERS, Split, balance

_MAX_PASSES = 6
_NOISE = 1e-6


@dataclass(frozen=True, slots=True)
class Lobby:
    players: list[int]
    split: Split | None


def split_queue(
    players: Sequence[Strength], size: int, parties: Sequence[Sequence[int]] = (), *, teams: bool = False
) -> tuple[list[Lobby], list[int]]:
    """The lobbies, weakest first, and who goes on waiting. The first player has waited longest."""
    if not 2 <= size <= MAX_PLAYERS:
        raise SidecarError(f"`size`: a lobby takes 2 to {MAX_PLAYERS} players, not {size}")
    if teams and size % 2:
        raise SidecarError(f"`size`: a lobby of {size} cannot make two teams of one size")
    per_lobby = 2 if teams else 1
    room = size // per_lobby
    queue = all_parties(len(players), parties, room, "team" if teams else "lobby")
    totals = {party: sum(players[n].rating for n in party) for party in queue}
    groups = _deal(queue, shapes(queue, room, per_lobby), totals)
    _gather_alike(groups, room, totals)
    lobbies = []
    for at in range(0, len(groups), per_lobby):
        inside = [party for group in groups[at : at + per_lobby] for party in group]
        members = sorted(n for party in inside for n in party)
        lobbies.append(Lobby(members, _teams(players, members, inside) if teams else None))
    seated = {n for lobby in lobbies for n in lobby.players}
    return lobbies, [n for n in range(len(players)) if n not in seated]


def _deal(queue: list[Party], plan: list[list[int]], totals: Mapping[Party, float]) -> list[list[Party]]:
    """Seats the first parties of each size, the weakest in the first groups."""
    piles: defaultdict[int, list[Party]] = defaultdict(list)
    for size in {size for shape in plan for size in shape}:
        seats = sum(shape.count(size) for shape in plan)
        first = [party for party in queue if len(party) == size][:seats]
        piles[size] = sorted(first, key=totals.__getitem__, reverse=True)
    return [[piles[size].pop() for size in shape] for shape in plan]


def _gather_alike(groups: list[list[Party]], room: int, totals: Mapping[Party, float]) -> None:
    """Deals each two groups again into the weakest possible and the rest, and leaves them weakest first."""

    def total(group: Sequence[Party]) -> float:
        return sum(map(totals.__getitem__, group))

    def span(group: Sequence[Party]) -> tuple[float, float]:
        means = [totals[party] / len(party) for party in group]
        return min(means), max(means)

    groups.sort(key=total)
    for _ in range(_MAX_PASSES):
        spans, changed = [span(group) for group in groups], False
        for a, b in combinations(range(len(groups)), 2):
            if spans[a][1] <= spans[b][0]:
                continue
            both = groups[a] + groups[b]
            weakest = _weakest(both, room, totals)
            if total(weakest) < total(groups[a]) - _NOISE:
                groups[a], groups[b] = list(weakest), [party for party in both if party not in weakest]
                spans[a], spans[b], changed = span(groups[a]), span(groups[b]), True
        if not changed:
            break
    groups.sort(key=total)


def _weakest(parties: list[Party], room: int, totals: Mapping[Party, float]) -> tuple[Party, ...]:
    """The parties with the lowest total that fill `room` exactly."""
    best: dict[int, tuple[float, tuple[Party, ...]]] = {0: (0.0, ())}
    for party in parties:
        for taken, (total, chosen) in list(best.items()):
            seats, points = taken + len(party), total + totals[party]
            if seats <= room and (seats not in best or points < best[seats][0]):
                best[seats] = points, (*chosen, party)
    return best[room][1]


def _teams(players: Sequence[Strength], members: list[int], parties: list[Party]) -> Split:
    split = balance([players[n] for n in members], [[members.index(n) for n in party] for party in parties])
    first, second = ([members[n] for n in team] for team in split.teams)
    return replace(split, teams=(first, second))
