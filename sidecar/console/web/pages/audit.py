"""The audit trail."""

from functools import partial

from aiohttp import web

from sidecar.answers import Dossier
from sidecar.console.web.gateway import GATEWAY, Gateway
from sidecar.console.web.pages import queries
from sidecar.console.web.pages.asking import ask_each, chosen_server, dossier_of, is_player_id, stores, trail
from sidecar.console.web.rendering import page
from sidecar.messages import Alert, AuditEntry, Player

PAGE_SIZE = 25
_NAMED_PER_ENTRY = 4

routes = web.RouteTableDef()


@routes.get("/audit")
async def audit(request: web.Request) -> web.Response:
    gateway, server, paging = request.app[GATEWAY], chosen_server(request), queries.paging(request, PAGE_SIZE)
    player = given if is_player_id(given := queries.text(request, "player")) else None
    entries: list[AuditEntry] = []
    people: dict[str, Dossier | None] = {}
    merged: dict[str, Player] = {}
    if server:
        entries = await trail(gateway, server, player=player, limit=paging.size + 1, offset=paging.offset)
        named = {each for entry in entries for each in entry.players[:_NAMED_PER_ENTRY]}
        people, _ = await ask_each(named, partial(dossier_of, gateway, server))
        merged = await _as_alerts_name_them(gateway, server, entries, people)
    return page(
        request,
        "audit.html",
        server=server,
        stores=stores(gateway),
        player=player,
        entries=entries[: paging.size],
        people=people,
        merged=merged,
        named_per_entry=_NAMED_PER_ENTRY,
        more=len(entries) > paging.size,
        paging=paging,
    )


async def _as_alerts_name_them(
    gateway: Gateway, server: str, entries: list[AuditEntry], people: dict[str, Dossier | None]
) -> dict[str, Player]:
    """Merged accounts share one record and so one name. Their alerts still tell them apart."""
    merged = {player for player, dossier in people.items() if dossier and len(dossier.accounts) > 1}
    cases = {entry.case for entry in entries if entry.case and merged.intersection(entry.players)}
    found, _ = await ask_each(
        sorted(cases), lambda case: gateway.ask(server, "alerts", case=case, all_servers=True)
    )
    alerts = [Alert.model_validate(each) for answer in found.values() for each in answer]
    return {player.id: player for alert in alerts for player in alert.players if player.id in merged}
