"""Who is in a match right now."""

from collections.abc import Set
from typing import NamedTuple

from sidecar.answers import Lobby, Seat
from sidecar.console.web.gateway import Gateway
from sidecar.console.web.pages.asking import ask_each

_MOST_ASKED = 8


class Playing(NamedTuple):
    server: str
    map: str
    seat: Seat


async def playing_now(gateway: Gateway, server: str, players: Set[str]) -> dict[str, Playing]:
    """By id. It asks that server, and those of its store on which one of them was lately rated."""
    if (home := gateway.servers.get(server)) is None or not players:
        return {}
    others = [
        each.name
        for each in gateway.servers.values()
        if each is not home and each.store == home.store and not players.isdisjoint(each.trails)
    ]

    async def lobby_of(name: str) -> Lobby:
        return Lobby.model_validate(await gateway.ask(name, "lobby"))

    lobbies, _ = await ask_each([server, *others][:_MOST_ASKED], lobby_of)
    return {
        seat.id: Playing(name, lobby.map, seat)
        for name, lobby in lobbies.items()
        for seat in lobby.players
        if seat.id in players
    }
