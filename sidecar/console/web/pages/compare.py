"""Two accounts side by side, and merging them by hand."""

from aiohttp import web

from sidecar.answers import Comparison, Listing
from sidecar.console.web.charts.evidence import clues
from sidecar.console.web.gateway import GATEWAY
from sidecar.console.web.pages.common import dossier_of, page, player_path, problem, query_text
from sidecar.console.web.pages.decisions import Failure, Form, RefusalError, back_to, last_entry, submit

_CHOICES = 25

routes = web.RouteTableDef()


@routes.get("/players/{server}/{id}/compare/{other}")
async def compare(request: web.Request) -> web.Response:
    return await _draw(request) or _nobody(request)


@routes.post("/players/{server}/{id}/compare/{other}")
async def merge(request: web.Request) -> web.Response:
    return await submit(request, _merge, _draw)


@routes.get("/players/{server}/{id}/compare")
async def choose(request: web.Request) -> web.Response:
    """Finds the other account. One that alone fits the search is compared at once."""
    gateway, server = request.app[GATEWAY], request.match_info["server"]
    if (player := await dossier_of(gateway, server, request.match_info["id"])) is None:
        return _nobody(request)
    search = query_text(request, "search")
    answer = await gateway.ask(gateway.responder_for(server), "players", search=search, limit=_CHOICES)
    listing = Listing.model_validate(answer)
    others = [each for each in listing.players if each.id != player.id]
    if search and len(others) == 1:
        raise web.HTTPFound(f"{player_path(server, player.id)}/compare/{others[0].id}")
    more = listing.total > len(listing.players)
    return page(
        request, "compare_with.html", server=server, player=player, search=search, others=others, more=more
    )


async def _merge(form: Form) -> web.Response:
    form.action("merge")
    if (comparison := await _find(form.request)) is None:
        raise RefusalError("there is no such player", 404)
    if form.fields.get("about") != _accounts(comparison):
        raise RefusalError("their accounts are not the ones that you were shown: look again", 409)
    new, known = comparison.players
    await form.decide("merge", ids=[new.id, known.id])
    return back_to(player_path(form.request.match_info["server"], known.id))


async def _draw(request: web.Request, failure: Failure | None = None) -> web.Response | None:
    if (comparison := await _find(request)) is None:
        return None
    server = request.match_info["server"]
    return page(
        request,
        "compare.html",
        status=failure.status if failure else 200,
        failure=failure,
        server=server,
        comparison=comparison,
        about=_accounts(comparison),
        chart=clues(comparison.clues),
        seen=await last_entry(request.app[GATEWAY], server),
    )


async def _find(request: web.Request) -> Comparison | None:
    gateway, server = request.app[GATEWAY], request.match_info["server"]
    ids = [request.match_info["id"], request.match_info["other"]]
    if ids[0] == ids[1] or not all([await dossier_of(gateway, server, each) for each in ids]):
        return None
    return Comparison.model_validate(await gateway.ask(gateway.responder_for(server), "compare", ids=ids))


def _accounts(comparison: Comparison) -> str:
    return " ".join(account for player in comparison.players for account in player.accounts)


def _nobody(request: web.Request) -> web.Response:
    advice = "It takes two accounts, each of which has finished a match here or is watched."
    return problem(request, 404, "There is nobody to compare", advice)
