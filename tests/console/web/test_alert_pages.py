"""The inbox and an alert's page, over two stores. Each test that decides has a case of its own."""

import re

import pytest
from msgspec.structs import replace

from sidecar.alert_kinds import KINDS
from sidecar.console.web.gateway import Server
from sidecar.errors import SidecarError
from sidecar.messages import Status
from sidecar.mqtt import Delivery
from sidecar.state import StateCache
from tests.api.parts import id_of, match, steps
from tests.console.web import admin_parts
from tests.console.web.admin_parts import (
    HOSTILE,
    alert,
    buttons,
    console,
    gateway_of,
    get,
    post,
    typed,
    words,
)
from tests.console.web.staged import Stage

_START, *_PLAY = match(2, "Cheat")
PLAYED = [match(1, HOSTILE, "Newcomer"), [replace(_START, date=1_710_000_000.0), *_PLAY]]
UNDATED, DATED = (s.record.header.match for each in PLAYED for s in steps(StateCache(), each) if s.record)
READ = alert("pact", HOSTILE, "Oduya", backlog=True, match=UNDATED)
CONFIRMED = alert("alias", "Newcomer", "Kovaru")
ALLOWED = alert("pact", "Pelko", "Rusvik")
WATCHED = alert("watchlist", "Fresh", "Cheat", match=DATED)
RETIRED = alert("smurf", "שלום 7", server="old-log")
CROWD = [alert("smurf", f"Visitor{number}", server="west") for number in range(40)]


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alerts")
    admin_parts.fill(folder / "east", PLAYED, [READ, CONFIRMED, ALLOWED, WATCHED, RETIRED])
    admin_parts.fill(folder / "west", [], CROWD)
    with admin_parts.daemon(folder / "east", "east") as url, admin_parts.daemon(folder / "west", "west", url):
        yield url


@pytest.fixture
async def client(broker):
    async with console(broker, "east", "west") as client:
        yield client


def path(case):
    return f"/alerts/{case.server}/{case.case}"


def cases(html):
    return re.findall(r'href="/alerts/[^/"]+/(\w+)["?]', html)


async def test_the_pages_of_the_inbox_hold_every_stores_alerts_once(client):
    address, found, pages = "/alerts?state=all", [], 0
    while address:
        html = await get(client, address)
        found, pages = found + cases(html), pages + 1
        address = (link := re.search(r'rel="next" href="([^"]+)"', html)) and words(link[1])
    assert pages > 1
    assert sorted(found) == sorted(each.case for each in [READ, CONFIRMED, ALLOWED, WATCHED, RETIRED, *CROWD])


async def test_the_inbox_filters_and_marks_the_backlog(client):
    html = await get(client, "/alerts?kind=pact&server=east")
    assert set(cases(html)) == {READ.case, ALLOWED.case}
    assert html.count(">Backlog<") == 1
    assert "No alert fits" in await get(client, "/alerts?kind=pact&server=west")
    assert "No alert fits" in await get(client, "/alerts?state=retracted")


@pytest.mark.parametrize(
    "query", ["page=-1", "page=x", "page=%C2%B2", "state=%00", "kind=x", "server=%23/%2B"]
)
async def test_a_senseless_query_gives_the_default(client, query):
    assert cases(await get(client, f"/alerts?{query}")) == cases(await get(client, "/alerts"))


async def test_a_page_beyond_the_last_leads_back(client):
    assert "Go to the first page" in await get(client, f"/alerts?page={'9' * 5000}")


async def test_an_alert_says_who_what_how_sure_and_why_it_may_be_innocent(client):
    html = await get(client, path(READ))
    for said in (f"Secret pact {HOSTILE} and Oduya", "90%", READ.reason, KINDS["pact"].innocent):
        assert said in words(html)
    assert "<img src=x" not in html
    assert buttons(html) == ["Confirm", "Dismiss", "Allow", "Watch", "Add note"]


async def test_an_alert_names_the_match_that_its_evidence_reaches_to(client):
    assert "as of a match on arena, 2024-03-09 16:00." in words(await get(client, path(WATCHED)))
    assert "as of a match on arena, no date in the log" in words(await get(client, path(READ)))
    assert "as of a match" not in await get(client, path(ALLOWED))


@pytest.mark.parametrize(
    "address", ["east/0000000000000000", "east/x", f"west/{READ.case}", f"no/{READ.case}"]
)
async def test_an_unknown_alert_is_said_to_be_so(client, address):
    assert "no such alert" in await get(client, f"/alerts/{address}", 404)
    assert typed(await post(client, f"/alerts/{address}", 404, action="note", note="Mine")) == "Mine"


async def test_an_alert_of_a_server_that_is_gone_opens_through_its_store(client):
    assert "It is about <bdi>שלום 7</bdi>." in await get(client, path(RETIRED))
    gateway = gateway_of(client)
    gateway.servers["old-log"] = Server("old-log", health=gateway.servers["east"].health)
    assert cases(await get(client, "/alerts?server=old-log")) == [RETIRED.case]
    assert "Noted by Ada" in words(await post(client, path(RETIRED), action="note", note="Seen"))


