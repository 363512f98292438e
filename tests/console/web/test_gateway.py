import asyncio
from itertools import pairwise

import pytest

from sidecar.console.web import gateway as bounds
from sidecar.console.web.charts.sparklines import MOST_POINTS
from sidecar.errors import SidecarError
from sidecar.messages import Status
from sidecar.mqtt import Address, Connected, Delivery, Disconnected
from tests.console.samples import alert, player, skill, summary
from tests.console.web.staged import Stage


@pytest.fixture
def stage(monkeypatch):
    stage = Stage(monkeypatch)
    stage.start()
    monkeypatch.setattr(bounds, "monotonic", lambda: 0.0)
    return stage


async def echo(**arguments):
    return arguments


async def test_many_browsers_share_one_question_while_it_is_fresh(stage, monkeypatch):
    await asyncio.gather(*(stage.gateway.ask("s", "lobby") for _ in range(200)))
    await stage.gateway.ask("s", "lobby")
    assert stage.asked["lobby"] == 1
    monkeypatch.setattr(bounds, "monotonic", lambda: bounds._FRESH_S)
    await stage.gateway.ask("s", "lobby")
    assert stage.asked["lobby"] == 2


async def test_waiting_questions_are_bounded_and_outlive_an_asker_who_leaves(stage):
    release = asyncio.Event()

    async def slow(server, n):
        await release.wait()
        return n

    stage.answers["slow"] = slow
    asking = [asyncio.create_task(stage.gateway.ask("s", "slow", n=n)) for n in range(bounds._MOST_QUESTIONS)]
    leaver = asyncio.create_task(stage.gateway.ask("s", "slow", n=0))
    await asyncio.sleep(0)
    leaver.cancel()
    with pytest.raises(SidecarError, match="too many questions"):
        await stage.gateway.ask("s", "slow", n=-1)
    release.set()
    assert await asyncio.gather(*asking) == list(range(bounds._MOST_QUESTIONS))
    assert await stage.gateway.ask("s", "slow", n=-1) == -1
    assert len(stage.gateway._questions) == bounds._MOST_QUESTIONS


async def test_only_a_decision_is_signed_and_news_outdates_answers(stage):
    stage.answers |= {"alerts": echo, "confirm": echo}
    assert "token" not in await stage.gateway.ask("s", "alerts")
    assert (await stage.gateway.decide("s", "confirm", token="theirs"))["token"].startswith("signed-1.")
    await stage.gateway.ask("s", "alerts")
    stage.publish("s", alert("c1", "Ann"))
    await stage.gateway.ask("s", "alerts")
    assert stage.asked["alerts"] == 3


async def test_it_says_why_it_cannot_ask(stage):
    with pytest.raises(SidecarError, match="no server named t"):
        await stage.gateway.ask("t", "lobby")
    stage.gateway.hear(Disconnected("refused"))
    with pytest.raises(SidecarError, match="no connection"):
        await stage.gateway.ask("s", "lobby")
    stage.gateway.hear(Connected())
    with pytest.raises(SidecarError, match="offline"):
        await stage.gateway.ask("s", "lobby")
    assert not stage.asked


def test_one_online_server_speaks_for_each_store(stage):
    stage.start("a", online=False)
    stage.start("t")
    stage.start("u", store="two")
    stage.start("v", store="three", online=False)
    assert [each.name for each in stage.gateway.responders()] == ["s", "u"]
    assert [stage.gateway.responder_for(name) for name in "atv"] == ["s", "t", "v"]


def test_servers_are_bounded_and_leave_with_their_status(stage, monkeypatch):
    monkeypatch.setattr(bounds, "_MOST_SERVERS", 3)
    stage.publish("stray", skill("Ann"))
    for name in "abcd":
        stage.start(name)
    stage.gateway.hear(Delivery("s", "status", None))
    assert list(stage.gateway.servers) == ["a", "b"]


def test_a_long_history_is_bounded_and_evenly_thinned(stage):
    stage.publish("s", *(skill("Ann", t=t) for t in range(2000)))
    [history] = stage.gateway.servers["s"].histories.values()
    assert (len(history), history[0].t, history[-1].t) == (MOST_POINTS, 0, 1999)
    assert max(after.t - before.t for before, after in pairwise(history)) < 3 * 2000 / MOST_POINTS


def test_passers_by_do_not_push_out_someone_who_stays(stage):
    for t in range(2 * bounds._MOST_HISTORIES):
        stage.publish("s", skill("Ann", t=t), skill(f"Guest{t}", t=t))
    histories = stage.gateway.servers["s"].histories
    assert (len(histories), histories[player("Ann").id][0].t) == (bounds._MOST_HISTORIES, 0)


def test_histories_hold_only_the_live_match_and_never_run_backwards(stage):
    stage.publish("s", skill("Gone", match="m0"), *(skill("Ann", t=t) for t in (10, 20, 30, 20)))
    stage.publish("s", skill("Settled", match="m0", final=True))
    stage.publish("s", skill("Old", match="m0"), retained=True)
    [history] = stage.gateway.servers["s"].histories.values()
    assert [point.t for point in history] == [10, 20]


def test_an_erased_player_is_dropped(stage):
    stage.publish("s", skill("Ann"), summary("Ann", "Bob"))
    stage.gateway.hear(Delivery("s", f"skill/{player('Ann').id}", None))
    server = stage.gateway.servers["s"]
    assert (server.histories, server.last_match) == ({}, None)


async def test_an_erasure_made_elsewhere_outdates_all_that_is_held(stage):
    stage.answers["player"] = echo
    server, ann = stage.gateway.servers["s"], player("Ann").id
    server.inbox = bounds.Inbox([alert("c1", "Ann")], 0, True, 0.0, 0)
    server.lineup = bounds.SuggestedTeams(0.0, {ann: None}, [], [])
    await stage.gateway.ask("s", "player", player=ann)
    stage.gateway.hear(Delivery("s", f"skill/{ann}", None))
    await stage.gateway.ask("s", "player", player=ann)
    assert (server.inbox, server.lineup, stage.asked["player"]) == (None, None, 2)


def test_names_do_not_outlast_an_outage_in_which_they_may_have_been_erased(stage):
    stage.publish("s", summary("Ann", "Bob"))
    stage.gateway.hear(Disconnected("refused"))
    stage.gateway.hear(Connected())
    assert stage.gateway.servers["s"].last_match is None


async def test_a_daemons_own_console_leaves_the_brokers_other_servers_alone():
    gateway = bounds.Gateway(Address(), None, "secret", ["a", "b"])
    gateway.hear(Connected())
    for name in "abc":
        gateway.hear(Delivery(name, "status", Status(state="online")))
    assert list(gateway.servers) == ["a", "b"]
    with pytest.raises(SidecarError, match="no server named c"):
        await gateway.decide("c", "confirm")
