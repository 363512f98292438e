"""What the embedded broker gives its owner, and what it gives everyone else."""

import asyncio
import gc
from contextlib import asynccontextmanager, suppress

import aiomqtt
import pytest
import uvloop

from sidecar.api.registry import OPEN_TO_GUESTS
from sidecar.errors import SidecarError
from sidecar.messages import Publication
from sidecar.mqtt import Address, Connected, MqttSession, RequestDispatcher, Subscriber, embedded_broker
from sidecar.mqtt.client import connect
from tests.mqtt.parts import MemoryOutbox, durable, eventually, linked, running
from tests.support.mosquitto import Collector

TOKEN = "owner-0123456789abcdef"
OWNER = {"username": "admin", "password": TOKEN}
MATCHMAKING = ("skill", "ratings", "balance", "lobbies", "difficulty")
ADMINS = (
    "alerts",
    "players",
    "player",
    "audit",
    "lobby",
    "features",
    "confirm",
    "note",
    "forget",
    "added-later",
)
OPEN = ("status", "health", "match", "skill/a", *(f"response/{verb}" for verb in MATCHMAKING))
CLOSED = (
    *("alerts/pact", "identity/a", "teams", "added-later"),
    *(f"response/{verb}" for verb in ADMINS),
    *(f"request/{verb}" for verb in MATCHMAKING + ADMINS),
)


@pytest.fixture
async def address():
    async with asyncio.timeout(30), embedded_broker(0, TOKEN, None, OPEN_TO_GUESTS) as address:
        yield address


@asynccontextmanager
async def client(address, *filters, **options):
    async with aiomqtt.Client(address.host, address.port, **options) as connected:
        for each in filters:
            await connected.subscribe(each, qos=1)
        yield connected


async def topics_before(reader, last):
    topics = []
    async for message in reader.messages:
        if message.topic.value == last:
            break
        topics.append(message.topic.value)
    return topics


@pytest.mark.parametrize("retained", [False, True])
@pytest.mark.parametrize(
    ("login", "wanted"),
    [({}, "#"), ({}, "sidecar/#"), ({}, "+/+/#"), (OWNER | {"username": "bo"}, "sidecar/s/#"), (OWNER, "#")],
)
async def test_only_the_owner_reads_who_is_suspected_or_known(address, login, wanted, retained):
    async with client(address, "sidecar/s/skill/last", **OWNER) as owner, client(address, **login) as reader:
        if not retained:
            await reader.subscribe(wanted, qos=1)
        for subtopic in (*CLOSED, *OPEN, "skill/last"):
            await owner.publish(f"sidecar/s/{subtopic}", "1", qos=1, retain=retained)
        await topics_before(owner, "sidecar/s/skill/last")
        if retained:
            await reader.subscribe(wanted, qos=1)
        got = await topics_before(reader, "sidecar/s/skill/last")
    assert got == [f"sidecar/s/{each}" for each in ((*CLOSED, *OPEN) if login == OWNER else OPEN)]


async def test_a_guest_is_told_which_subscriptions_are_closed(address):
    closed = ["sidecar/+/alerts/#", "sidecar/s/request/+", "sidecar/+/response/players", "$share/a/#"]
    opened = ["sidecar/+/skill/#", "sidecar/+/response/+", "sidecar/s/+", "another/program"]
    async with client(address) as guest:
        answers = await guest.subscribe([(each, 0) for each in closed + opened])
    assert [answer.is_failure for answer in answers] == [True] * 4 + [False] * 4


async def test_a_guest_publishes_nothing_of_ours_but_matchmaking_requests(address):
    async with client(address, "#", **OWNER) as owner, client(address) as guest:
        for subtopic in (*OPEN, *CLOSED):
            await guest.publish(f"sidecar/s/{subtopic}", "1", qos=1, retain=True)
        await guest.publish("last", "1", qos=1, retain=True)
        live = await topics_before(owner, "last")
        async with client(address, "#", **OWNER) as late:
            kept = await topics_before(late, "last")
    assert live == kept == [f"sidecar/s/request/{verb}" for verb in MATCHMAKING]


