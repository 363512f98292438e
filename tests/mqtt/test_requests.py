import asyncio
import json

import pytest
from structlog.testing import capture_logs

from sidecar.errors import SidecarError
from sidecar.messages import Status, to_publication
from sidecar.mqtt import Address, Connected, RequestDispatcher, Subscriber
from sidecar.mqtt.requests import MAX_BYTES, signed
from sidecar.store import StoreUnavailable
from tests.mqtt.parts import eventually, linked, running
from tests.support.mosquitto import Collector


class Handlers:
    def __init__(self, token="sesame"):
        self.acts = []
        self.requests = RequestDispatcher(token)
        self.requests.register("echo", self.echo)
        self.requests.register("act", self.act, changes_state=True)

    async def echo(self, request):
        if "fail" in request:
            raise (SidecarError if request["fail"] == "politely" else KeyError)("as asked")
        return Status(state="online") if "model" in request else request

    async def act(self, request):
        await asyncio.sleep(0.01)
        self.acts.append(request)
        return len(self.acts)

    async def ask(self, verb, **request):
        return await self.requests.answer(verb, json.dumps(request).encode())


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"{", "not JSON"),
        (b"\xff", "not JSON"),
        (b"[" * 50_000, "not JSON"),
        (b'{"transaction": "\\ud800"}', "not JSON"),
        (b"[]", "JSON object"),
        (b'{"transaction": [1]}', "transaction"),
        (b'{"transaction": true}', "transaction"),
        (b'{"fail": "politely"}', "as asked"),
    ],
    ids=range(8),
)
async def test_a_bad_request_gets_an_error(payload, cause):
    response = json.loads(to_publication(await Handlers().requests.answer("echo", payload), "s").payload)
    assert response["status"] == "error"
    assert cause in response["error"]


async def test_an_unknown_verb_is_told_the_known_ones():
    response = await Handlers().ask("dance", transaction=7)
    assert (response.status, response.transaction) == ("error", 7)
    assert "act, echo" in response.error


async def test_a_handlers_bug_is_logged_and_not_published():
    with capture_logs() as logs:
        response = await Handlers().ask("echo", fail="badly")
    assert (response.status, len(logs)) == ("error", 1)
    assert "as asked" not in response.error


async def test_messages_in_the_data_are_spelled_as_on_their_topics():
    assert (await Handlers().ask("echo", model=True)).data["schema"] == 1


@pytest.mark.parametrize(
    ("token", "given"), [("sesame", None), ("sesame", "sésame"), ("sesame", 1), (None, None), ("", "")]
)
async def test_nothing_changes_without_the_token(token, given):
    handlers = Handlers(token)
    assert "admin_token" in (await handlers.ask("act", token=given)).error
    assert not handlers.acts


async def test_a_transaction_acts_once_even_if_the_first_asker_left():
    handlers = Handlers()
    async with running(handlers.ask("act", token="sesame", transaction="t", x=1)):
        await asyncio.sleep(0)
    assert (await handlers.ask("act", token="sesame", transaction="t", x=1)).data == 1
    assert (await handlers.ask("act", transaction="t", x=1)).status == "error"
    assert "different" in (await handlers.ask("act", token="sesame", transaction="t", x=2)).error
    assert handlers.acts == [{"x": 1}]
    assert [(await handlers.ask("act", token="sesame")).data for _ in range(2)] == [2, 3]


@pytest.mark.mosquitto
async def test_requests_over_a_broker(mosquitto):
    with Collector(mosquitto.port, "sidecar/s/response/+") as client:
        client.publish("sidecar/s/request/echo", {"transaction": "stale"}, retain=True).wait_for_publish(5)
        async with linked(mosquitto.url, requests=Handlers().requests):
            client.publish(f"sidecar/s/request/{'v' * 65_517}", "")
            client.publish("sidecar/s/request/echo", {"x": "x" * MAX_BYTES})
            client.publish("sidecar/s/request/echo", {"x": 1, "transaction": "t", "token": "sesame"})
            long, good = [each.payload for each in await client.until("sidecar/s/response/echo", count=2)]
    assert "longer than" in long["error"]
    assert (good["status"], good["data"], good["transaction"], good["server"]) == ("ok", {"x": 1}, "t", "s")


@pytest.mark.mosquitto
async def test_a_subscriber_matches_answers_to_its_questions(mosquitto):
    news = []
    subscriber = Subscriber(Address.parse(mosquitto.url), None, news.append)
    with pytest.raises(SidecarError, match="not connected"):
        await subscriber.request("s", "echo")
    async with linked(mosquitto.url, requests=Handlers().requests), running(subscriber.run()):
        await eventually(lambda: Connected() in news)
        questions = [{"n": number} for number in range(20)]
        assert (
            await asyncio.gather(*(subscriber.request("s", "echo", each) for each in questions)) == questions
        )
        with pytest.raises(SidecarError, match="unknown request"):
            await subscriber.request("s", "dance")
        with pytest.raises(SidecarError, match="did not answer"):
            await subscriber.request("absent", "echo", timeout=0.05)


async def test_a_signed_request_hides_the_token_acts_once_and_is_good_for_nothing_else():
    acts = []

    async def act(arguments):
        acts.append(arguments)

    async def status(request, server="s", verb="forget"):
        return (await servers[server].answer(verb, json.dumps(request).encode())).status

    servers = {name: RequestDispatcher("sécret", name) for name in "st"}
    for requests in servers.values():
        for verb in ("forget", "opt-in"):
            requests.register(verb, act, changes_state=True)
    arguments = {"ids": ["Åda 🎮"], "opt_out": False}
    request = signed("sécret", "s", "forget", arguments)
    assert "cret" not in json.dumps(request)
    refused = [
        await status(request, server="t"),
        await status(request, verb="opt-in"),
        await status(request | {"ids": ["Bo"]}),
        await status(request | {"transaction": "another"}),
        await status(signed("other", "s", "forget", arguments)),
    ]
    assert (refused, acts) == (["error"] * 5, [])
    assert (await status(request), await status(request), acts) == ("ok", "ok", [arguments])


def test_a_transaction_that_failed_is_tried_again_and_then_acts_once():
    tries = []

    async def act(request):
        tries.append(request)
        if len(tries) == 1:
            raise StoreUnavailable("the store is locked")
        return len(tries)

    async def ask_thrice():
        requests = RequestDispatcher("sesame")
        requests.register("act", act, changes_state=True)
        return [await requests.answer("act", b'{"token": "sesame", "transaction": "t"}') for _ in range(3)]

    assert [each.data for each in asyncio.run(ask_thrice())] == [None, 2, 2]
