"""The embedded broker's plugins: who may use which topic, and the sending of retained messages."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from aiomqtt import Topic, Wildcard
from amqtt.contexts import Action
from amqtt.plugins.base import BasePlugin, BaseTopicPlugin
from amqtt.plugins.manager import PluginManager

from sidecar.mqtt import guests

IN_FLIGHT = 64


class TopicAccess(BaseTopicPlugin):  # type: ignore[misc]  # amqtt ships no types
    @dataclass
    class Config:
        rules: Any

    async def topic_filtering(self, *, session: Any, topic: str, action: Action) -> bool:
        return _may(self.config.rules(), session, action, topic)


def _may(rules: guests.GuestRules, session: Any, action: Action, topic: str) -> bool:
    """`Login` has checked the owner's password."""
    rule = {
        Action.SUBSCRIBE: rules.may_subscribe,
        Action.RECEIVE: rules.may_read,
        Action.PUBLISH: rules.may_publish,
    }
    return session.username == guests.OWNER or rule[action](topic)


class InlinePlugins(PluginManager):  # type: ignore[misc]
    """amqtt would await a task while it walks its subscriptions, and lose the message if they changed."""

    async def map_plugin_topic(self, **question: Any) -> dict[Any, bool]:
        asked = (plugin for plugin in self.plugins if isinstance(plugin, BaseTopicPlugin))
        return {plugin: await plugin.topic_filtering(**question) for plugin in asked}


class RetainedSender(BasePlugin):  # type: ignore[misc]
    """amqtt would send them to anyone, all at once, and log a traceback for each that is not acknowledged."""

    @dataclass
    class Config:
        broker: Any
        """Returns the broker, whose `retained` has the payload and QoS of each topic."""

    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self._broker = self.config.broker()
        self._sending: defaultdict[Any, set[asyncio.Task[None]]] = defaultdict(set)

    async def on_broker_client_subscribed(self, *, client_id: str, topic: str, qos: int) -> None:
        session, handler = self._broker.sessions.get(client_id, (None, None))
        if session and session.transitions.is_connected() and topic and not topic.startswith("$"):
            sending = self._sending[id(session)]
            task = asyncio.create_task(self._send(session, handler, Wildcard(topic), qos))
            sending.add(task)
            task.add_done_callback(sending.discard)

    async def on_broker_client_disconnected(self, *, client_session: Any, **_: object) -> None:
        for task in self._sending.pop(id(client_session), ()):
            task.cancel()

    async def close(self) -> None:
        tasks = [task for sending in self._sending.values() for task in sending]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _send(self, session: Any, handler: Any, wanted: Wildcard, qos: int) -> None:
        retained: dict[str, tuple[Topic, bytes, int]] = self._broker.retained

        async def send(topic: str) -> None:
            if topic in retained:  # as it is now: it may have been replaced or deleted meanwhile
                _, payload, kept_qos = retained[topic]
                await handler.mqtt_publish(topic, payload, min(qos, kept_qos), retain=True)

        topics = [
            name
            for name, (topic, _, _) in retained.items()
            if topic.matches(wanted) and _may(self._broker.rules, session, Action.RECEIVE, name)
        ]
        for first in range(0, len(topics), IN_FLIGHT):
            await asyncio.gather(*map(send, topics[first : first + IN_FLIGHT]), return_exceptions=True)
