import asyncio
import gc
import signal
import socket
import struct

import pytest
import uvloop
from structlog.testing import capture_logs

from sidecar.mqtt import Address, MqttSession, RequestDispatcher
from sidecar.mqtt.client import BrokerUnavailableError, connect
from sidecar.mqtt.publisher import MAX_ESTIMATES
from sidecar.retry import Backoff
from tests.mqtt.parts import MemoryOutbox, durable, estimate, eventually, linked, payloads, running
from tests.support.mosquitto import Collector, Mosquitto

pytestmark = pytest.mark.mosquitto


def states(seen):
    return [message.payload["state"] for message in seen.on("sidecar/s/status")]


def retained_on(broker):
    with Collector(broker.port) as late:
        late.publish("sidecar/end", 0)
        late.wait("sidecar/end")
    return {each.topic.removeprefix("sidecar/s/"): each.payload for each in late.messages if each.retain}


def warnings(logs):
    return [line for line in logs if line["log_level"] != "info"]


@pytest.fixture
def retries(monkeypatch):
    """Grows each time that a connection has failed, so that a test can wait for failures and not for time."""
    pauses, pause = [], Backoff.pause
    monkeypatch.setattr(Backoff, "pause", lambda backoff: pauses.append(pause(backoff)) or pauses[-1])
    return pauses


async def test_close_drains_the_outbox_in_order_and_says_offline(mosquitto):
    outbox = MemoryOutbox()
    with Collector(mosquitto.port) as seen:
        session = MqttSession(Address.parse(mosquitto.url), "s", outbox, RequestDispatcher())
        async with running(session.run()) as task:
            await session.online.wait()
            outbox.add(*(durable("alerts/pact", number) for number in range(1000)))
            await session.close(20)
            await task
        await seen.until("sidecar/s/status", count=2)
    assert payloads(seen.on("sidecar/s/alerts/pact")) == list(range(1000))
    assert {message.qos for message in seen.messages} == {1}
    assert states(seen) == ["online", "offline"]
    assert not outbox.rows
    assert retained_on(mosquitto)["status"]["state"] == "offline"


async def test_a_session_that_does_not_poll_reads_the_outbox_when_woken_and_not_for_estimates(mosquitto):
    outbox = MemoryOutbox(durable("skill/a", 0, retain=True))
    outbox.rows.clear()
    with Collector(mosquitto.port) as seen:
        session = MqttSession(Address.parse(mosquitto.url), "s", outbox, RequestDispatcher(), polls=False)
        async with running(session.run()):
            await seen.until("sidecar/s/skill/a")  # the last that a new connection sends
            outbox.add(durable("match", 1))
            for number in (1, 2):
                session.offer([estimate("teams", number)])
                await seen.until("sidecar/s/teams", count=number)
            assert not seen.on("sidecar/s/match")
            session.wake()
            await seen.until("sidecar/s/match")


async def test_a_session_that_is_cancelled_leaves_its_will_and_can_still_be_closed(mosquitto):
    outbox = MemoryOutbox()
    with Collector(mosquitto.port) as seen:
        async with linked(mosquitto.url, outbox) as session:
            assert retained_on(mosquitto)["status"]["state"] == "online"
        await seen.until("sidecar/s/status", count=2)
        assert retained_on(mosquitto)["status"]["state"] == "offline"
        outbox.add(durable("match", 1))
        await session.close()
        await seen.until("sidecar/s/match")


async def test_the_outbox_is_polled_for_what_another_process_wrote(mosquitto):
    outbox = MemoryOutbox(durable("skill/a", 1, retain=True))
    async with linked(mosquitto.url, outbox):
        await eventually(lambda: not outbox.rows)
        await eventually(lambda: outbox.restored)  # the last that a new connection asks for
        outbox.add(durable("skill/a", None, retain=True))
        await eventually(lambda: not outbox.rows)
        assert "skill/a" not in retained_on(mosquitto)


