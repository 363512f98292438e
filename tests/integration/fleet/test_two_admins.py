"""Two admins, each with a console and a daemon of their own, on one PostgreSQL store and one Mosquitto."""

import asyncio
from contextlib import ExitStack

import pytest

from sidecar.console.web.pages.common import Visitor
from sidecar.pipeline import AGGREGATES
from sidecar.store import Store
from tests.api.parts import ask, id_of, match
from tests.console.web import admin_parts
from tests.console.web.admin_parts import alert, buttons, console, get, hidden, post, press, typed, words
from tests.support.mosquitto import Mosquitto
from tests.support.postgresql import fresh_database

pytestmark = [pytest.mark.mosquitto, pytest.mark.postgresql]

ALIAS = alert("alias", "Newcomer", "Kovaru")
PACT = alert("pact", "Pelko", "Rusvik")
RACED = [alert("alias", f"Visitor{number}", f"Regular{number}") for number in range(5)]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two-admins")
    with ExitStack() as stack:
        url, broker = stack.enter_context(fresh_database()), stack.enter_context(Mosquitto(folder))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("XDG_STATE_HOME", str(folder))
        admin_parts.fill(url, [match(1, "Newcomer")], [ALIAS, PACT, *RACED])
        for server in ("east", "west"):
            stack.enter_context(admin_parts.daemon(url.get_secret_value(), server, broker.url, folder))
        yield broker.url, stack.enter_context(Store(url, AGGREGATES))


@pytest.fixture
def store(fleet):
    return fleet[1]


@pytest.fixture
async def ada(fleet):
    async with console(fleet[0], "east", "west") as client:
        yield client


@pytest.fixture
async def bo(fleet):
    async with console(fleet[0], "east", "west", visitor=Visitor(can_decide=True, name="Bo")) as client:
        yield client


def paths(case):
    """Ada's goes through one daemon, and Bo's through the other."""
    return f"/alerts/east/{case.case}", f"/alerts/west/{case.case}"


async def test_an_alias_that_one_has_dismissed_is_not_merged_from_the_others_old_page(ada, bo, store):
    hers, his = paths(ALIAS)
    read = hidden(await get(bo, his))
    await press(ada, hers, "dismiss", note="Brothers")
    html = await post(bo, his, 409, action="confirm", note="Same voice", **read)
    assert "Decided meanwhile: look again. The case was dismissed by Ada." in words(html)
    assert "Brothers" in html
    assert typed(html) == "Same voice"
    assert "Confirm" not in buttons(html)
    assert id_of("Newcomer") not in store.load().merged

    await post(bo, his, action="undo", **hidden(html))
    await press(bo, his, "confirm")
    assert store.load().person(id_of("Newcomer")) == id_of("Kovaru")
    trail = [(each.action, each.by) for each in ask(store, "audit", case=ALIAS.case)]
    assert trail == [("confirm", "Bo"), ("undo", "Bo"), ("dismiss", "Ada")]


async def test_a_pact_that_one_has_allowed_is_not_confirmed_from_the_others_old_page(ada, bo, store):
    hers, his = paths(PACT)
    read = hidden(await get(bo, his))
    await press(ada, hers, "allow")
    assert "Decided meanwhile" in await post(bo, his, 409, action="confirm", **read)
    assert [each.state for each in ask(store, "alerts", case=PACT.case)] == ["dismissed"]
    assert frozenset(PACT.mentions()) in store.load().allowed


async def test_of_two_opposite_decisions_at_once_one_is_made_and_the_other_is_told(ada, bo, store):
    for case in RACED:
        hers, his = paths(case)
        forms = hidden(await get(ada, hers)), hidden(await get(bo, his))
        answers = await asyncio.gather(
            ada.post(hers, data=forms[0] | {"action": "confirm"}, allow_redirects=False),
            bo.post(his, data=forms[1] | {"action": "dismiss"}, allow_redirects=False),
        )
        (entry,) = ask(store, "audit", case=case.case)
        assert [each.status for each in answers] == ([303, 409] if entry.by == "Ada" else [409, 303])
        assert (case.players[0].id in store.load().merged) == (entry.by == "Ada")
