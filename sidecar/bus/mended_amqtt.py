"""amqtt 0.12, with the faults that matter here mended. All that depends on its insides is here."""

import asyncio
from contextlib import suppress
from typing import Any

from amqtt.broker import Broker
from amqtt.errors import BrokerError

from sidecar.bus.address import LOOPBACK

_LINGER_S = 1.0
_SHARED = "$share/"


class LoopbackBroker(Broker):  # type: ignore[misc]  # amqtt ships no types
    def __init__(self, port: int) -> None:
        super().__init__(
            {
                "listeners": {"default": {"type": "tcp", "bind": f"{LOOPBACK}:{port}"}},
                "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
            }
        )
        self._clients: dict[asyncio.StreamWriter, asyncio.Task[Any]] = {}

    async def listen(self) -> int:
        """Returns the port."""
        try:
            await self.start()
        except BrokerError as error:
            if isinstance(error.__cause__, OSError):
                raise error.__cause__ from None
            raise
        return int(next(iter(self._servers["default"].instance.sockets)).getsockname()[1])

    async def finish(self) -> None:
        """Hands subscribers what is still on its way, which `shutdown` would throw away."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_S):
                while True:
                    await asyncio.sleep(0.02)
                    if self._broadcast_queue.empty() and all(task.done() for task in self._tasks_queue):
                        break
        self._servers["default"].instance.close()
        clients = list(self._clients.values())
        for writer in self._clients:
            writer.transport.abort()  # `shutdown` would wait for one that has stopped reading
        if clients:
            await asyncio.wait(clients, timeout=_LINGER_S)
        await self.shutdown()

    async def stream_connected(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, listener_name: str
    ) -> None:
        if task := asyncio.current_task():
            self._clients[writer] = task
        try:
            with suppress(Exception):  # a client that speaks no MQTT is not worth a traceback
                await super().stream_connected(reader, writer, listener_name)
        finally:
            self._clients.pop(writer, None)
            writer.close()

    async def _broadcast_message(
        self, session: Any, topic: str, data: bytes, force_qos: int | None = None
    ) -> None:
        """amqtt has no shared subscriptions. The members of `$share/GROUP/FILTER` take turns."""
        await super()._broadcast_message(session, topic, data, force_qos)
        for shared, members in self._subscriptions.items():
            if shared.startswith(_SHARED) and self._matches(topic, shared[len(_SHARED) :].partition("/")[2]):
                self._send_to_next(members, topic, data)

    def _send_to_next(self, members: list[tuple[Any, int]], topic: str, data: bytes) -> None:
        for at, (member, qos) in enumerate(members):
            if member.transitions.state == "connected" and (handler := self._get_handler(member)):
                members.append(members.pop(at))
                sending = handler.mqtt_publish(topic, data, qos, retain=False)
                self._tasks_queue.append(asyncio.ensure_future(sending))
                return

    async def _publish_retained_messages_for_subscription(
        self, subscription: tuple[str, int], session: Any
    ) -> None:
        """amqtt calls this for a new client with the filters of every other client."""
        if any(holder is session for holder, _ in self._subscriptions.get(subscription[0], ())):
            await super()._publish_retained_messages_for_subscription(subscription, session)

    async def _client_message_loop(self, client_session: Any, handler: Any) -> None:
        """amqtt acknowledges a message before it forwards it, and drops the rest when the sender leaves."""
        wait_disconnect = handler.wait_disconnect
        inbox = client_session.delivered_message_queue

        async def wait_until_forwarded() -> Any:
            goodbye = await wait_disconnect()
            with suppress(TimeoutError):
                async with asyncio.timeout(_LINGER_S):
                    while not inbox.empty():
                        await asyncio.sleep(0.005)
            await asyncio.sleep(0.005)  # for the last one taken
            return goodbye

        handler.wait_disconnect = wait_until_forwarded
        await super()._client_message_loop(client_session, handler)