async def test_what_a_dying_broker_never_acknowledged_is_sent_again(mosquitto, retries):
    outbox = MemoryOutbox()
    with capture_logs() as logs:
        async with linked(mosquitto.url, outbox) as session:
            mosquitto.process.send_signal(signal.SIGSTOP)
            outbox.add(*(durable(f"alerts/{number}", number, retain=True) for number in range(100)))
            outbox.state.clear()  # so that only the outbox can bring them back
            session.wake()
            await eventually(lambda: outbox.handed_out)
            mosquitto.stop()
            await eventually(lambda: not session.online.is_set(), timeout=5)
            await eventually(lambda: len(retries) >= 2)
            assert len(outbox.rows) == 100
            mosquitto.start()
            await eventually(lambda: not outbox.rows)
            assert len(retained_on(mosquitto)) == 101
    assert len(warnings(logs)) == 1
    assert logs[-1]["event"] == "the broker is back"


async def test_a_broker_that_restarted_empty_gets_the_newest_of_each_retained_topic(mosquitto):
    outbox = MemoryOutbox(*(durable(f"skill/{name}", "stored", retain=True) for name in "abcde"))
    async with linked(mosquitto.url, outbox) as session:
        await eventually(lambda: not outbox.rows)
        session.offer([estimate(f"skill/{name}", "sent", retain=True) for name in "bde"])
        outbox.add(durable("skill/e", "final", retain=True))
        await eventually(lambda: not outbox.rows)
        mosquitto.stop()
        await eventually(lambda: not session.online.is_set())
        session.offer([estimate("skill/c", "queued", retain=True)])
        outbox.add(durable("skill/d", None, retain=True))
        mosquitto.start()
        await eventually(session.online.is_set)
        await session.close()
    held = retained_on(mosquitto)
    del held["status"]
    assert held == {"skill/a": "stored", "skill/b": "sent", "skill/c": "queued", "skill/e": "final"}


async def test_a_result_that_waited_does_not_bury_a_higher_revision(mosquitto):
    outbox = MemoryOutbox(*(durable(f"skill/{name}", {"revision": 5}, retain=True) for name in "abc"))
    outbox.add(durable("skill/c", None, retain=True))
    session = MqttSession(Address.parse(mosquitto.url), "s", outbox, RequestDispatcher())
    for name, revision in {"a": 4, "b": 6, "c": 6}.items():
        session.offer([estimate(f"skill/{name}", {"revision": revision}, retain=True)])
    await session.close()
    held = retained_on(mosquitto)
    del held["status"]
    assert held == {"skill/a": {"revision": 5}, "skill/b": {"revision": 6}}


async def test_no_estimate_follows_a_later_durable_message(mosquitto):
    class SlowOutbox(MemoryOutbox):
        async def pending(self, limit):
            await asyncio.sleep(0.003)
            return await super().pending(limit)

    outbox = SlowOutbox()
    with Collector(mosquitto.port, "sidecar/s/teams") as seen:
        async with linked(mosquitto.url, outbox) as session:
            for number in range(0, 400, 2):
                session.offer([estimate("teams", number)])
                outbox.add(durable("teams", number + 1))
                await asyncio.sleep(0.001)
            await session.close()
        await seen.until(count=400)
    position = {number: index for index, number in enumerate(payloads(seen.messages))}
    assert all(position[number] < position[number + 1] for number in range(0, 400, 2))


async def test_estimates_made_while_away_shrink_to_the_latest_of_the_newest_topics(mosquitto):
    session = MqttSession(Address.parse(mosquitto.url), "s", MemoryOutbox(), RequestDispatcher())
    session.offer(estimate(f"identity/{number}", number) for number in range(3 * MAX_ESTIMATES))
    session.offer([*(estimate("teams", number) for number in range(50)), durable("match", 0)])
    with Collector(mosquitto.port) as seen:
        await session.close(20)
        await seen.until("sidecar/s/status", count=2)
    assert payloads(seen.on("sidecar/s/teams")) == [49]
    guesses = payloads(seen.on("sidecar/s/identity/+"))
    assert len(guesses) <= MAX_ESTIMATES
    assert guesses[-1] == 3 * MAX_ESTIMATES - 1
    assert not seen.on("sidecar/s/match")


