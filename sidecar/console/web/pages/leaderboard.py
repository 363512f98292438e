"""The best players of one game and kind of mode."""

from collections import Counter
from itertools import count
from typing import NamedTuple

from aiohttp import web

from sidecar.answers import Listing, Rated, Summary
from sidecar.console.web.gateway import GATEWAY, Gateway
from sidecar.console.web.pages import queries
from sidecar.console.web.pages.asking import chosen_server, stores
from sidecar.console.web.rendering import page

PLACES = 100
MATCHES_TO_RANK = 3
BATCH = 500
_SAMPLE = 200

routes = web.RouteTableDef()


class Board(NamedTuple):
    game: str
    mode_kind: str


class Place(NamedTuple):
    player: Summary
    rated: Rated

    @property
    def at_least(self) -> float:
        return self.rated.rating - 2 * self.rated.sigma

    @property
    def ranked(self) -> bool:
        return self.rated.matches >= MATCHES_TO_RANK


@routes.get("/leaderboard")
async def leaderboard(request: web.Request) -> web.Response:
    gateway, server = request.app[GATEWAY], chosen_server(request)
    boards = await _boards(gateway, server) if server else []
    game, mode_kind = queries.text(request, "game"), queries.text(request, "mode_kind")
    board = max(boards, key=lambda each: (each.game == game, each.mode_kind == mode_kind), default=None)
    return page(
        request,
        "leaderboard.html",
        server=server,
        stores=stores(gateway),
        boards=boards,
        board=board,
        places=await best(gateway, server, board) if server and board else [],
        matches_to_rank=MATCHES_TO_RANK,
    )


async def best(gateway: Gateway, server: str, board: Board) -> list[Place]:
    """By what each is nearly sure to be worth. Those with too few matches follow."""
    places: list[Place] = []
    for offset in count(0, BATCH):
        found = await gateway.ask(
            server, "players", sort="rating", limit=BATCH, offset=offset, **board._asdict()
        )
        listing = Listing.model_validate(found)
        batch = [Place(each, each.ratings[0]) for each in listing.players]
        places = sorted(places + batch, key=lambda each: (not each.ranked, -each.at_least))[:PLACES]
        if not batch or offset + BATCH >= listing.total:
            break
        if len(places) == PLACES and places[-1].ranked and batch[-1].rated.rating <= places[-1].at_least:
            break  # the rest are rated lower still
    return places


async def _boards(gateway: Gateway, server: str) -> list[Board]:
    """What the keenest and the latest players are rated in, the most played first."""
    played: Counter[Board] = Counter()
    for sort in ("matches", "last_seen"):
        listing = Listing.model_validate(await gateway.ask(server, "players", sort=sort, limit=_SAMPLE))
        for player in listing.players:
            played.update({Board(each.game, each.mode_kind): each.matches for each in player.ratings})
    return [board for board, _ in played.most_common()]
