"""Runs the console: its pages behind their guards, on a socket that is already listening."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from sidecar.console.web import sign_in
from sidecar.console.web.access import ACCESS, Access, check_site, check_visitor
from sidecar.console.web.app import build_app
from sidecar.console.web.auth import Sessions
from sidecar.console.web.connections import Connections, runner_for
from sidecar.console.web.gateway import Gateway
from sidecar.console.web.headers import protect
from sidecar.console.web.policy import Policy

_FAREWELL_S = 0.2


@asynccontextmanager
async def serving(
    listener: socket.socket, gateway: Gateway, policy: Policy, sessions: Sessions, visited: Callable[[], None]
) -> AsyncIterator[None]:
    @web.middleware
    async def attend(request: web.Request, handler: Handler) -> web.StreamResponse:
        visited()
        try:
            return await handler(request)
        except (web.HTTPException, ConnectionError):
            raise
        except Exception:
            structlog.get_logger().exception("a page of the console failed", page=request.path)
            raise web.HTTPInternalServerError(text="This page failed. The console's log says why.") from None

    connections = Connections()
    app = build_app(gateway, [check_site, connections.limit, attend, check_visitor])
    app[ACCESS] = Access(policy, sessions)
    app.add_routes(sign_in.routes)
    app.on_response_prepare.append(protect)
    runner = runner_for(app, shutdown_timeout=_FAREWELL_S)
    await runner.setup()
    handlers = runner.server
    assert handlers is not None
    server = await asyncio.get_running_loop().create_server(lambda: connections.new(handlers), sock=listener)
    async with asyncio.TaskGroup() as group:
        link = group.create_task(gateway.run())
        try:
            yield
        finally:
            server.close()
            connections.drop_all()
            link.cancel()
            await runner.cleanup()
