"""The list of players, as a page and as a file."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from functools import partial
from itertools import count

from aiohttp import web

from sidecar.answers import Listing
from sidecar.console.web import spreadsheet
from sidecar.console.web.gateway import GATEWAY
from sidecar.console.web.pages import queries
from sidecar.console.web.pages.asking import chosen_server, stores
from sidecar.console.web.pages.playing import playing_now
from sidecar.console.web.rendering import page
from sidecar.errors import SidecarError

SORTS = {"last_seen": "Last seen", "rating": "Rating", "matches": "Matches"}
PAGE_SIZE = 50
BATCH = 500

routes = web.RouteTableDef()


@routes.get("/players")
async def players(request: web.Request) -> web.Response:
    server, paging = chosen_server(request), queries.paging(request, PAGE_SIZE)
    gateway = request.app[GATEWAY]
    listing, playing = None, {}
    if server:
        listing = await _listing(request, server, {}, paging.size, paging.offset)
        playing = await playing_now(gateway, server, {each.id for each in listing.players})
    return page(
        request,
        "players.html",
        server=server,
        stores=stores(gateway),
        listing=listing,
        playing=playing,
        paging=paging,
        sorts=SORTS,
        filters=_filters(request),
    )


@routes.get("/players.csv")
async def download(request: web.Request) -> web.Response:
    if (server := chosen_server(request)) is None:
        raise SidecarError("no daemon is online: start `sidecar run games.log`")
    board = _board(request)
    batch = partial(_listing, request, server, board, BATCH)
    first = await batch(0)  # while a failure can still be a page
    return web.Response(
        body=_batches(request, first, batch),
        headers={
            "Content-Type": "text/csv; charset=utf-8",
            "Content-Disposition": f'attachment; filename="{"leaderboard" if board else "players"}.csv"',
        },
    )


async def _batches(
    request: web.Request, listing: Listing, batch: Callable[[int], Awaitable[Listing]]
) -> AsyncIterator[bytes]:
    """A batch is asked for once the browser has taken the one before."""
    yield spreadsheet.heading()
    before: set[str] = set()  # a match that ends meanwhile pushes some into the next batch
    for offset in count(BATCH, BATCH):
        yield spreadsheet.rows(
            (each for each in listing.players if each.id not in before), of_board=bool(_board(request))
        )
        if offset >= listing.total:
            return
        before = {each.id for each in listing.players}
        try:
            listing = await batch(offset)
        except SidecarError:
            if request.transport:
                request.transport.abort()  # so that half a file does not pass for a whole one
            return


def _filters(request: web.Request) -> dict[str, object]:
    return {
        "search": queries.text(request, "search"),
        "watched": bool(queries.choice(request, "watched", ("1", "on", "true", "yes"))),
        "sort": queries.choice(request, "sort", SORTS, "last_seen"),
    }


def _board(request: web.Request) -> dict[str, str]:
    """What to ask for if the query names a leaderboard, and else nothing."""
    game, mode_kind = queries.text(request, "game"), queries.choice(request, "mode_kind", ("ffa", "team"))
    return {"game": game, "mode_kind": mode_kind, "sort": "place"} if game and mode_kind else {}


async def _listing(
    request: web.Request, server: str, board: Mapping[str, str], limit: int, offset: int
) -> Listing:
    asked = {**_filters(request), **board}
    found = await request.app[GATEWAY].ask(server, "players", limit=limit, offset=offset, **asked)
    return Listing.model_validate(found)
