"""Logs a client in to the embedded broker, before amqtt hears of it.

amqtt ends or adopts the session of a client id before it asks its plugins for a password, and asks them
nothing about a will. So the CONNECT packet is judged here, and amqtt is handed a corrected one.
"""

import asyncio
import hmac
import ssl
from io import BytesIO
from typing import Any

from amqtt.adapters import ReaderAdapter, StreamReaderAdapter, WriterAdapter
from amqtt.mqtt.connack import NOT_AUTHORIZED, ConnackPacket
from amqtt.mqtt.connect import ConnectPacket

from sidecar.mqtt import guests

PAUSE_S = 0.25
_CONNECT_S = 10.0


class Login:
    """`key` is made for this run. `token` may have been chosen by a person, so guesses at it are slowed."""

    def __init__(self, key: str, token: str | None, rules: guests.GuestRules) -> None:
        self._key, self._token, self._rules = key, token, rules
        self._one_guess = asyncio.Lock()

    async def admit(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> tuple[ReaderAdapter, WriterAdapter] | None:
        """The streams for amqtt, in which only the owner has a user name. None for a wrong password."""
        stream = StreamReaderAdapter(reader)
        async with asyncio.timeout(_CONNECT_S):
            connect = await ConnectPacket.from_stream(stream)
        is_owner = connect.username == guests.OWNER
        if is_owner and not await self._is_right(connect.password or ""):
            writer.write(ConnackPacket.build(0, NOT_AUTHORIZED).to_bytes())
            return None
        _correct(connect, self._rules, is_owner=is_owner)
        return _Reader(connect.to_bytes(), stream), _Writer(writer)

    async def _is_right(self, password: str) -> bool:
        if _same(password, self._key):
            return True
        async with self._one_guess:
            if password and self._token and _same(password, self._token):
                return True
            await asyncio.sleep(PAUSE_S)
            return False


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.strip().encode(errors="replace"))


def _correct(connect: Any, rules: guests.GuestRules, *, is_owner: bool) -> None:
    connect.client_id = f"{'owner' if is_owner else 'guest'}/{connect.client_id}"
    connect.username_flag, connect.password_flag = is_owner, False
    connect.clean_session_flag = True  # nothing is kept for a client that is away
    if connect.will_flag and not is_owner and not rules.may_publish(connect.will_topic):
        connect.will_flag = connect.will_retain_flag = False
        connect.will_qos = 0


class _Reader(ReaderAdapter):  # type: ignore[misc]  # amqtt ships no types
    def __init__(self, connect: bytes, rest: ReaderAdapter) -> None:
        self._connect, self._rest = BytesIO(connect), rest

    async def read(self, n: int = -1) -> bytes:
        return self._connect.read(n) or await self._rest.read(n)

    def feed_eof(self) -> None:
        self._rest.feed_eof()


class _Writer(WriterAdapter):  # type: ignore[misc]
    """amqtt's own goes on writing to a client that has left, and the event loop logs each try."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer

    def write(self, data: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(data)

    async def drain(self) -> None:
        try:
            await self._writer.drain()
        except OSError as error:  # Windows has others, and amqtt expects this one
            raise ConnectionResetError from error

    def get_peer_info(self) -> tuple[str, int] | None:
        peer: tuple[str, int] | None = self._writer.get_extra_info("peername")
        return peer

    def get_ssl_info(self) -> ssl.SSLObject | None:
        return None

    async def close(self) -> None:
        self._writer.close()
