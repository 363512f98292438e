"""The shared subscription, on Mosquitto and on the embedded broker."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from structlog.testing import capture_logs

from sidecar.messages import FLEET, Status, to_publication
from sidecar.mqtt import (
    Address,
    Connected,
    Delivery,
    FleetSession,
    RequestDispatcher,
    Subscriber,
    embedded_broker,
)
from tests.integration.fleet.parts import ask
from tests.mqtt.parts import eventually, running
from tests.support.mosquitto import Collector, Mosquitto

ANSWERS = "sidecar/_fleet/response/who"


@pytest.fixture(autouse=True)
def members_wait_until_they_have_joined(monkeypatch):
    monkeypatch.setattr("sidecar.mqtt.session._JOIN_S", 20)


@pytest.fixture(params=["embedded", pytest.param("mosquitto", marks=pytest.mark.mosquitto)])
async def address(request, tmp_path):
    if request.param == "embedded":
        async with embedded_broker(0) as embedded:
            yield embedded
    else:
        with Mosquitto(tmp_path) as broker:
            yield Address.parse(broker.url)


@asynccontextmanager
async def member(address, name, store="ours", *, ready=None):
    """Yields the event that stops it. It answers nothing until `ready` is set."""

    async def who(_):
        if ready:
            await ready.wait()
        return name

    requests, stop = RequestDispatcher(None, FLEET, store), asyncio.Event()
    requests.register("who", who)
    async with FleetSession(address, store, name, requests, lambda _: None).serving(stop):
        yield stop


def send(seen, numbers, **fields):
    for number in numbers:
        seen.publish("sidecar/_fleet/request/who", {"transaction": number, **fields})


def answerers(messages):
    return Counter(message.payload["data"] for message in messages)


async def test_members_take_turns_and_one_that_dies_is_passed_over(address):
    async with Collector(address.port) as seen, member(address, "a"), member(address, "b"):
        async with member(address, "c"):
            send(seen, range(30))
            assert answerers(await seen.until(ANSWERS, count=30)) == {"a": 10, "b": 10, "c": 10}
        async with Collector(address.port):  # by now the broker has seen it go
            send(seen, range(30, 60))
        answers = await seen.until(ANSWERS, count=60)
    assert sorted(each.payload["transaction"] for each in answers) == list(range(60))
    assert answerers(answers[30:]) == {"a": 15, "b": 15}


async def test_one_that_is_stopped_answers_what_it_was_given(address):
    ready = asyncio.Event()
    async with Collector(address.port) as seen, member(address, "a", ready=ready) as stop:
        send(seen, range(20))
        await seen.until("sidecar/_fleet/request/who", count=20)
        stop.set()
        async with member(address, "b"):
            ready.set()
            assert answerers(await seen.until(ANSWERS, count=20)) == {"a": 20}
            send(seen, range(20, 30))
            assert answerers(await seen.until(ANSWERS, count=30)) == {"a": 20, "b": 10}


async def test_each_store_on_a_broker_answers_unless_the_request_names_one(address):
    async with Collector(address.port) as seen, member(address, "a"), member(address, "b", "theirs"):
        send(seen, [1], store="theirs")
        send(seen, [2])
        send(seen, [3], store=7)
        await seen.until(ANSWERS, lambda body: body["transaction"] == 3, count=2)
    answers = [each.payload for each in seen.on(ANSWERS)]
    assert sorted((each["transaction"], each["store"], each["status"]) for each in answers) == [
        (1, "theirs", "ok"),
        (2, "ours", "ok"),
        (2, "theirs", "ok"),
        (3, "ours", "error"),
        (3, "theirs", "error"),
    ]


async def test_a_retained_request_is_not_answered_at_every_start(address):
    async with Collector(address.port) as seen:
        seen.publish("sidecar/_fleet/request/who", {"transaction": "old"}, retain=True)
        await seen.until("sidecar/_fleet/request/who")
        async with member(address, "a"):
            await asyncio.to_thread(ask, seen, "who")
    assert len(seen.on(ANSWERS)) == 1


async def test_a_subscriber_can_ask_the_fleet_and_never_takes_it_for_a_server(address):
    news = []
    subscriber = Subscriber(address, None, news.append)
    async with Collector(address.port) as seen, member(address, "a"), running(subscriber.run()):
        await eventually(lambda: Connected() in news)
        assert await subscriber.request(FLEET, "who") == "a"
        for server in (FLEET, "real"):
            status = to_publication(Status(state="online"), server)
            seen.publish(status.topic, status.payload)
        await eventually(lambda: isinstance(news[-1], Delivery))
    assert [each.server for each in news[1:]] == ["real"]


@pytest.mark.mosquitto
async def test_it_rejoins_a_broker_that_was_away(tmp_path):
    broker = Mosquitto(tmp_path)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(member(Address.parse(broker.url), "a"))
        stack.enter_context(broker)
        seen = await stack.enter_async_context(Collector(broker.port))
        await eventually(lambda: send(seen, [1]) or seen.on(ANSWERS))


async def test_a_broker_that_refuses_shared_subscriptions_is_named_once():
    with capture_logs() as logs:
        async with embedded_broker(0) as address, member(Address(port=address.port, username="guest"), "a"):
            await eventually(lambda: logs)
    (line,) = logs
    assert "refused a shared subscription" in line["event"]
