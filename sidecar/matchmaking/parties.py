"""Those who must stay together."""

from collections.abc import Sequence
from typing import TypeAlias

from sidecar.errors import SidecarError

Party: TypeAlias = tuple[int, ...]


def all_parties(players: int, parties: Sequence[Sequence[int]], room: int, place: str) -> list[Party]:
    """Everyone once, those alone as parties of one, in the order of each party's first player."""
    taken: set[int] = set()
    for number, party in enumerate(parties):
        for at, player in enumerate(party):
            if player in taken:
                raise SidecarError(f"`parties.{number}.{at}`: this player is already in a party")
            taken.add(player)
        if len(party) > room:
            raise SidecarError(
                f"`parties.{number}`: a party of {len(party)} does not fit a {place} of {room}"
            )
    alone = [(player,) for player in range(players) if player not in taken]
    return sorted([*alone, *(tuple(sorted(party)) for party in parties if party)])
