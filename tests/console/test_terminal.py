import io

import pytest
from rich.console import Console

from sidecar.console.terminal import watch
from sidecar.messages import to_publication
from sidecar.mqtt import Address, RequestDispatcher, embedded_broker
from tests.console.samples import alert, identity, skill
from tests.mqtt.parts import MemoryOutbox, eventually, linked, running
from tests.support.mosquitto import Collector, Mosquitto


def screen(*, terminal):
    return Console(file=io.StringIO(), width=80, height=24, force_terminal=terminal, _environ={})


async def shown(console, text, count=1):
    await eventually(lambda: console.file.getvalue().count(text) >= count)


def inbox(*alerts):
    async def answer(_):
        return [*alerts, "no alert"]

    requests = RequestDispatcher()
    requests.register("alerts", answer)
    return requests


@pytest.mark.parametrize("terminal", [True, False])
async def test_it_shows_the_inbox_and_live_estimates_and_ignores_the_rest(terminal):
    console = screen(terminal=terminal)
    outbox = MemoryOutbox(
        to_publication(skill("Gone", match="m0", final=True), "s", retain=True, durable=True)
    )
    async with (
        embedded_broker(0) as address,
        linked(address, outbox, inbox(alert("a", "Old", backlog=True))) as link,
        Collector(address.port) as other,
        running(watch(address, None, console=console)),
    ):
        await shown(console, "[backlog] pact 97%: Old")
        for payload in (b"\xff", "[]", "{}", "[" * 5000, to_publication(skill("Misplaced"), "s").payload):
            other.publish("sidecar/s/skill/x", payload)
        await other.until("sidecar/s/skill/x", count=5)
        link.offer([to_publication(skill("[b]Ann"), "s"), to_publication(identity("[b]Ann", "Zed"), "s")])
        await shown(console, "Zed")
        await link.close()
        await shown(console, "offline")
    text = console.file.getvalue()
    assert "[b]Ann" in text
    assert "Gone" not in text
    assert "Misplaced" not in text
    assert ("\x1b" in text) == terminal


@pytest.mark.mosquitto
async def test_it_says_what_to_do_and_outlives_the_broker(tmp_path):
    console, broker = screen(terminal=False), Mosquitto(tmp_path)
    async with running(watch(Address.parse(broker.url), "s", console=console)):
        await shown(console, "connection refused. Trying again. Start `sidecar run")
        with broker:
            await shown(console, "Leave out --server")
            async with linked(broker.url, requests=inbox(alert("a", "Ann"))):
                await shown(console, "Ann")
                broker.stop()
        with broker:
            async with linked(broker.url, requests=inbox(alert("b", "Bob"), alert("a", "Ann"))):
                await shown(console, "Bob")
    assert console.file.getvalue().count("Ann") == 1


async def test_an_inbox_that_cannot_be_had_is_not_passed_off_as_empty():
    console = screen(terminal=True)
    async with embedded_broker(0) as address, linked(address), running(watch(address, "s", console=console)):
        await shown(console, "Earlier alerts are unknown")
