"""The inbox, over every store."""

from itertools import chain, count, zip_longest
from typing import NamedTuple

from aiohttp import web

from sidecar.console.kinds import KINDS, kind_of
from sidecar.console.web.gateway import GATEWAY, Gateway
from sidecar.console.web.pages import queries
from sidecar.console.web.pages.asking import ask_each
from sidecar.console.web.pages.deciding import sentence
from sidecar.console.web.rendering import page
from sidecar.messages import Alert

STATES = ("open", "confirmed", "dismissed", "retracted", "all")
PAGE_SIZE = 30
_LEAST_PER_STORE = 10
_BATCH = 200

routes = web.RouteTableDef()


class Filed(NamedTuple):
    """`home` is a server that the console has heard of. The alert's own may be an old log's."""

    home: str
    alert: Alert


def filed(gateway: Gateway, speaker: str, alert: Alert) -> Filed:
    own, asked = gateway.servers.get(alert.server), gateway.servers.get(speaker)
    return Filed(alert.server if own and asked and own.store == asked.store else speaker, alert)


@routes.get("/alerts")
async def inbox(request: web.Request) -> web.Response:
    """Alerts carry no time, so a page takes an equal share from each store, the last changed first."""
    gateway = request.app[GATEWAY]
    state, kind = queries.choice(request, "state", STATES, "open"), queries.choice(request, "kind", KINDS)
    server = queries.choice(request, "server", gateway.servers) or gateway.only_server or ""
    speakers = [gateway.speaker_for(server)] if server else [each.name for each in gateway.spokesmen()]
    paging = queries.paging(request, max(PAGE_SIZE // max(len(speakers), 1), _LEAST_PER_STORE))
    filters = {"state": None if state == "all" else state, "kind": kind or None}

    async def share(speaker: str) -> list[Filed]:
        found = await _alerts(gateway, speaker, server, filters, paging)
        return [filed(gateway, speaker, each) for each in found]

    shares, failures = await ask_each(speakers, share)
    mixed = chain.from_iterable(zip_longest(*(each[: paging.size] for each in shares.values())))
    # Until their first health message, servers that share a store each answer for all of it.
    once = {(each.alert.server, each.alert.case): each for each in mixed if each}
    return page(
        request,
        "alerts.html",
        alerts=list(once.values()),
        answered=bool(shares),
        failures=[sentence(each) for each in failures.values()],
        more=any(len(each) > paging.size for each in shares.values()),
        paging=paging,
        states={each: each.capitalize() for each in STATES},
        state=state,
        kinds={"": "All"} | {name: each.title for name, each in KINDS.items()},
        kind=kind,
        kind_of=kind_of,
        servers={"": "All"} | {name: name for name in sorted(gateway.servers)},
        server=server,
    )


async def _alerts(
    gateway: Gateway, speaker: str, server: str, filters: dict[str, str | None], paging: queries.Paging
) -> list[Alert]:
    """One more than a page, if there are more."""
    wanted = paging.size + 1
    if server in ("", speaker):
        found = await gateway.ask(
            speaker, "alerts", all_servers=not server, limit=wanted, offset=paging.offset, **filters
        )
        return [Alert.model_validate(each) for each in found]
    found = []  # an offline server's are picked out of its store's
    for offset in count(0, _BATCH):
        batch = await gateway.ask(speaker, "alerts", all_servers=True, limit=_BATCH, offset=offset, **filters)
        found += [each for each in batch if each["server"] == server]
        if len(batch) < _BATCH or len(found) >= paging.offset + wanted:
            break
    return [Alert.model_validate(each) for each in found[paging.offset : paging.offset + wanted]]
