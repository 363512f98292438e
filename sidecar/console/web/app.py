"""The console's routes, joined."""

from collections.abc import Sequence
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from sidecar.console.web.gateway import GATEWAY, Gateway
from sidecar.console.web.pages import alerts, audit, case, leaderboard, match, player, players, servers
from sidecar.console.web.pages.deciding import SUBMITTED, sentence
from sidecar.console.web.rendering import problem
from sidecar.errors import SidecarError

STATIC = Path(__file__).parent / "static"
_LARGEST_FORM = 32 * 1024


def build_app(gateway: Gateway, guards: Sequence[Middleware] = ()) -> web.Application:
    """The guards say who each visitor is. Without any, everyone can look and nobody can decide."""
    app = web.Application(middlewares=[*guards, _explain], client_max_size=_LARGEST_FORM)
    app[GATEWAY] = gateway
    app[SUBMITTED] = {}
    for part in (servers, match, alerts, case, players, player, leaderboard, audit):
        app.add_routes(part.routes)
    app.router.add_static("/static", STATIC)
    return app


@web.middleware
async def _explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPNotFound:
        return problem(request, 404, "There is no such page", "Check the link, or start from the servers.")
    except SidecarError as error:
        return problem(
            request, 503, "No answer from the daemon", f"{sentence(error)} This page keeps asking."
        )
