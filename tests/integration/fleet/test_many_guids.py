"""One person with a GUID for each of two servers on one store, and what a hook hears of them."""

import pytest
from msgspec.structs import replace

from sidecar.events import Join
from sidecar.ids import account_id, digest
from sidecar.pipeline import AGGREGATES, Pipeline
from sidecar.settings import AnalysisSettings, HookSettings
from sidecar.store import Store
from sidecar.store.notices import Progress
from tests.api.parts import ask
from tests.support.regulars import REGULARS, history, match, renamed
from tests.support.stored import commit_step


def guid(name, server):
    """Only Ada's client makes one for each server."""
    return digest(name, server if name == "Ada" else "") * 2


class Fleet:
    def __init__(self, store):
        self.store, self._known = store, store.load()
        store.notices.hooks = {"webhook": HookSettings()}

    def play(self, server, events):
        """Returns what the hook hears."""
        pipeline = Pipeline(AnalysisSettings(enabled=["identity"]), self._known, server=server)
        pipeline.context.previous_key = digest(repr(events))
        self.store.refresh(self._known)
        heard = []
        own = [replace(e, account=guid(e.name, server)) if isinstance(e, Join) else e for e in events]
        for step in pipeline.feed(own):
            commit_step(self.store, step, server=server, send=True)
            self.store.refresh(self._known)
            for notice in self.store.notices.due("webhook", [server]) if step.cases else ():
                self.store.notices.mark(notice, Progress.RETRACTED if notice.retracts else Progress.ANNOUNCED)
                heard.append(notice.alert)
        return heard


@pytest.fixture
def fleet(tmp_path):
    with Store(tmp_path, AGGREGATES) as store:
        fleet = Fleet(store)
        fleet.play("east", history(6))
        yield fleet


def test_a_regular_on_another_server_is_a_plain_duplicate_that_pages_nobody(fleet):
    assert fleet.play("west", match(REGULARS, 20)) == []
    (case,) = ask(fleet.store, "alerts")
    west, east = (account_id(guid("Ada", server)) for server in ("west", "east"))
    assert (case.kind, case.plain, case.mentions()) == ("alias", True, (west, east))
    ask(fleet.store, "merge-duplicates")
    assert [each.matches for each in ask(fleet.store, "players", search="Ada").players] == [7]

    ask(fleet.store, "watch", ids=[east], reason="banned")
    for visit, server in enumerate(("west", "east"), 1):
        (arrival,) = fleet.play(server, match(REGULARS, 20 + visit)[:7])
        assert (arrival.kind, arrival.server, arrival.evidence["visits"]) == ("arrival", server, visit)


def test_someone_who_only_takes_her_name_is_no_plain_duplicate(fleet):
    fleet.play("west", match(renamed("Ada", "Ada", style=7), 20))
    assert ask(fleet.store, "alerts", plain=True) == []


def test_a_ban_makes_it_one_watchlist_case_that_pages_once(fleet):
    ask(fleet.store, "watch", ids=[guid("Ada", "east")], reason="banned")
    heard = fleet.play("west", match(REGULARS, 20) + match(REGULARS, 21))
    assert [(alert.kind, alert.plain) for alert in heard] == [("watchlist", False)]
    assert [alert.kind for alert in ask(fleet.store, "alerts", links=True)] == ["watchlist"]
