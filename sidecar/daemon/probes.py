"""`/metrics`, `/health` and `/alive`, over HTTP."""

import logging

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from sidecar.daemon.metrics import Sample
from sidecar.daemon.watched import STUCK_S, Watched

_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"


@web.middleware
async def _log_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPException:
        raise
    except Exception:
        structlog.get_logger().exception("monitoring failed", route=request.path)
        raise


class Probes:
    def __init__(self, watched: Watched) -> None:
        self._watched = watched

    def runner(self) -> web.AppRunner:
        app = web.Application(middlewares=[_log_failures])
        app.router.add_get("/metrics", self._metrics)
        app.router.add_get("/health", self._health)
        app.router.add_get("/alive", self._alive)
        silent = logging.Logger("probes", logging.CRITICAL)  # or each stray client would log a traceback
        return web.AppRunner(app, access_log=None, logger=silent, shutdown_timeout=0.1)

    async def _metrics(self, _: web.Request) -> web.Response:
        depths = await self._watched.outbox_depths()
        sample = Sample(self._watched.conditions(), depths, self._watched.since_last_round_s())
        return web.Response(body=sample.exposition(), headers={"Content-Type": _EXPOSITION})

    async def _health(self, _: web.Request) -> web.Response:
        servers = {
            server: {"state": each.health.state, "behind_s": each.health.behind_s, "problem": each.problem}
            for server, each in self._watched.conditions().items()
        }
        alive = self._is_alive()
        healthy = alive and not any(each["problem"] for each in servers.values())
        return web.json_response(
            {"healthy": healthy, "alive": alive, "servers": servers}, status=200 if healthy else 503
        )

    async def _alive(self, _: web.Request) -> web.Response:
        alive = self._is_alive()
        return web.json_response({"alive": alive}, status=200 if alive else 503)

    def _is_alive(self) -> bool:
        return self._watched.since_last_round_s() < STUCK_S
