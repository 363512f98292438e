import asyncio
import re

import pytest

from sidecar.console.web import gateway
from sidecar.mqtt import Disconnected
from tests.console.samples import alert, summary
from tests.console.web.staged import Stage


@pytest.fixture
def stage(monkeypatch):
    return Stage(monkeypatch)


def listed(page):
    return list(dict.fromkeys(re.findall(r'href="/servers/([^"]+)"', page)))


async def test_with_nothing_to_show_it_says_what_to_do(stage):
    assert "sidecar run games.log --broker mqtt://127.0.0.1:1883" in await stage.page("/")
    stage.gateway.only_server = "eu"
    assert "Nothing from eu yet" in await stage.page("/")


async def test_one_server_shows_its_match_lag_and_alerts(stage):
    stage.start(state="catching_up", behind_bytes=2_500_000, behind_s=120, map="<b>dm1", players=7)
    stage.publish("s", summary("Ann", "<i>Bob"))
    stage.answers["alerts"] = [alert(case, "Ann", server="s").model_dump() for case in "ab"]
    page = await stage.page("/")
    for words in ("&lt;b&gt;dm1", "7 players", "2.5 MB, 2 min behind", '?server=s">2 open', "&lt;i&gt;Bob"):
        assert words in page


async def test_a_moment_of_lag_is_not_news(stage):
    stage.start(state="catching_up", behind_bytes=900, behind_s=1)
    assert "Up to date" in await stage.page("/")


async def test_a_server_that_cannot_be_heard_shows_nothing_stale(stage):
    stage.start(map="dm1", online=False)
    page = await stage.page("/")
    assert "Start its <code>sidecar run</code> again" in page
    assert "dm1" not in page
    stage.gateway.hear(Disconnected("refused"))
    assert "Offline" not in await stage.page("/")


async def test_a_fleet_puts_trouble_first_can_be_searched_and_asks_once(stage):
    for number in range(200):
        stage.start(f"s{number:03}", map=f"map{number}x")
    stage.start("s150", state="trouble", trouble="waiting for games.log to appear")
    stage.start("s120", online=False)
    stage.start("s110", state="catching_up", behind_s=60, behind_bytes=1)
    stage.answers["alerts"] = [alert("a", "Ann", server="s100").model_dump()]
    page = await stage.page("/")
    assert (listed(page)[:5], len(listed(page))) == (["s150", "s120", "s110", "s100", "s000"], 200)
    assert "Waiting for games.log to appear." in page
    assert listed(await stage.page("/?q=MAP42x")) == ["s042"]
    assert listed(await stage.page("/?q=offline")) == ["s120"]
    assert "No server matches" in await stage.page('/?q="><nothing')
    assert stage.asked == {"alerts": 1}


async def test_every_store_is_counted_even_past_the_gateways_bound(stage):
    async def inbox(server, **_):
        return [alert("a", "Ann", server=server).model_dump()]

    for number in range(100):
        stage.start(f"s{number}", store=str(number))
    stage.answers["alerts"] = inbox
    assert (await stage.page("/")).count(">1 open") == 100


async def test_a_new_alert_is_counted_at_once_and_a_full_inbox_is_a_floor(stage, monkeypatch):
    monkeypatch.setattr(gateway, "MOST_ALERTS", 1)
    stage.start()
    assert "/alerts?" not in await stage.page("/")
    stage.answers["alerts"] = [alert("a", "Ann", server="s").model_dump()]
    stage.publish("s", alert("a", "Ann"))
    assert ">1+ open" in await stage.page("/")


async def test_a_silent_daemon_is_not_taken_for_one_without_alerts(stage, monkeypatch):
    monkeypatch.setattr(gateway, "_INBOX_PATIENCE_S", 0.01)
    stage.start()
    stage.answers["alerts"] = lambda **_: asyncio.Event().wait()
    assert "Unknown" in await stage.page("/")
