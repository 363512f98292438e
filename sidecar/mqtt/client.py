"""One connection to a broker. All that depends on aiomqtt's insides is here."""

import asyncio
import logging
import math
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import starmap
from typing import Any

import aiomqtt
from aiomqtt.exceptions import MqttConnectError

from sidecar.errors import SidecarError
from sidecar.mqtt import tls
from sidecar.mqtt.address import Address
from sidecar.mqtt.read_ahead import ReadAhead

WINDOW = 64
"""How many messages may await the broker's acknowledgement at once."""

_CONNECT_S = 8.0
_KEEPALIVE_S = 15
_PUBLISH = 0x30
_NO_COMMAND = 0  # so that paho calls nobody back once it is written
_BAD_CREDENTIALS = ("Bad user name or password", "Not authorized")

# The libraries warn of every pipelined publish and lost socket. Callers report an outage, once.
_QUIET = logging.Logger(__name__)
_QUIET.disabled = True


class BrokerUnavailableError(Exception):
    """The connection failed or ended. The text says why, for an admin."""


class Connection(aiomqtt.Client):
    """An aiomqtt client that can be dropped at any moment without leaving anything behind."""

    _dropped = False
    tls_failure: OSError | None = None
    """Both libraries keep only the text of an error, or nothing."""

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
            raise BrokerUnavailableError("the connection was lost")
        for task in ended:
            task.result()

    async def is_granted(self, *filters: tuple[str, int]) -> bool:
        """Subscribes to each filter at its QoS. False if the broker refused any."""
        return all(code in (0, 1, 2) for code in await self.subscribe(list(filters)))

    async def next_message(self) -> aiomqtt.Message:
        """For a job of `until_lost`, which spares the task that `messages` makes for each."""
        return await self._queue.get()

    async def publish_unacknowledged(self, messages: Sequence[tuple[str, str, bool]]) -> None:
        """Each is a topic, a payload and whether to retain it. They go at QoS 0, in order.

        The libraries spend a task, a system call and several objects on each message, so all but the last
        are queued as one piece. The last is awaited, which holds the caller back while the broker is slow.
        """
        *others, (topic, payload, retain) = messages
        if others:
            self._client._packet_queue(_NO_COMMAND, b"".join(starmap(self._packet, others)), 0, 0)
        await self.publish(topic, payload, 0, retain)

    def _packet(self, topic: str, payload: str, retain: bool) -> bytearray:
        name, body = topic.encode(), payload.encode()
        packet = self._client._pack_remaining_length(
            bytearray([_PUBLISH | retain]), 2 + len(name) + len(body)
        )
        return packet + len(name).to_bytes(2) + name + body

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
        try:
            super()._client_connect()
        except (ssl.SSLError, ConnectionResetError) as error:
            self.tls_failure = error
            raise
        if self._dropped:  # while this thread was connecting
            self._client._sock_close()

    def _on_socket_open(self, client: Any, userdata: Any, sock: Any) -> None:
        if isinstance(sock, ssl.SSLSocket):
            self._note_alerts()
        ahead = ReadAhead(client._sock_recv)
        client._sock_recv = ahead.take

        def read_packets() -> bool:
            client.loop_read()
            return client.socket() is sock

        def read() -> None:
            ahead.feed(read_packets)
            # The loop does not see what has been decrypted and not yet taken.
            while isinstance(sock, ssl.SSLSocket) and client.socket() is sock and sock.pending():
                ahead.feed(read_packets)
            # After a reset uvloop calls this once more, and unread messages may have hidden the error.
            if client.socket() is sock and self._connected.done() and _has_failed(sock):
                client._sock_close()

        def start() -> None:
            self._loop.add_reader(sock.fileno(), self._step, read)
            self._misc_task = self._loop.create_task(self._misc_loop())

        self._while_open(sock, start)

    def _note_alerts(self) -> None:
        """In TLS 1.3 a broker refuses a client's certificate after the handshake seems to have succeeded."""
        receive, send = self._client._sock_recv, self._client._sock_send

        def noting_receive(bufsize: int) -> bytes:
            try:
                return receive(bufsize)
            except ssl.SSLError as error:
                self.tls_failure = self.tls_failure or error
                raise

        def noting_send(buf: bytes | bytearray) -> int:
            try:
                return send(buf)
            except (ssl.SSLError, ConnectionError):
                with suppress(OSError):
                    noting_receive(1)  # it has hung up, and its reason is still unread
                raise

        self._client._sock_recv = noting_receive  # type: ignore[method-assign]
        self._client._sock_send = noting_send  # type: ignore[method-assign]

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


def _has_failed(sock: socket.socket) -> bool:
    return sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) != 0


@asynccontextmanager
async def connect(
    address: Address,
    *,
    queue: int,
    queue_type: type[asyncio.Queue[aiomqtt.Message]] | None = None,
    identifier: str | None = None,
    will: aiomqtt.Will | None = None,
) -> AsyncIterator[Connection]:
    """Says goodbye only if the block ends normally. Any network failure is a `BrokerUnavailableError`."""
    try:
        context = tls.context_for(address.tls) if address.tls else None
    except SidecarError as error:  # as in the midst of a renewal
        raise BrokerUnavailableError(str(error)) from None
    login = address.with_login()
    connection = Connection(
        login.host,
        login.port,
        username=login.username,
        password=login.password,
        identifier=identifier,
        will=will,
        tls_context=context,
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
            raise BrokerUnavailableError("the connection was lost") from error
        except TimeoutError as error:
            raise BrokerUnavailableError("it stopped answering") from error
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
            raise BrokerUnavailableError(f"it refused the connection: {error.rc}") from error
        if address.username:
            raise BrokerUnavailableError("it refused the user name or password") from error
        login = f"{'mqtts' if address.tls else 'mqtt'}://USER:PASSWORD@HOST"
        raise BrokerUnavailableError(f"it wants a user name and password: {login}") from error
    except TimeoutError as error:
        raise BrokerUnavailableError("it does not answer") from error
    except aiomqtt.MqttError as error:
        if address.tls and (connection.tls_failure or str(error) == "closed"):
            raise BrokerUnavailableError(
                tls.explain(connection.tls_failure, address.tls, address.host)
            ) from error
        if str(error) == "closed":
            raise BrokerUnavailableError(
                "it hung up; is that a plain MQTT port? For TLS, write mqtts://"
            ) from error
        if "handshake operation timed out" in str(error):
            raise BrokerUnavailableError("it does not answer the TLS handshake") from error
        raise BrokerUnavailableError(
            str(error).rpartition("] ")[2].lower()
        ) from error  # without "[Errno 111] "
