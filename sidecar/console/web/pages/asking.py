"""The questions that several pages ask, and which daemon to put them to."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from aiohttp import web

from sidecar.answers import Dossier
from sidecar.console.web.gateway import GATEWAY, Gateway
from sidecar.console.web.pages import queries
from sidecar.errors import SidecarError
from sidecar.messages import AuditEntry

_PLAYER_ID = re.compile(r"[anb]-[0-9a-f]{16}")
_AT_ONCE = 8  # the gateway lets only so many questions wait, for all its visitors

_T = TypeVar("_T")


def chosen_server(request: web.Request) -> str | None:
    """Who answers for the store that `server` names, or for the first. None if no daemon is online."""
    gateway = request.app[GATEWAY]
    spokesmen = gateway.spokesmen()
    if (wanted := gateway.servers.get(queries.text(request, "server"))) is None:
        return spokesmen[0].name if spokesmen else None
    return next((each.name for each in spokesmen if each.store == wanted.store), wanted.name)


def stores(gateway: Gateway) -> dict[str, str]:
    """For each store, its spokesman, or else its first server, and a label that names all who share it."""
    sharing: dict[str, list[str]] = {}
    for name, server in sorted(gateway.servers.items()):
        sharing.setdefault(server.store, []).append(name)
    online = {each.name: _label(sharing.pop(each.store)) for each in gateway.spokesmen()}
    return online | {names[0]: f"{_label(names)} (offline)" for names in sharing.values()}


def _label(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else f"{', '.join(names[:2])} and {len(names) - 2} more"


async def ask_each(
    keys: Iterable[str], ask: Callable[[str], Awaitable[_T]]
) -> tuple[dict[str, _T], dict[str, SidecarError]]:
    """The answers, and the failures: one of those does not cost the page the rest."""
    turns = asyncio.Semaphore(_AT_ONCE)

    async def attempt(key: str) -> tuple[str, _T | SidecarError]:
        async with turns:
            try:
                return key, await ask(key)
            except SidecarError as error:
                return key, error

    outcomes = await asyncio.gather(*map(attempt, keys))
    return (
        {key: each for key, each in outcomes if not isinstance(each, SidecarError)},
        {key: each for key, each in outcomes if isinstance(each, SidecarError)},
    )


def is_player_id(given: str) -> bool:
    return bool(_PLAYER_ID.fullmatch(given))


async def dossier_of(gateway: Gateway, server: str, player: str) -> Dossier | None:
    """None for someone whom the store does not know. Only an id will do, since anyone can take a name."""
    if not is_player_id(player):
        return None
    speaker = gateway.speaker_for(server)
    try:
        dossier = Dossier.model_validate(await gateway.ask(speaker, "player", player=player))
    except SidecarError:
        if (await gateway.ask(speaker, "players", search=player, limit=1))["total"]:
            raise
        return None
    return dossier if player in dossier.accounts else None


async def trail(gateway: Gateway, server: str, **arguments: object) -> list[AuditEntry]:
    entries = await gateway.ask(gateway.speaker_for(server), "audit", **arguments)
    return [AuditEntry.model_validate(each) for each in entries]
