"""The inbox, over every store."""

from dataclasses import asdict, dataclass, replace
from itertools import chain, count, zip_longest
from typing import NamedTuple, Self
from urllib.parse import urlencode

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


@dataclass(frozen=True, slots=True)
class InboxPosition:
    """A reader's filter and position in the inbox, which the link to each alert carries along."""

    state: str = "open"
    kind: str = ""
    server: str = ""
    page: int = 1
    row: int = 0

    @classmethod
    def of(cls, request: web.Request) -> Self:
        return cls(
            queries.choice(request, "state", STATES, "open"),
            queries.choice(request, "kind", KINDS),
            queries.choice(request, "server", request.app[GATEWAY].servers),
            queries.paging(request, PAGE_SIZE).number,
            int(row) if (row := queries.text(request, "row")).isdecimal() else 0,
        )

    def at(self, row: int) -> Self:
        return replace(self, row=row)

    @property
    def query(self) -> str:
        chosen = {
            name: value for name, value in asdict(self).items() if value != getattr(InboxPosition(), name)
        }
        return f"?{urlencode(chosen)}" if chosen else ""

    @property
    def link(self) -> str:
        return f"/alerts{self.at(0).query}{f'#row-{self.row}' if self.row else ''}"


class _Listing(NamedTuple):
    alerts: list[Filed]
    paging: queries.Paging
    more: bool
    answered: bool
    failures: list[str]


@routes.get("/alerts")
async def inbox(request: web.Request) -> web.Response:
    gateway, place = request.app[GATEWAY], InboxPosition.of(request)
    return page(
        request,
        "alerts.html",
        **(await _listing(gateway, place))._asdict(),
        place=place,
        states={each: each.capitalize() for each in STATES},
        state=place.state,
        kinds={"": "All"} | {name: each.title for name, each in KINDS.items()},
        kind=place.kind,
        kind_of=kind_of,
        servers={"": "All"} | {name: name for name in sorted(gateway.servers)},
        server=place.server or gateway.only_server or "",
    )


async def next_open(gateway: Gateway, place: InboxPosition) -> tuple[Filed, InboxPosition] | None:
    """The one below an alert that is no longer open, or else the first that fits the filter."""
    # Among the open, the rows below have moved up into its place.
    below = place if place.state == "open" else place.at(place.row + 1)
    onward = replace(place, page=place.page + 1, row=0)
    for start in (below, onward, InboxPosition(kind=place.kind, server=place.server)):
        for row, each in enumerate((await _listing(gateway, start)).alerts):
            if row >= start.row and each.alert.state == "open":
                return each, start.at(row)
    return None


async def _listing(gateway: Gateway, place: InboxPosition) -> _Listing:
    """Stores share no order of changes, so a page takes an equal share from each, the last changed first."""
    server = place.server or gateway.only_server or ""
    speakers = [gateway.speaker_for(server)] if server else [each.name for each in gateway.spokesmen()]
    paging = queries.Paging(place.page, max(PAGE_SIZE // max(len(speakers), 1), _LEAST_PER_STORE))
    filters = {"state": None if place.state == "all" else place.state, "kind": place.kind or None}

    async def share(speaker: str) -> list[Filed]:
        found = await _alerts(gateway, speaker, server, filters, paging)
        return [filed(gateway, speaker, each) for each in found]

    shares, failures = await ask_each(speakers, share)
    mixed = chain.from_iterable(zip_longest(*(each[: paging.size] for each in shares.values())))
    # Until their first health message, servers that share a store each answer for all of it.
    once = {(each.alert.server, each.alert.case): each for each in mixed if each}
    more = any(len(each) > paging.size for each in shares.values())
    return _Listing(list(once.values()), paging, more, bool(shares), list(map(sentence, failures.values())))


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
