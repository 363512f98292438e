"""Bounds what browsers can make the process hold: so many connections, so many requests, for so long."""

import asyncio
from typing import cast

from aiohttp import web
from aiohttp.typedefs import Handler

from sidecar.console.web.headers import PROTECTIONS

MOST_CONNECTIONS = 128
MOST_REQUESTS = 32
PATIENCE_S = 30.0
"""For a browser to take one response and send the whole of its next request."""
_IDLE_S = 10.0
_WORK_S = 90.0  # longer than a decision may take
_FORM = "application/x-www-form-urlencoded"


class Connections:
    def __init__(self) -> None:
        self._open: dict[_Connection, None] = {}  # the one that has kept us waiting longest is first
        self._working: set[_Connection] = set()

    def new(self, server: web.Server) -> asyncio.Protocol:
        return _Connection(server, self)

    def drop_all(self) -> None:
        for connection in list(self._open):
            connection.drop()

    def opened(self, connection: "_Connection") -> None:
        """The stalest makes room, so that stalled browsers cannot keep a working one out."""
        if len(self._open) >= MOST_CONNECTIONS:
            next(each for each in self._open if each not in self._working).drop()
        self._open[connection] = None

    def closed(self, connection: "_Connection") -> None:
        self._open.pop(connection, None)

    @web.middleware
    async def limit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        connection = cast(_Connection, request.protocol)
        if request.body_exists:
            await _read_form(request)
        if len(self._working) >= MOST_REQUESTS:
            raise web.HTTPServiceUnavailable(text="The console is busy.", headers={"Retry-After": "2"})
        self._working.add(connection)
        connection.allow(_WORK_S)
        try:
            return await handler(request)
        finally:
            self._working.discard(connection)
            if connection in self._open:
                self._open[connection] = self._open.pop(connection)
                connection.allow(PATIENCE_S)


async def _read_form(request: web.Request) -> None:
    if request.content_type != _FORM:
        raise web.HTTPUnsupportedMediaType(text=f"Send a form, as {_FORM}.")
    try:
        await request.post()
    except (ValueError, LookupError):
        raise web.HTTPBadRequest(text="The form is not in UTF-8.") from None


class _Connection(web.RequestHandler):
    """aiohttp alone waits for ever on a browser that stops reading, or stops halfway through a form."""

    def __init__(self, server: web.Server, connections: Connections) -> None:
        loop = asyncio.get_running_loop()
        super().__init__(
            server,
            loop=loop,
            access_log=None,  # type: ignore[arg-type]  # the documented way to have none
            keepalive_timeout=_IDLE_S,
            auto_decompress=False,
        )
        self._all = connections
        self._wire: asyncio.Transport | None = None
        self._deadline: asyncio.TimerHandle | None = None

    def allow(self, seconds: float) -> None:
        if self._deadline:
            self._deadline.cancel()
        if self._wire:
            self._deadline = asyncio.get_running_loop().call_later(seconds, self.drop)

    def drop(self) -> None:
        self._all.closed(self)
        if self._wire:
            self._wire.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._wire = cast(asyncio.Transport, transport)
        self._all.opened(self)
        self.allow(PATIENCE_S)
        super().connection_made(transport)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._all.closed(self)
        self._wire = None
        if self._deadline:
            self._deadline.cancel()
        super().connection_lost(exc)

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """aiohttp would log and echo the line that it could not parse, which may hold a token."""
        if request.writer.output_size:
            raise ConnectionError("the response is already under way")
        response = web.Response(status=status, text="The request could not be read.", headers=PROTECTIONS)
        response.force_close()
        return response