@pytest.mark.parametrize(
    ("login", "cause"), [("ann:guess@", "refused the user name or password"), ("", "wants a user name")]
)
async def test_wrong_credentials_are_named_once(tmp_path, retries, login, cause):
    with Mosquitto(tmp_path, users={"ann": "p@ss/word"}) as broker, capture_logs() as logs:
        async with linked(f"mqtt://{login}127.0.0.1:{broker.port}", wait=False):
            await eventually(lambda: len(retries) >= 3)
        async with linked(f"mqtt://ann:p%40ss%2Fword@127.0.0.1:{broker.port}"):
            pass
    [line] = logs
    assert cause in line["cause"]
    assert "guess" not in str(line)


async def test_a_port_that_is_not_mqtt_is_named():
    server = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0)
    with capture_logs() as logs:
        async with server, linked(f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}", wait=False):
            await eventually(lambda: logs, timeout=5)
    assert "plain MQTT port" in logs[0]["cause"]


async def test_close_gives_up_on_a_frozen_broker_and_keeps_the_outbox(mosquitto):
    outbox = MemoryOutbox()
    async with linked(mosquitto.url, outbox) as session:
        mosquitto.process.send_signal(signal.SIGSTOP)
        outbox.add(durable("match", 1))
        async with asyncio.timeout(5):
            await session.close(0.2)
    assert len(outbox.rows) == 1


async def test_a_failing_outbox_is_reported_once_and_tried_again(mosquitto):
    class LockedOutbox(MemoryOutbox):
        failures = 3

        async def pending(self, limit):
            if self.failures:
                self.failures -= 1
                session.wake()
                raise RuntimeError("database is locked")
            return await super().pending(limit)

    outbox = LockedOutbox(durable("match", 1))
    with capture_logs() as logs:
        async with linked(mosquitto.url, outbox, wait=False) as session:
            await eventually(lambda: not outbox.rows)
    assert [line["event"] for line in logs] == ["database is locked; will keep trying", "working again"]


def test_uvloop_has_nothing_to_say_when_the_broker_dies_under_load(mosquitto, caplog):
    async def scenario():
        outbox = MemoryOutbox()
        async with linked(mosquitto.url, outbox) as session:
            for _ in range(3):
                await eventually(session.online.is_set)
                mosquitto.stop()
                outbox.add(*(durable("match", number) for number in range(300)))
                session.wake()
                await eventually(lambda: not session.online.is_set())
                mosquitto.start()
            await eventually(lambda: not outbox.rows)
        gc.collect()

    uvloop.run(scenario())
    assert not caplog.records


def test_a_reset_behind_unread_messages_is_noticed_before_the_keepalive(caplog):
    def welcome(listener):
        peer, _ = listener.accept()
        peer.recv(1024)
        peer.sendall(b"\x20\x02\0\0")
        return peer

    async def reset(peer):
        with peer:
            peer.sendall(b"\x30\x04\0\x01t0" * 3000)
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        await asyncio.Event().wait()

    async def scenario(listener):
        peer = asyncio.create_task(asyncio.to_thread(welcome, listener))
        address = Address.parse(f"mqtt://127.0.0.1:{listener.getsockname()[1]}")
        async with connect(address, queue=1) as connection:
            await connection.until_lost(reset(await peer))

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        pytest.raises(BrokerUnavailableError, match="lost"),
    ):
        uvloop.run(scenario(listener))
    assert not caplog.records


async def test_small_packets_are_not_held_back(mosquitto):
    async with connect(Address.parse(mosquitto.url), queue=1) as connection:
        assert connection.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
