"""The best players of one game and kind of mode."""

from collections import Counter
from typing import NamedTuple

from aiohttp import web

from sidecar.answers import MATCHES_TO_RANK, Listing, Rated, Summary, at_least
from sidecar.console.web.gateway import GATEWAY, Gateway
from sidecar.console.web.pages import queries
from sidecar.console.web.pages.asking import chosen_server, stores
from sidecar.console.web.rendering import page

PAGE_SIZE = 100
_SAMPLE = 200

routes = web.RouteTableDef()


class Leaderboard(NamedTuple):
    game: str
    mode_kind: str


class LeaderboardRow(NamedTuple):
    player: Summary
    rated: Rated

    @property
    def at_least(self) -> float:
        return at_least(self.rated.rating, self.rated.sigma)

    @property
    def ranked(self) -> bool:
        return self.rated.matches >= MATCHES_TO_RANK


@routes.get("/leaderboard")
async def leaderboard(request: web.Request) -> web.Response:
    gateway, server = request.app[GATEWAY], chosen_server(request)
    boards = await _boards(gateway, server) if server else []
    game, mode_kind = queries.text(request, "game"), queries.text(request, "mode_kind")
    board = max(boards, key=lambda each: (each.game == game, each.mode_kind == mode_kind), default=None)
    paging, listing = queries.paging(request, PAGE_SIZE), Listing(total=0, players=[])
    if server and board:
        asked = {"sort": "place", "limit": paging.size, "offset": paging.offset, **board._asdict()}
        listing = Listing.model_validate(await gateway.ask(server, "players", **asked))
    return page(
        request,
        "leaderboard.html",
        server=server,
        stores=stores(gateway),
        boards=boards,
        board=board,
        places=[LeaderboardRow(each, each.ratings[0]) for each in listing.players],
        total=listing.total,
        paging=paging,
        matches_to_rank=MATCHES_TO_RANK,
    )


async def _boards(gateway: Gateway, server: str) -> list[Leaderboard]:
    """What the keenest and the latest players are rated in, the most played first."""
    played: Counter[Leaderboard] = Counter()
    for sort in ("matches", "last_seen"):
        listing = Listing.model_validate(await gateway.ask(server, "players", sort=sort, limit=_SAMPLE))
        for player in listing.players:
            played.update({Leaderboard(each.game, each.mode_kind): each.matches for each in player.ratings})
    return [board for board, _ in played.most_common()]
