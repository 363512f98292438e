"""The `logaddress_add_http` feed of CS:GO and CS2."""

import asyncio
import logging
import socket
import threading
import time
from collections import deque
from concurrent.futures import Future

import msgspec
from aiohttp import web

from sidecar.errors import SidecarError
from sidecar.sources.admission import Admission, Verdict
from sidecar.sources.batch import Batch
from sidecar.sources.feed import OTHER_SERVER, QUEUE_FULL, WRONG_SECRET, Feed, listen
from sidecar.sources.posts import Place, Post, advance, carries_secret, parse_post
from sidecar.sources.splitter import LineSplitter

MAX_BODY_BYTES = 8 * 1024 * 1024
MAX_WAITING = 16
BODY_TIMEOUT_S = 30.0


class HttpFeed(Feed):
    def __init__(self, url: str, secret: bytes | None, cursor: bytes | None) -> None:
        super().__init__()
        try:
            self._place = msgspec.json.decode(cursor, type=Place) if cursor else Place()
        except msgspec.DecodeError as error:
            raise SidecarError(f"the journal's place in {url} is damaged: {error}") from error
        self._socket = listen(url, socket.SOCK_STREAM, has_secret=bool(secret))
        self._secret, self._admission, self._waiting = secret, Admission(time.monotonic()), 0
        self._queue: deque[tuple[Post, asyncio.BaseTransport | None, Future[int]]] = deque()
        self._unconfirmed: Future[int] | None = None
        self._closed: Future[None] = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)
        self._thread.start()

    def read(self) -> Batch | None:
        for waiting in self._queue.copy():
            post, connection, answer = waiting
            verdict = self._admission.judge(self._place, post, connection, time.monotonic())
            if verdict is Verdict.WAIT:
                continue
            self._queue.remove(waiting)
            is_awaited = answer.set_running_or_notify_cancel()
            if verdict is Verdict.REFUSE:
                self.skips.add(OTHER_SERVER)
                if is_awaited:
                    answer.set_result(409)
                continue
            self.new_stream = verdict is Verdict.NEW_STREAM
            self._place, fresh = advance(Place() if self.new_stream else self._place, post)
            self._unconfirmed = answer if is_awaited else None
            whole = fresh + b"\n" if fresh and not fresh.endswith(b"\n") else fresh
            lines, skipped = LineSplitter().feed(whole)
            return Batch(lines, msgspec.json.encode(self._place), skipped=skipped)
        return None

    def unread_bytes(self) -> int:
        return sum(len(post.body) for post, *_ in self._queue.copy())

    def confirm(self) -> None:
        if self._unconfirmed:
            self._unconfirmed.set_result(200)
            self._unconfirmed = None

    def close(self) -> None:
        self._closed.set_result(None)
        self._thread.join()
        self._socket.close()

    async def _serve(self) -> None:
        # The library's own logs would quote the request line, and with it the secret.
        quiet = logging.Logger("feed", logging.CRITICAL + 1)
        server = web.Server(self._handle, access_log=None, logger=quiet, auto_decompress=False)
        runner = web.ServerRunner(server, shutdown_timeout=0.2)
        await runner.setup()
        await web.SockSite(runner, self._socket).start()
        await asyncio.wrap_future(self._closed)
        await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        if self._secret and not carries_secret(request.raw_path, self._secret):
            return self._refuse(403, WRONG_SECRET)
        if request.method != "POST" or "Origin" in request.headers:  # a web page can post to loopback
            return self._refuse(400, "not a game server's POST")
        if self._waiting >= MAX_WAITING:
            return self._refuse(503, QUEUE_FULL)
        self._waiting += 1
        try:
            return await self._take(request)
        except TimeoutError:
            return self._refuse(408, "request too slow")
        finally:
            self._waiting -= 1

    async def _take(self, request: web.BaseRequest) -> web.Response:
        body = bytearray()
        if (request.content_length or 0) > MAX_BODY_BYTES:
            return self._refuse(413, "request too large")
        async with asyncio.timeout(BODY_TIMEOUT_S):
            async for piece in request.content.iter_any():
                body += piece
                if len(body) > MAX_BODY_BYTES:
                    return self._refuse(413, "request too large")
        answer: Future[int] = Future()
        target = "" if self._secret else request.raw_path
        post = parse_post(request.remote or "", target, request.headers, bytes(body))
        self._queue.append((post, request.transport, answer))
        return web.Response(status=await asyncio.wrap_future(answer))

    def _refuse(self, status: int, cause: str) -> web.Response:
        self.skips.add(cause)
        return web.Response(status=status, text=cause)
