"""A real Mosquitto on loopback, and a plain subscriber that shares no code with the product.

with Mosquitto(tmp_path) as broker, Collector(broker.port) as seen:
    ...
    seen.wait("sidecar/+/match")           # in a coroutine: await seen.until(...)
"""

import asyncio
import getpass
import json
import socket
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import paho.mqtt.client as paho

from sidecar.mqtt.address import find_key
from tests.support import needs


class Mosquitto:
    """Keeps its port, and nothing else, from `stop` to `start`. `users` maps names to passwords.

    `config` is more lines for its listener.
    """

    def __init__(self, folder, *, users=None, config=()):
        self._program = needs.program("mosquitto")
        self.port = needs.free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.process = None
        self._config = Path(folder) / f"mosquitto-{self.port}.conf"
        self._log = self._config.with_suffix(".log")
        lines = [
            f"listener {self.port} 127.0.0.1",
            f"user {getpass.getuser()}",  # as root it would switch to a user who cannot read the folder
            f"allow_anonymous {'false' if users else 'true'}",
            "max_queued_messages 100000",
            "set_tcp_nodelay true",
            *config,
        ]
        if users:
            passwords = self._config.with_suffix(".passwords")
            passwords.touch(mode=0o600)
            for name, password in users.items():
                subprocess.run(
                    [needs.program("mosquitto_passwd"), "-b", passwords, name, password], check=True
                )
            lines.append(f"password_file {passwords}")
        self._config.write_text("\n".join(lines) + "\n")

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen([self._program, "-c", self._config], stdout=log, stderr=log)
        deadline = time.monotonic() + 20
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                socket.create_connection(("127.0.0.1", self.port), timeout=1).close()
            except OSError:
                time.sleep(0.01)
            else:
                return self
        self.stop()
        raise AssertionError(f"Mosquitto did not start:\n{self._log.read_text()}")

    def stop(self):
        """Dies as in a crash: no wills, no goodbyes."""
        if self.process is not None:
            self.process.kill()
            self.process.wait()
            self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


@dataclass(frozen=True)
class Received:
    topic: str
    raw: bytes
    retain: bool
    qos: int

    @property
    def payload(self):
        """The JSON, or None for the empty payload that deletes a topic."""
        return json.loads(self.raw) if self.raw else None


class Collector:
    """Keeps every message, on a thread of its own, and subscribes again after a broker's restart.

    `with` and `wait` block. When the broker shares the test's loop, use `async with` and `until`.

    On an embedded broker it logs in as the owner's commands do, unless it is a `guest` or has a `username`.
    `folder` is the daemon's access folder, if the daemon has a default state folder of its own.
    """

    def __init__(self, port, topic="sidecar/#", *, username=None, password=None, guest=False, folder=None):
        self.messages = []
        self.subscribed = threading.Event()
        self._port = port
        self._client = client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        if username:
            client.username_pw_set(username, password)
        client.reconnect_delay_set(0.05, 0.05)
        key = None

        def found_key():
            return None if guest or username else find_key(port, folder)

        def log_in(*_):
            nonlocal key
            if key := found_key():
                client.username_pw_set("admin", key.password)

        def subscribe(*_):
            if found_key() == key:
                client.subscribe(topic, qos=1)
            else:  # the broker started just after we had looked
                client.socket().shutdown(socket.SHUT_RDWR)

        client.on_pre_connect, client.on_connect = log_in, subscribe
        client.on_subscribe = lambda *_: self.subscribed.set()
        client.on_disconnect = lambda *_: self.subscribed.clear()
        client.on_message = lambda _client, _data, message: self.messages.append(
            Received(message.topic, message.payload, bool(message.retain), message.qos)
        )

    def on(self, topic="#", where=None):
        """The messages so far that match a topic filter and, if given, a test of the payload."""
        return [
            message
            for message in list(self.messages)
            if paho.topic_matches_sub(topic, message.topic) and (where is None or where(message.payload))
        ]

    def wait(self, topic="#", where=None, *, count=1, timeout=20):
        """Like `on`, once there are at least `count`."""
        deadline = time.monotonic() + timeout
        while len(found := self.on(topic, where)) < count:
            if time.monotonic() > deadline:
                topics = sorted({message.topic for message in self.on()})
                raise AssertionError(f"{len(found)} of {count} messages on {topic}; saw {topics[:30]}")
            time.sleep(0.01)
        return found

    async def until(self, topic="#", where=None, *, count=1, timeout=20):
        return await asyncio.to_thread(self.wait, topic, where, count=count, timeout=timeout)

    def publish(self, topic, payload, *, retain=False):
        """Sends bytes and text as they are, and anything else as JSON."""
        body = payload if isinstance(payload, bytes | str) else json.dumps(payload)
        return self._client.publish(topic, body, qos=1, retain=retain)

    def __enter__(self):
        self._client.connect_async("127.0.0.1", self._port)
        self._client.loop_start()
        if not self.subscribed.wait(20):
            self.__exit__()
            raise AssertionError(f"could not subscribe on port {self._port}")
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()

    async def __aenter__(self):
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, *_):
        await asyncio.to_thread(self.__exit__)
