"""The embedded broker's logins, access rules and routing. amqtt reads and writes the MQTT 3.1.1 packets.

amqtt's own broker is not used, because its hooks cannot keep what is promised here. It ends a client id's
session before it checks the password, sends wills and retained messages past its access rules, drops messages
that it has acknowledged when their sender leaves, and has no shared subscriptions.

Nothing is kept for a client that is away, so nothing is ever sent twice, and QoS 2 is granted as QoS 1.
"""

import asyncio
import hmac
import re
from collections.abc import Collection, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from amqtt.adapters import BufferReader, StreamReaderAdapter
from amqtt.mqtt import packet_class
from amqtt.mqtt.connack import (
    CONNECTION_ACCEPTED,
    NOT_AUTHORIZED,
    UNACCEPTABLE_PROTOCOL_VERSION,
    ConnackPacket,
)
from amqtt.mqtt.connect import ConnectPacket
from amqtt.mqtt.disconnect import DisconnectPacket
from amqtt.mqtt.packet import MQTTFixedHeader
from amqtt.mqtt.pingreq import PingReqPacket
from amqtt.mqtt.pingresp import PingRespPacket
from amqtt.mqtt.puback import PubackPacket
from amqtt.mqtt.pubcomp import PubcompPacket
from amqtt.mqtt.publish import PublishPacket
from amqtt.mqtt.pubrec import PubrecPacket
from amqtt.mqtt.pubrel import PubrelPacket
from amqtt.mqtt.suback import SubackPacket
from amqtt.mqtt.subscribe import SubscribePacket
from amqtt.mqtt.unsuback import UnsubackPacket
from amqtt.mqtt.unsubscribe import UnsubscribePacket
from paho.mqtt.matcher import MQTTMatcher

from sidecar.mqtt.address import OWNER

GUESS_PAUSE_S = 0.25
MAX_UNREAD_BYTES = 32 * 2**20
"""A client that falls this far behind is disconnected."""

_CONNECT_S = 10.0
_KEEPALIVE_GRACE = 1.5
_MQTT_3_1_1 = ("MQTT", 4)
_REFUSED = 0x80
_TOPIC = re.compile(r"[^+#\0]+")
_FILTER = re.compile(r"(?=.)(?:(?:\+|[^+#/\0]*)/)*(?:[+#]|[^+#/\0]*)", re.DOTALL)
_SHARED = re.compile(r"\$share/([^/]+)/(.+)", re.DOTALL)
_OPEN_CHANNELS = frozenset({"status", "health", "skill", "match"})
_WILDCARDS = frozenset({"+", "#"})


@dataclass(frozen=True, slots=True)
class GuestRules:
    """What a client may do that has not shown the owner's token.

    Under `sidecar/`, whatever is not listed here is the owner's. Other programs' topics are open.
    """

    open_requests: Collection[str]

    def may_read(self, topic: str) -> bool:
        match topic.split("/"):
            case ["sidecar", _, "response", name]:
                return name in self.open_requests
            case ["sidecar", _, channel, *_]:
                return channel in _OPEN_CHANNELS
        return _is_foreign(topic)

    def may_subscribe(self, topic_filter: str) -> bool:
        """Refuses a filter that could bring nothing, so that its client finds out."""
        match topic_filter.split("/"):
            case ["sidecar", "#"]:
                return True
            case ["sidecar", _, "response", wild] | ["sidecar", _, wild, *_] if wild in _WILDCARDS:
                return True
        return self.may_read(topic_filter)

    def may_publish(self, topic: str) -> bool:
        match topic.split("/"):
            case ["sidecar", _, "request", name]:
                return name in self.open_requests
        return _is_foreign(topic)


def _is_foreign(topic: str) -> bool:
    """A member of a `$share` group would take the daemon's requests."""
    return topic.partition("/")[0] != "sidecar" and not topic.startswith("$")


class _Message(NamedTuple):
    topic: str
    payload: bytes
    qos: int
    retain: bool