async def test_a_guests_will_is_held_to_the_same_rule(address):
    async with client(address, "#", **OWNER) as owner:
        for topic in ("sidecar/s/status", "sidecar/s/request/players", "last"):
            guest = Address(port=address.port, username="bo")
            with suppress(InterruptedError):
                async with connect(guest, queue=1, will=Publication(topic, "1", retain=True)):
                    raise InterruptedError  # so that it leaves without a goodbye
        assert await topics_before(owner, "last") == []
        async with client(address, "#", **OWNER) as late:
            assert await topics_before(late, "last") == []


@pytest.mark.parametrize("password", [None, "", "wrong", TOKEN[:-1]])
async def test_a_wrong_password_is_refused(address, password, monkeypatch):
    monkeypatch.setattr("sidecar.mqtt.broker.GUESS_PAUSE_S", 0)
    with pytest.raises(aiomqtt.MqttError, match="Not authorized"):
        async with client(address, username="admin", password=password):
            pass


@pytest.mark.parametrize("clean", [True, False])
async def test_nobody_else_takes_over_the_owners_client_id(address, clean):
    same = {"identifier": "sidecar-s", "clean_session": clean}
    async with client(address, "sidecar/s/alerts/+", **same, **OWNER) as owner:
        with pytest.raises(aiomqtt.MqttError, match="Not authorized"):
            async with client(address, **same, **OWNER | {"password": "wrong"}):
                pass
        async with client(address, "last", **same) as guest:
            for topic in ("sidecar/s/alerts/pact", "last"):
                await owner.publish(topic, "1", qos=1)
            assert await topics_before(guest, "last") == []
            assert await topics_before(owner, "sidecar/s/alerts/pact") == []


async def test_a_daemon_that_is_only_a_guest_keeps_its_results(address, capsys):
    outbox = MemoryOutbox(durable("alerts/pact", 1))
    session = MqttSession(Address(port=address.port, username="bo"), "s", outbox, RequestDispatcher())
    await session.close()
    assert len(outbox.rows) == 1
    assert "user name and password" in "".join(capsys.readouterr())


async def test_a_subscriber_without_the_key_says_why_it_cannot_ask(address):
    heard = []
    subscriber = Subscriber(Address(port=address.port, username="bo"), None, heard.append)
    async with running(subscriber.run()):
        await eventually(lambda: Connected() in heard)
        with pytest.raises(SidecarError, match="only to its owner"):
            await subscriber.request("s", "alerts")


async def test_the_key_is_for_one_run_of_one_broker_and_is_not_the_token(tmp_path):
    async with embedded_broker(0, TOKEN, tmp_path / "access") as address:
        port = address.port
        login = Address("localhost", port).with_login()
        assert (login.host, login.username, TOKEN in login.password) == ("127.0.0.1", "admin", False)
        for other in (Address(port=port + 1), Address("192.0.2.1", port), Address(port=port, username="bo")):
            assert other.with_login() == other
    assert Address(port=port).with_login().password is None
    assert not list(tmp_path.iterdir())
    async with embedded_broker(port, TOKEN) as again:
        with pytest.raises(aiomqtt.MqttError, match="Not authorized"):
            async with client(again, username="admin", password=login.password):
                pass


@pytest.mark.parametrize("loop", [asyncio.new_event_loop, uvloop.new_event_loop])
def test_a_reader_of_many_ratings_gets_all_or_leaves_early_without_a_trace(loop, caplog):
    count = 1500

    async def read():
        outbox = MemoryOutbox(*(durable(f"skill/{n}", n, retain=True) for n in range(count)))
        async with embedded_broker(0) as address, linked(address, outbox):
            await eventually(lambda: not outbox.rows)
            async with Collector(address.port, "sidecar/s/skill/+", guest=True) as patient:
                await eventually(lambda: len({each.topic for each in patient.messages}) == count)
            for wanted in (1, 128):
                async with connect(address, queue=count) as hasty:
                    await hasty.subscribe(("sidecar/s/skill/+", 1))
                    for _ in range(wanted):
                        await hasty.inbox.get()

    with asyncio.Runner(loop_factory=loop) as runner:
        runner.run(read())
    gc.collect()  # a task's error is logged when the task is freed
    assert not caplog.records
