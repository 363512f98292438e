"""One connection to a broker. All that depends on aiomqtt's insides is here."""

import asyncio
import logging
import math
import random
import socket
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiomqtt
from aiomqtt.exceptions import MqttConnectError

from sidecar.bus.address import Address

WINDOW = 64
"""How many messages may await the broker's acknowledgement at once."""

_CONNECT_S = 8.0
_KEEPALIVE_S = 15
_BAD_CREDENTIALS = ("Bad user name or password", "Not authorized")

# The libraries warn of every pipelined publish and lost socket. Callers report an outage, once.
_QUIET = logging.Logger(__name__)
_QUIET.disabled = True


class BrokerAwayError(Exception):
    """The connection failed or ended. The text says why, for an admin."""


class Connection(aiomqtt.Client):
    """An aiomqtt client that can be dropped at any moment without leaving anything behind."""

    _dropped = False

    async def until_lost(self, *jobs: Coroutine[Any, Any, None]) -> None:
        """Runs jobs until one ends or the broker goes. Left alone, a publish would not notice the latter."""
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            await asyncio.wait([*tasks, self._disconnected], return_when=asyncio.FIRST_COMPLETED)
            ended = [task for task in tasks if task.done()]
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        if not ended:
            raise BrokerAwayError("the connection was lost")
        for task in ended:
            task.result()

    def drop(self) -> None:
        """Closes the socket with no goodbye, so that the broker sends the will."""
        self._dropped = True
        self._client.on_connect = self._client.on_disconnect = None
        self._client._sock_close()
        self._client.on_socket_close = self._client.on_socket_unregister_write = None
        for outcome in (self._connected, self._disconnected):
            if not outcome.cancel() and not outcome.cancelled():
                outcome.exception()  # or asyncio logs that nobody looked

    def _client_connect(self) -> None:
        super()._client_connect()
        if self._dropped:  # while this thread was connecting
            self._client._sock_close()

    def _on_socket_open(self, client: Any, userdata: Any, sock: Any) -> None:
        def start() -> None:
            self._loop.add_reader(sock.fileno(), self._step, client.loop_read)
            self._misc_task = self._loop.create_task(self._misc_loop())

        self._while_open(sock, start)

    def _on_socket_register_write(self, client: Any, userdata: Any, sock: Any) -> None:
        self._while_open(sock, lambda: self._loop.add_writer(sock.fileno(), self._step, client.loop_write))

    def _while_open(self, sock: socket.socket, action: Callable[[], None]) -> None:
        """aiomqtt would watch a socket that has closed meanwhile: the loop's "Bad file descriptor"."""

        def act() -> None:
            if not self._dropped and sock.fileno() >= 0:
                action()

        if not self._dropped:
            self._loop.call_soon_threadsafe(act)

    def _step(self, transfer: Callable[[], object]) -> None:
        try:
            transfer()
        except Exception:  # paho raises all sorts on a broken pipe, or a peer that is no broker
            self._client._sock_close()
        if self._client.socket() is None:
            # aiomqtt misses a peer that hangs up before it has answered.
            outcome = self._disconnected if self._connected.done() else self._connected
            if not outcome.done():
                outcome.set_exception(aiomqtt.MqttError("closed"))


@asynccontextmanager
async def connect(
    address: Address,
    *,
    queue: int,
    queue_type: type[asyncio.Queue[aiomqtt.Message]] | None = None,
    identifier: str | None = None,
    will: aiomqtt.Will | None = None,
) -> AsyncIterator[Connection]:
    """Says goodbye only if the block ends normally. Every failure of the network is a `BrokerAwayError`."""
    connection = Connection(
        address.host,
        address.port,
        username=address.username,
        password=address.password,
        identifier=identifier,
        will=will,
        logger=_QUIET,
        keepalive=_KEEPALIVE_S,
        timeout=math.inf,  # its own timeouts use `wait_for`, which swallows cancellations on Python 3.11
        queue_type=queue_type,
        max_queued_incoming_messages=queue,
        max_inflight_messages=2 * WINDOW,
        socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
    )
    try:
        await _open(connection, address)
        try:
            yield connection
        except aiomqtt.MqttError as error:
            raise BrokerAwayError("the connection was lost") from error
        except TimeoutError as error:
            raise BrokerAwayError("it stopped answering") from error
        with suppress(aiomqtt.MqttError, TimeoutError):
            async with asyncio.timeout(1):
                await connection.__aexit__(None, None, None)
    finally:
        connection.drop()


async def _open(connection: Connection, address: Address) -> None:
    try:
        async with asyncio.timeout(_CONNECT_S):
            await connection.__aenter__()
    except MqttConnectError as error:
        if str(error.rc) not in _BAD_CREDENTIALS:
            raise BrokerAwayError(f"it refused the connection: {error.rc}") from error
        if address.username:
            raise BrokerAwayError("it refused the user name or password") from error
        raise BrokerAwayError("it wants a user name and password: mqtt://USER:PASSWORD@HOST") from error
    except TimeoutError as error:
        raise BrokerAwayError("it does not answer") from error
    except aiomqtt.MqttError as error:
        if str(error) == "closed":
            raise BrokerAwayError("it hung up; is that a plain MQTT port?") from error
        raise BrokerAwayError(str(error).rpartition("] ")[2].lower()) from error  # without "[Errno 111] "


class Backoff:
    """Pauses that double, with jitter so that a fleet does not return all at once."""

    def __init__(self, first_s: float = 0.2, longest_s: float = 15.0) -> None:
        self._first_s = self._next_s = first_s
        self._longest_s = longest_s

    def pause(self) -> float:
        pause, self._next_s = self._next_s, min(2 * self._next_s, self._longest_s)
        return random.uniform(pause / 2, pause)

    def reset(self) -> None:
        self._next_s = self._first_s
