"""The pages on which an admin compares two accounts, and merges them."""

import re

import pytest

from sidecar.ids import name_id
from tests.api.test_comparing import ADA, MASK, PLAYED
from tests.console.web import admin_parts
from tests.console.web.admin_parts import HOSTILE, MODERATOR, buttons, console, get, hidden, post, words
from tests.support.regulars import match, renamed

BO, CY = name_id("Bo"), name_id("Cy")


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    state = tmp_path_factory.mktemp("compare") / "state"
    admin_parts.fill(state, [*PLAYED, match(renamed("Bo", HOSTILE), 30)], [])
    with admin_parts.daemon(state, "east") as url:
        yield url


@pytest.fixture
async def client(broker):
    async with console(broker, "east") as client:
        yield client


def path(one, other):
    return f"/players/east/{one}/compare/{other}"


async def test_a_search_finds_the_other_account_and_its_name_stays_text(client):
    choices = await get(client, f"/players/east/{BO}/compare?search=a")
    assert {ADA, MASK} <= set(re.findall(r"/compare/(n-\w+)", choices))
    assert "Nobody else fits" in await get(client, f"/players/east/{BO}/compare?search=nobody")
    html = await get(client, f"/players/east/{BO}/compare?search=img")
    assert f"Is {HOSTILE} the same person as Bo?" in words(html)
    assert "<img src=x" not in html + choices
    for other in (BO, "Ada", name_id("Nobody")):
        await get(client, path(BO, other), 404)


async def test_two_who_played_together_get_no_figure(client):
    said = words(await get(client, path(BO, CY)))
    assert "They have played at the same time" in said
    assert "likely the same person" not in said


async def test_a_merge_acts_once_and_never_on_accounts_that_were_not_shown(client):
    stale = hidden(await get(client, path(ADA, name_id("Stranger"))))
    fields = hidden(await get(client, path(ADA, MASK))) | {"action": "merge", "note": "Owned up"}
    for _ in range(2):
        html = await post(client, path(ADA, MASK), **fields)
    assert html.count("Owned up") == 1
    assert "Merged Mask, Ada" in words(await get(client, "/audit"))
    assert "look again" in await post(client, path(ADA, name_id("Stranger")), 409, action="merge", **stale)
    await post(client, f"/players/east/{ADA}", 409, action="unmerge", account=BO)
    assert "Unmerge" not in buttons(
        await post(client, f"/players/east/{ADA}", action="unmerge", account=MASK)
    )


async def test_a_moderator_can_compare_but_not_merge(broker):
    async with console(broker, "east", visitor=MODERATOR) as client:
        html = await get(client, path(ADA, MASK))
        assert "What speaks for one person" in html
        assert "Merge" not in buttons(html)
        await post(client, path(ADA, MASK), 403, action="merge")
