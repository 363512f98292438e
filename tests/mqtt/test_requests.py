import asyncio
import json

import pytest
from structlog.testing import capture_logs

from sidecar.errors import SidecarError
from sidecar.messages import Status, to_publication
from sidecar.mqtt import Address, Connected, Requests, Subscriber
from sidecar.mqtt.requests import MAX_BYTES
from tests.mqtt.parts import eventually, linked, running
from tests.support.mosquitto import Collector


class AdminRepository:
    def __init__(self, token="sesame"):
        self.acts = []
        self.requests = Requests(token)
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
    response = json.loads(
        to_publication(await AdminRepository().requests.answer("echo", payload), "s").payload
    )
    assert response["status"] == "error"
    assert cause in response["error"]


async def test_an_unknown_verb_is_told_the_known_ones():
    response = await AdminRepository().ask("dance", transaction=7)
    assert (response.status, response.transaction) == ("error", 7)
    assert "act, echo" in response.error


async def test_a_handlers_bug_is_logged_and_not_published():
    with capture_logs() as logs:
        response = await AdminRepository().ask("echo", fail="badly")
    assert (response.status, len(logs)) == ("error", 1)
    assert "as asked" not in response.error


async def test_messages_in_the_data_are_spelled_as_on_their_topics():
    assert (await AdminRepository().ask("echo", model=True)).data["schema"] == 1


@pytest.mark.parametrize(
    ("token", "given"), [("sesame", None), ("sesame", "sésame"), ("sesame", 1), (None, None), ("", "")]
)
async def test_nothing_changes_without_the_token(token, given):
    desk = AdminRepository(token)
    assert "admin_token" in (await desk.ask("act", token=given)).error
    assert not desk.acts


async def test_a_transaction_acts_once_even_if_the_first_asker_left():
    desk = AdminRepository()
    async with running(desk.ask("act", token="sesame", transaction="t", x=1)):
        await asyncio.sleep(0)
    assert (await desk.ask("act", token="sesame", transaction="t", x=1)).data == 1
    assert (await desk.ask("act", transaction="t", x=1)).status == "error"
    assert "different" in (await desk.ask("act", token="sesame", transaction="t", x=2)).error
    assert desk.acts == [{"x": 1}]
    assert [(await desk.ask("act", token="sesame")).data for _ in range(2)] == [2, 3]


@pytest.mark.mosquitto
async def test_requests_over_a_broker(mosquitto):
    with Collector(mosquitto.port, "sidecar/s/response/+") as client:
        client.publish("sidecar/s/request/echo", {"transaction": "stale"}, retain=True).wait_for_publish(5)
        async with linked(mosquitto.url, requests=AdminRepository().requests):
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
    async with linked(mosquitto.url, requests=AdminRepository().requests), running(subscriber.run()):
        await eventually(lambda: Connected() in news)
        questions = [{"n": number} for number in range(20)]
        assert (
            await asyncio.gather(*(subscriber.request("s", "echo", each) for each in questions)) == questions
        )
        with pytest.raises(SidecarError, match="unknown verb"):
            await subscriber.request("s", "dance")
        with pytest.raises(SidecarError, match="did not answer"):
            await subscriber.request("absent", "echo", timeout=0.05)
