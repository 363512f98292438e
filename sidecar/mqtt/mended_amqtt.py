"""amqtt 0.12, with the faults that matter here mended. All that depends on its insides is here."""

import asyncio
from contextlib import suppress
from typing import Any

from aiomqtt import Topic
from amqtt.broker import Broker

from sidecar.mqtt.guests import GuestRules
from sidecar.mqtt.plugins import InlinePlugins

LISTENER = "default"
_LINGER_S = 1.0
_SHARED = "$share/"


class LoopbackBroker(Broker):  # type: ignore[misc]  # amqtt ships no types
    """It has no socket: `external_connected` takes the clients that have been logged in."""

    def __init__(self, rules: GuestRules) -> None:
        self.rules = rules
        self.retained: dict[str, tuple[Topic, bytes, int]] = {}
        plugins = {
            "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True},
            "sidecar.mqtt.plugins.TopicAccess": {"rules": lambda: rules},
            "sidecar.mqtt.plugins.RetainedSender": {"broker": lambda: self},
        }
        super().__init__({"listeners": {LISTENER: {"type": "external"}}, "plugins": plugins})
        self.plugins_manager: Any = InlinePlugins("amqtt.broker.plugins", self.plugins_manager.app_context)

    async def retain_message(self, _source: Any, topic: str, data: bytes, qos: int | None = None) -> None:
        """Kept from amqtt, so that only `RetainedSender` sends them."""
        if not data:
            self.retained.pop(topic, None)
            return
        with suppress(ValueError):  # a will's topic may be no topic
            self.retained[topic] = Topic(topic), bytes(data), qos or 0

    async def forward_all(self) -> None:
        """Hands subscribers what is still on its way, which `shutdown` would throw away."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_S):
                while True:
                    await asyncio.sleep(0.02)
                    if self._broadcast_queue.empty() and all(task.done() for task in self._tasks_queue):
                        break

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
