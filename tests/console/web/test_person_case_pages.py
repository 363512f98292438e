"""A person's case, an arrival and the plain duplicates, of two servers on one store."""

import pytest

from tests.api.parts import id_of, match
from tests.console.web.admin_parts import HOSTILE, alert, buttons, console, daemon, fill, get, press, words

CHAIN = [alert("alias", "Bea", "Ada"), alert("watchlist", HOSTILE, "Bea"), alert("alias", "Dov", HOSTILE)]
PLAIN = [alert("alias", f"{name} again", name, plain=True, server="west") for name in ("Eli", "Fay")]
ARRIVAL = alert("arrival", "Vex", p=1.0, evidence={"watch": "banned", "visits": 2})


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    state = tmp_path_factory.mktemp("people") / "state"
    fill(state, [match(1, "Ada", seconds=30)], [*CHAIN, *PLAIN, ARRIVAL])
    with daemon(state, "east") as url:
        yield url


async def test_a_chain_is_one_row_and_one_page_on_which_all_is_decided(broker):
    async with console(broker, "east") as client:
        await client.post("/players/east/" + id_of("Ada"), data={"action": "ban"})
        inbox = await get(client, "/alerts")
        assert inbox.count('<li id="row-') == 2
        assert f"Watchlist match Ada Banned → Bea → {HOSTILE} → Dov" in words(inbox)
        link = await get(client, f"/alerts/east/{CHAIN[1].case}")
        assert "This is one link in a case of four accounts" in words(link)
        assert "<img src=x" not in link + inbox
        whole = f"/alerts/east/p{CHAIN[0].case}"
        assert "all four accounts are merged" in words(await press(client, whole, "confirm"))
        assert "Confirm" in buttons(await press(client, whole, "undo"))


async def test_an_arrival_has_no_figure_and_says_what_a_verdict_covers(broker):
    async with console(broker, "east") as client:
        page = words(await get(client, f"/alerts/east/{ARRIVAL.case}"))
        assert "Their next visit opens it again" in page
        assert "99%" not in page


async def test_plain_duplicates_are_counted_apart_and_merged_in_one_step(broker):
    async with console(broker, "east") as client:
        inbox = words(await get(client, "/alerts"))
        assert ("2 plain duplicates" in inbox, "Eli" in inbox) == (True, False)
        fields = {"action": "merge-duplicates", "expected": "1"}
        assert (await client.post("/duplicates/east", data=fields)).status == 409
        merged = await client.post("/duplicates/east", data=fields | {"expected": "2"})
        assert "No plain duplicates are waiting" in words(await merged.text())
        parted = await client.post("/duplicates/east", data={"action": "unmerge-duplicates"})
        assert "Eli again" in words(await parted.text())