async def test_confirming_an_alias_merges_until_it_is_undone(client):
    newcomer = f"/players/east/{id_of('Newcomer')}"
    assert "Merges the two accounts" in await get(client, path(CONFIRMED))
    html = await post(client, path(CONFIRMED), action="confirm", note="Asked\r\n<them>")
    assert "Confirmed by Ada" in words(html)
    assert "&lt;them&gt;" in html
    assert buttons(html) == ["Undo", "Watch", "Add note"]
    assert CONFIRMED.case not in cases(await get(client, "/alerts?server=east"))
    assert "Merged accounts" in await get(client, newcomer)
    aggregate = words(await get(client, "/audit?server=east"))
    assert "Confirmed the possible alias alert about Newcomer, Kovaru, which merged two accounts" in aggregate
    assert "Dismiss" in buttons(await post(client, path(CONFIRMED), action="undo"))
    assert "Merged accounts" not in await get(client, newcomer)


async def test_allowing_takes_its_players_from_the_case_and_undo_ends_it(client):
    pelko, forged = f"/players/east/{id_of('Pelko')}", id_of("Oduya")
    assert "they are allowed" in await post(client, path(ALLOWED), action="allow", ids=forged)
    assert re.findall(r'name="other" value="([^"]+)"', await get(client, pelko)) == [id_of("Rusvik")]
    assert "Allow" in buttons(await post(client, path(ALLOWED), action="undo"))
    assert "Allowed pairs" not in await get(client, pelko)


async def test_watching_does_not_lift_a_ban(client):
    cheat = f"/players/east/{id_of('Cheat')}"
    await post(client, cheat, action="ban")
    html = await post(client, path(WATCHED), action="watch", note="Same voice")
    assert "Watch" not in buttons(html)
    assert "Same voice" in html
    assert "They are marked as banned" in await get(client, cheat)
    assert "They are watched" in await get(client, f"/players/east/{id_of('Fresh')}")


@pytest.mark.parametrize(
    ("case", "fields", "status", "cause"),
    [
        (READ, {"action": "allow", "about": id_of("Oduya")}, 409, "names other players"),
        (READ, {"action": "forget"}, 400, "not something that can be done"),
        (READ, {"action": "note", "note": " "}, 400, "note is empty"),
        (READ, {"action": "dismiss", "note": "x" * 2001}, 400, "2,000 will fit"),
        (RETIRED, {"action": "allow"}, 400, "Only a pact or feeding"),
    ],
)
async def test_a_refused_form_says_why_and_keeps_the_note(client, case, fields, status, cause):
    fields = {"note": "One\n</textarea>two"} | fields
    html = await post(client, f"/alerts/east/{case.case}", status, **fields)
    assert cause in html
    assert typed(html) == fields["note"].strip()
    assert "Confirm" in buttons(html)


async def test_an_alert_opens_even_if_its_players_records_do_not(client, monkeypatch):
    ask = gateway_of(client).ask

    async def failing(server, verb, **arguments):
        if verb == "player":
            raise SidecarError("it broke")
        return await ask(server, verb, **arguments)

    monkeypatch.setattr(gateway_of(client), "ask", failing)
    assert "could not be read: it broke" in await get(client, path(READ))


async def test_a_body_that_is_no_form_is_refused(client):
    kind = {"Content-Type": "application/x-www-form-urlencoded"}
    assert (await client.post(path(READ), data=b"action=\xff", headers=kind)).status == 400


async def test_the_daemons_refusal_is_shown(broker):
    async with console(broker, "east", token="wrong") as client:
        html = await post(client, path(READ), 503, action="dismiss", note="Mine")
    assert "admin_token" in html
    assert typed(html) == "Mine"


async def test_offline_a_decision_can_be_tried_again_with_its_note(client):
    for server in ("east", "west"):
        gateway_of(client).hear(Delivery(server, "status", Status(state="offline")))
    html = await post(client, path(READ), 503, action="dismiss", note="Mine")
    assert "east is offline" in html
    assert typed(html) == "Mine"
    assert buttons(html) == ["Try again"]
    assert 'name="action" value="dismiss"' in html
    for address in ("/alerts", "/players", "/leaderboard", "/audit"):
        assert "No daemon is online" in await get(client, address)
    assert "daemon is online" in await get(client, "/players.csv", 503)


async def test_each_store_has_its_own_players(client):
    assert "Oduya" in await get(client, "/players?server=east")
    html = await get(client, "/players?server=west")
    assert "No players yet" in html
    assert '<option value="east">' in html


async def test_a_moderator_reads_and_cannot_decide(broker):
    async with console(broker, "east", visitor=admin_parts.MODERATOR) as client:
        html = await get(client, path(READ))
        assert admin_parts.MODERATOR.why_not in html
        assert not buttons(html)
        for action in ("confirm", "dismiss", "undo", "allow", "watch", "note"):
            await post(client, path(READ), 403, action=action, note="Mine")
        assert await get(client, path(READ)) == html


async def test_the_figure_is_called_a_chance_only_where_it_is_one(client):
    assert "90%strength of evidence" in words(await get(client, path(READ)))
    assert "90%likely the same person" in words(await get(client, path(WATCHED)))


async def test_servers_that_have_not_named_their_store_yet_list_an_alert_once(monkeypatch):
    stage = Stage(monkeypatch)
    stage.answers["alerts"] = [READ.model_dump()]
    for server in ("east", "west"):
        stage.publish(server, Status(state="online"))
    assert cases(await stage.page("/alerts")) == [READ.case]


async def test_a_busy_daemon_is_not_called_offline(monkeypatch):
    stage = Stage(monkeypatch)
    stage.start()
    del stage.answers["alerts"]
    html = await stage.page("/alerts")
    assert "keeps asking" in html
    assert "No daemon is online" not in html
    assert "keeps asking" in await stage.page("/players", 503)
