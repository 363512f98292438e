"""The audit trail."""

from aiohttp import web

from sidecar.console.kinds import kind_of
from sidecar.console.web.gateway import GATEWAY
from sidecar.console.web.pages import queries
from sidecar.console.web.pages.asking import chosen_server, is_player_id, stores, trail
from sidecar.console.web.rendering import page
from sidecar.messages import AuditEntry

PAGE_SIZE = 25
_NAMED_PER_ENTRY = 4

routes = web.RouteTableDef()


@routes.get("/audit")
async def audit(request: web.Request) -> web.Response:
    gateway, server, paging = request.app[GATEWAY], chosen_server(request), queries.paging(request, PAGE_SIZE)
    player = given if is_player_id(given := queries.text(request, "player")) else None
    entries: list[AuditEntry] = []
    if server:
        entries = await trail(gateway, server, player=player, limit=paging.size + 1, offset=paging.offset)
    return page(
        request,
        "audit.html",
        server=server,
        stores=stores(gateway),
        player=player,
        entries=entries[: paging.size],
        kind_of=kind_of,
        named_per_entry=_NAMED_PER_ENTRY,
        more=len(entries) > paging.size,
        paging=paging,
    )