@dataclass(eq=False)
class _Client:
    writer: asyncio.StreamWriter
    is_owner: bool
    client_id: str
    will: _Message | None
    filters: set[str] = field(default_factory=set)
    packet_id: int = 0

    def send(self, packet: Any) -> None:
        if self.writer.is_closing():
            return
        if self.writer.transport.get_write_buffer_size() > MAX_UNREAD_BYTES:
            self.writer.transport.abort()
        else:
            self.writer.write(packet.to_bytes())

    def deliver(self, message: _Message, granted_qos: int, *, retain: bool = False) -> None:
        self.packet_id = self.packet_id % 0xFFFF + 1
        qos = min(message.qos, granted_qos)
        self.send(
            PublishPacket.build(
                message.topic, message.payload, self.packet_id if qos else None, False, qos, retain
            )
        )


class _Subscriptions:
    """Each filter has groups, whose members take turns. An ordinary subscriber is a group of one."""

    def __init__(self) -> None:
        self._groups: dict[str, dict[Hashable, dict[_Client, int]]] = {}
        self._matcher: Any = MQTTMatcher()  # type: ignore[no-untyped-call]

    def add(self, client: _Client, asked: str, qos: int) -> None:
        group, topic_filter = _group_and_filter(client, asked)
        self._matcher[topic_filter] = groups = self._groups.setdefault(topic_filter, {})
        groups.setdefault(group, {})[client] = qos
        client.filters.add(asked)

    def remove(self, client: _Client, asked: str) -> None:
        if asked not in client.filters:
            return
        client.filters.remove(asked)
        group, topic_filter = _group_and_filter(client, asked)
        groups = self._groups[topic_filter]
        del groups[group][client]
        if not groups[group]:
            del groups[group]
        if not groups:
            del self._groups[topic_filter], self._matcher[topic_filter]

    def recipients(self, topic: str) -> dict[_Client, int]:
        """Each with the highest QoS at which it has asked for the topic."""
        found: dict[_Client, int] = {}
        for groups in self._matcher.iter_match(topic):
            for members in groups.values():
                client = next(iter(members))
                members[client] = qos = members.pop(client)  # it goes to the back of the line
                found[client] = max(qos, found.get(client, 0))
        return found


def _group_and_filter(client: _Client, asked: str) -> tuple[Hashable, str]:
    shared = _SHARED.fullmatch(asked)
    return (shared[1], shared[2]) if shared else (client, asked)


