import asyncio
import logging
import socket

import pytest

from sidecar.errors import SidecarError
from sidecar.mqtt import embedded_broker
from sidecar.mqtt.client import connect
from tests.mqtt.parts import MemoryOutbox, durable, linked, payloads
from tests.support.mosquitto import Collector


async def test_a_new_client_gets_only_the_retained_messages_it_asked_for():
    outbox = MemoryOutbox(durable("skill/a", 1, retain=True))
    async with (
        embedded_broker(0) as address,
        linked(address, outbox),
        Collector(address.port, "sidecar/#") as everything,
    ):
        await everything.until("sidecar/s/skill/a")
        async with Collector(address.port, "sidecar/s/status") as narrow:
            await narrow.until("sidecar/s/status")
            narrow.publish("sidecar/s/status", "0")
            await narrow.until(where=lambda payload: payload == 0)
    assert [message.topic for message in narrow.messages] == ["sidecar/s/status"] * 2


async def test_all_that_was_acknowledged_reaches_subscribers_before_it_stops(caplog, monkeypatch):
    monkeypatch.setattr("sidecar.mqtt.mended_amqtt._LINGER_S", 20)  # it ends as soon as all is forwarded
    caplog.set_level(logging.INFO)
    outbox = MemoryOutbox()
    async with embedded_broker(0) as address:
        seen = await Collector(address.port).__aenter__()
        async with linked(address, outbox) as link:
            outbox.add(*(durable("alerts/pact", number) for number in range(500)))
            await link.close(20)
    await seen.__aexit__()
    assert payloads(seen.on("sidecar/s/alerts/pact")) == list(range(500))
    assert seen.messages[-1].payload["state"] == "offline"
    assert not caplog.records


async def test_no_message_is_lost_while_others_subscribe(caplog):
    outbox = MemoryOutbox()
    async with (
        embedded_broker(0) as address,
        Collector(address.port) as seen,
        linked(address, outbox) as link,
    ):
        async with connect(address, queue=1) as restless:
            outbox.add(*(durable("alerts/pact", number) for number in range(300)))
            link.wake()
            for number in range(100):
                await restless.subscribe(f"other/{number}")
        assert payloads(await seen.until("sidecar/s/alerts/pact", count=300)) == list(range(300))
    assert not caplog.records


async def test_it_listens_on_loopback_only():
    async with embedded_broker(0) as address:
        assert address.host == "127.0.0.1"
        with socket.socket() as other:
            other.bind(("127.0.0.2", address.port))  # would be taken if it listened on every address


async def test_a_taken_port_names_both_fixes():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(SidecarError, match=f"--broker mqtt://127.0.0.1:{port}.*--embedded-port"):
            async with embedded_broker(port):
                pass


async def test_clients_that_speak_no_mqtt_neither_stop_it_nor_hold_it_up(caplog):
    async with asyncio.timeout(20), embedded_broker(0) as address:
        _, silent = await asyncio.open_connection(address.host, address.port)
        _, browser = await asyncio.open_connection(address.host, address.port)
        browser.write(b"GET / HTTP/1.1\r\n\r\n")
        async with linked(address) as link:
            await link.close()
    silent.close()
    browser.close()
    assert not caplog.records
    async with embedded_broker(address.port) as again:
        assert again == address
