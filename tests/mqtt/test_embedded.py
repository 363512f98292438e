import asyncio
import logging
import socket

import aiomqtt
import pytest

from sidecar.errors import SidecarError
from sidecar.messages import Publication
from sidecar.mqtt import embedded_broker
from sidecar.mqtt.client import BrokerUnavailableError, connect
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
    monkeypatch.setattr("sidecar.mqtt.embedded._FAREWELL_S", 20)  # it ends as soon as all is forwarded
    caplog.set_level(logging.INFO)
    outbox = MemoryOutbox()
    async with embedded_broker(0) as address:
        seen = await Collector(address.port).__aenter__()
        async with linked(address, outbox) as session:
            outbox.add(*(durable("alerts/pact", number) for number in range(500)))
            await session.close(20)
    await seen.__aexit__()
    assert payloads(seen.on("sidecar/s/alerts/pact")) == list(range(500))
    assert seen.messages[-1].payload["state"] == "offline"
    assert not caplog.records


async def test_no_message_is_lost_while_others_subscribe(caplog):
    outbox = MemoryOutbox()
    async with (
        embedded_broker(0) as address,
        Collector(address.port) as seen,
        linked(address, outbox) as session,
    ):
        async with connect(address, queue=1) as restless:
            outbox.add(*(durable("alerts/pact", number) for number in range(300)))
            session.wake()
            for number in range(100):
                await restless.subscribe((f"other/{number}", 0))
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
        async with linked(address) as session:
            await session.close()
    silent.close()
    browser.close()
    assert not caplog.records
    async with embedded_broker(address.port) as again:
        assert again == address


async def test_a_message_at_any_qos_arrives_once_however_many_filters_match():
    async with embedded_broker(0) as address, aiomqtt.Client(address.host, address.port) as client:
        granted = await client.subscribe([("a/#", 2), ("a/+", 0), ("gone", 1)])
        await client.unsubscribe("gone")
        for qos in (0, 1, 2):
            await client.publish("gone", qos=qos)
            await client.publish("a/b", str(qos), qos=qos)
        got = [await anext(client.messages) for _ in range(3)]
    assert [code.value for code in granted] == [1, 0, 1]
    assert [(each.payload, each.qos) for each in got] == [(b"0", 0), (b"1", 1), (b"2", 1)]


@pytest.mark.parametrize("protocol", [aiomqtt.ProtocolVersion.V31, aiomqtt.ProtocolVersion.V5])
async def test_another_version_of_mqtt_is_refused(protocol):
    async with embedded_broker(0) as address:
        with pytest.raises(aiomqtt.MqttError, match=r"(?i)protocol version"):
            async with aiomqtt.Client(address.host, address.port, protocol=protocol):
                pass


async def test_a_stale_connections_will_comes_before_all_that_its_successor_says():
    async with (
        embedded_broker(0) as address,
        Collector(address.port, "status") as seen,
        connect(address, queue=1, identifier="same", will=Publication("status", "0")) as stale,
        connect(address, queue=1, identifier="same") as fresh,
    ):
        await fresh.publish([Publication("status", "1")], qos=1)
        assert payloads(await seen.until("status", count=2)) == [0, 1]
        with pytest.raises(BrokerUnavailableError):
            await stale.until_lost(asyncio.Event().wait())


def raw_login(keepalive_s):
    """A CONNECT packet whose will is `1` on the topic `w`."""
    return b"\x10\x13\0\4MQTT\4\6\0" + bytes([keepalive_s]) + b"\0\1c\0\1w\0\x011"


async def test_a_client_that_falls_silent_leaves_its_will(monkeypatch):
    monkeypatch.setattr("sidecar.mqtt.broker._KEEPALIVE_GRACE", 0.2)
    async with embedded_broker(0) as address, Collector(address.port, "w") as seen:
        _, silent = await asyncio.open_connection(address.host, address.port)
        silent.write(raw_login(1))
        await seen.until("w")
        silent.close()


async def test_a_client_that_stops_reading_is_dropped_and_holds_nobody_up(monkeypatch):
    monkeypatch.setattr("sidecar.mqtt.broker.MAX_UNREAD_BYTES", 1000)
    async with embedded_broker(0) as address, connect(address, queue=1) as sender:
        await sender.subscribe(("w", 0))
        reader, stuck = await asyncio.open_connection(address.host, address.port)
        stuck.write(raw_login(0) + b"\x82\6\0\1\0\1t\0")
        await reader.readexactly(9)  # CONNACK and SUBACK
        while sender.inbox.empty():
            await sender.publish([Publication("t", "x" * 2**20)], qos=1)
        stuck.close()
