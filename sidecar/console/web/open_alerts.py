"""The open alerts, for pages that only point to them."""

import asyncio
from contextlib import suppress
from time import monotonic

from sidecar.console.web.gateway import Gateway, Inbox, Server
from sidecar.errors import SidecarError
from sidecar.messages import Alert

MOST_ALERTS = 1000
_FRESH_S = 15.0
_AT_ONCE = 16
_PATIENCE_S = 2.0


async def inbox_of(gateway: Gateway, server: Server) -> Inbox | None:
    """Of every server that shares its store. None if the daemon does not answer."""
    held, now, changes = server.inbox, monotonic(), gateway.changes
    if held and held.changes == changes and now - held.asked_at < _FRESH_S:
        return held
    try:
        found = await gateway.ask(server.name, "alerts", state="open", all_servers=True, limit=MOST_ALERTS)
    except SidecarError:
        server.inbox = None
    else:
        alerts = [Alert.model_validate({**each, "evidence": {}}) for each in found]
        server.inbox = Inbox(alerts, len(alerts) < MOST_ALERTS, now, changes)
    return server.inbox


async def inboxes(gateway: Gateway) -> dict[str, Inbox]:
    """By store. A silent daemon holds up the page only briefly, and its store is left out."""
    spokesmen, turns = gateway.spokesmen(), asyncio.Semaphore(_AT_ONCE)

    async def ask(server: Server) -> None:
        async with turns:
            await inbox_of(gateway, server)

    with suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE_S):
            await asyncio.gather(*map(ask, spokesmen))
    oldest = monotonic() - 2 * _FRESH_S
    return {each.store: each.inbox for each in spokesmen if each.inbox and each.inbox.asked_at > oldest}
