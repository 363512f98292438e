"""The list of servers."""

from collections import Counter
from dataclasses import dataclass

from aiohttp import web

from sidecar.console.web.condition import Condition, condition_of
from sidecar.console.web.gateway import GATEWAY, Gateway, Server
from sidecar.console.web.open_alerts import inboxes
from sidecar.console.web.rendering import page
from sidecar.messages import Health

MOST_ROWS = 300
_MOST_CARDS = 4

routes = web.RouteTableDef()


@dataclass(frozen=True, slots=True)
class ServerRow:
    """`health` is None while it cannot be trusted, and `alerts` while nobody can count them."""

    server: Server
    condition: Condition
    health: Health | None
    alerts: int | None
    more_alerts: bool

    @property
    def players(self) -> int:
        return self.health.players if self.health else 0

    def matches(self, search: str) -> bool:
        played = (self.health.game, self.health.map, self.health.mode) if self.health else ()
        text = " ".join((self.server.name, self.condition.label, *played)).casefold()
        return all(word in text for word in search.casefold().split())


@routes.get("/")
async def servers(request: web.Request) -> web.Response:
    rows, search = await _rows(request.app[GATEWAY]), request.query.get("q", "").strip()
    found = [row for row in rows if row.matches(search)]
    return page(
        request,
        "servers.html",
        everyone=rows,
        rows=found[:MOST_ROWS],
        found=len(found),
        search=search,
        fleet=len(rows) > _MOST_CARDS or bool(search),
    )


@routes.get("/connection")
async def connection(request: web.Request) -> web.Response:
    """The banners alone, for a page that does not refresh."""
    return page(request, "base.html")


async def _rows(gateway: Gateway) -> list[ServerRow]:
    """Trouble first. Players come and go too fast to sort by."""
    by_store = await inboxes(gateway)
    counts = Counter(alert.server for inbox in by_store.values() for alert in inbox.alerts)
    rows = []
    for server in gateway.servers.values():
        inbox = by_store.get(server.store)
        rows.append(
            ServerRow(
                server,
                condition_of(server, connected=gateway.connected),
                server.health if server.online else None,
                counts[server.name] if inbox else None,
                inbox is not None and not inbox.whole,
            )
        )
    return sorted(rows, key=lambda row: (row.condition.rank, not row.alerts, row.server.name))