class Broker:
    """`key` is made for this run. `token` may have been chosen by a person, so guesses at it are slowed."""

    def __init__(self, key: str, token: str | None, open_requests: Collection[str]) -> None:
        self._key, self._token, self._rules = key, token, GuestRules(open_requests)
        self._one_guess = asyncio.Lock()
        self._clients: dict[tuple[bool, str], _Client] = {}
        """Guests have client ids of their own, so that none can take over the owner's."""
        self._subscriptions = _Subscriptions()
        self._retained: dict[str, _Message] = {}

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Serves one client until it leaves. It raises if the client vanishes, or speaks no MQTT."""
        connect = await _read_packet(reader, _CONNECT_S)
        if not isinstance(connect, ConnectPacket):
            return
        answer = await self._answer_to(connect)
        writer.write(ConnackPacket.build(0, answer).to_bytes())
        if answer != CONNECTION_ACCEPTED:
            return
        client = _Client(writer, connect.username == OWNER, connect.client_id, _will_of(connect))
        if stale := self._clients.get((client.is_owner, client.client_id)):
            self._remove(stale)
            stale.writer.transport.abort()
        self._clients[client.is_owner, client.client_id] = client
        try:
            while True:
                packet = await _read_packet(reader, _KEEPALIVE_GRACE * connect.keep_alive or None)
                if isinstance(packet, DisconnectPacket):
                    client.will = None
                if isinstance(packet, DisconnectPacket | ConnectPacket):
                    return
                if self._is_current(client):  # after `stop` we only read on, since closing would lose data
                    await self._handle(client, packet)
        finally:
            self._remove(client)

    def stop(self) -> set[asyncio.StreamWriter]:
        """Ends each client's stream after what is on its way to it. Returns the writers of those clients."""
        clients, self._clients, self._subscriptions = self._clients.values(), {}, _Subscriptions()
        for client in clients:
            with suppress(OSError, RuntimeError):  # it has just left
                client.writer.write_eof()
        return {client.writer for client in clients}

    async def _answer_to(self, connect: Any) -> int:
        if (connect.proto_name, connect.proto_level) != _MQTT_3_1_1:
            return int(UNACCEPTABLE_PROTOCOL_VERSION)
        if connect.username == OWNER and not await self._is_owners(connect.password or ""):
            return int(NOT_AUTHORIZED)
        return int(CONNECTION_ACCEPTED)

    async def _is_owners(self, password: str) -> bool:
        if _same(password, self._key):
            return True
        async with self._one_guess:
            if password and self._token and _same(password, self._token):
                return True
            await asyncio.sleep(GUESS_PAUSE_S)
            return False

    async def _handle(self, client: _Client, packet: Any) -> None:
        match packet:
            case PublishPacket():
                self._publish(
                    client, _Message(packet.topic_name, packet.data, packet.qos, packet.retain_flag)
                )
                if packet.qos:
                    client.send((PubackPacket if packet.qos == 1 else PubrecPacket).build(packet.packet_id))
            case PubrelPacket():
                client.send(PubcompPacket.build(packet.packet_id))
            case SubscribePacket():
                granted = [(each, self._subscribe(client, each, qos)) for each, qos in packet.payload.topics]
                client.send(SubackPacket.build(packet.variable_header.packet_id, [qos for _, qos in granted]))
                for topic_filter, qos in granted:
                    if qos != _REFUSED and not _SHARED.fullmatch(topic_filter):
                        await self._send_retained(client, topic_filter, qos)
            case UnsubscribePacket():
                for topic_filter in packet.payload.topics:
                    self._subscriptions.remove(client, topic_filter)
                client.send(UnsubackPacket.build(packet.variable_header.packet_id))
            case PingReqPacket():
                client.send(PingRespPacket.build())

    def _publish(self, sender: _Client, message: _Message) -> None:
        if not _TOPIC.fullmatch(message.topic) or not (
            sender.is_owner or self._rules.may_publish(message.topic)
        ):
            return
        if message.retain and message.payload:
            self._retained[message.topic] = message
        elif message.retain:
            self._retained.pop(message.topic, None)
        for client, qos in self._subscriptions.recipients(message.topic).items():
            if self._may_read(client, message.topic):
                client.deliver(message, qos)

    def _subscribe(self, client: _Client, topic_filter: str, qos: int) -> int:
        if not _FILTER.fullmatch(topic_filter) or not (
            client.is_owner or self._rules.may_subscribe(topic_filter)
        ):
            return _REFUSED
        self._subscriptions.add(client, topic_filter, min(qos, 1))
        return min(qos, 1)

    async def _send_retained(self, client: _Client, topic_filter: str, qos: int) -> None:
        wanted: Any = MQTTMatcher()  # type: ignore[no-untyped-call]
        wanted[topic_filter] = True
        for topic in [each for each in self._retained if any(wanted.iter_match(each))]:
            # It may have been replaced or deleted while we waited for the client to read.
            if (
                (message := self._retained.get(topic))
                and self._may_read(client, topic)
                and self._is_current(client)
            ):
                client.deliver(message, qos, retain=True)
                await client.writer.drain()

    def _may_read(self, client: _Client, topic: str) -> bool:
        return client.is_owner or self._rules.may_read(topic)

    def _is_current(self, client: _Client) -> bool:
        return self._clients.get((client.is_owner, client.client_id)) is client

    def _remove(self, client: _Client) -> None:
        if self._is_current(client):
            del self._clients[client.is_owner, client.client_id]
            for topic_filter in list(client.filters):
                self._subscriptions.remove(client, topic_filter)
            if client.will:
                self._publish(client, client.will)


async def _read_packet(reader: asyncio.StreamReader, timeout_s: float | None) -> Any:
    """The packet is read whole before it is decoded, so that a malformed one cannot eat into the next."""
    async with asyncio.timeout(timeout_s):
        header = await MQTTFixedHeader.from_stream(StreamReaderAdapter(reader))
        if header is None:
            raise ConnectionResetError
        body = await reader.readexactly(header.remaining_length)
    return await packet_class(header).from_stream(BufferReader(body), header)


def _will_of(connect: Any) -> _Message | None:
    if not connect.will_flag or not connect.will_topic:
        return None
    return _Message(
        connect.will_topic, bytes(connect.will_message), connect.will_qos, connect.will_retain_flag
    )


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.strip().encode(errors="replace"))
