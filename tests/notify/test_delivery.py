"""From a real store to a mock hook."""

import asyncio
import time
from contextlib import asynccontextmanager
from email.utils import formatdate

import pytest
from structlog.testing import capture_logs

from sidecar.daemon.notifying import notifying
from sidecar.daemon.scheduler import Worker
from sidecar.notify import delivery, hooks_in
from sidecar.privacy.erasure import forget_players
from sidecar.records import Case, Step
from sidecar.settings import Settings
from sidecar.store import Store, StoreUnavailable, notices
from tests.notify.mock_hook import HANG, HANG_UP, TOKEN
from tests.support.stored import AGGREGATES, bytes_in, case, commit_step, player


@pytest.fixture(autouse=True)
def _hurried(monkeypatch):
    monkeypatch.setattr(delivery, "LOOK_S", 0.01)
    monkeypatch.setattr(delivery, "FIRST_RETRY_S", 0.005)
    monkeypatch.setattr("sidecar.daemon.notifying.RETRY_S", 0.01)
    monkeypatch.setattr("sidecar.daemon.notifying.DRAIN_S", 30)


@pytest.fixture
def daemon(tmp_path, hook):
    """Leaving it sends all that is due, unless the hook fails."""

    @asynccontextmanager
    async def daemon(name="webhook", server="one", console=None, public=None, **filters):
        settings = Settings(console={"url": public}, **({name: {"url": hook.url} | filters} if name else {}))
        with Store(tmp_path, AGGREGATES) as store, Worker() as worker:
            async with notifying(settings, store, [server], worker, console):
                yield store

    return daemon


def alert(name, revision=1, about=(1, 2), **changes):
    return case(name, [*map(player, about)], revision).alert.model_copy(update=changes)


def commit(store, *alerts, server="one", send=True):
    store.load()  # or the step would count as made in ignorance of the stored cases
    commit_step(store, Step(cases=[Case(each) for each in alerts]), server=server, send=send)


def heard(hook):
    return [(body["event"], body["alert"]["case"], body["alert"]["revision"]) for body in hook.taken]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


async def test_a_case_is_announced_once_by_the_first_revision_that_passes(daemon, hook):
    for revision, p in enumerate((0.5, 0.8, 0.99), 1):
        async with daemon(min_p=0.8, kinds=["pact"]) as store:
            commit(store, alert("a", revision, p=p), alert("b", revision, kind="smurf"))
    assert heard(hook) == [("alert", "a", 2)]


async def test_old_backlog_replayed_and_decided_cases_notify_nobody(daemon, hook):
    async with daemon(name=None) as store:
        commit(store, alert("before the hook"))
    async with daemon() as store:
        commit(store, alert("backlog", backlog=True), alert("confirmed", state="confirmed"))
        commit(store, alert("replayed"), alert("dismissed", 2, state="dismissed"), send=False)
        commit(store, alert("dismissed"), alert("new"))
    assert heard(hook) == [("alert", "new", 1)]


@pytest.mark.parametrize(
    ("own", "public", "link"),
    [
        (None, None, None),
        ("http://127.0.0.1:8470", None, "http://127.0.0.1:8470/alerts/one/a"),
        ("http://127.0.0.1:8470", "https://example.org/", "https://example.org/alerts/one/a"),
    ],
)
async def test_the_json_has_the_reason_the_link_and_the_alert(daemon, hook, own, public, link):
    async with daemon(console=own, public=public) as store:
        commit(store, alert("a"))
    (body,) = hook.taken
    assert list(body) == ["schema", "id", "event", "reason", "link", "alert"]
    assert (body["schema"], body["reason"], body["link"]) == (1, "Nick<1> and Nick<2>", link)
    assert (body["alert"]["server"], body["alert"]["evidence"]) == ("one", {"kills": [0, 1]})


async def test_what_waits_survives_a_restart_unless_it_is_overtaken(daemon, hook, tmp_path):
    hook.status = 503
    async with daemon() as store:
        commit(store, *map(alert, ("kept", "dismissed", "retracted")), alert("erased-case", about=(3, 4)))
    with Store(tmp_path, AGGREGATES) as store:
        with store.admin(writing=True) as admin:
            admin.revise(alert("dismissed"), "dismissed")
            admin.revise(alert("retracted"), "retracted")
        forget_players(store, [player(3).id])
    assert b"erased-case" not in bytes_in(tmp_path)
    hook.status = 200
    async with daemon():
        pass
    assert heard(hook) == [("alert", "kept", 1)]


async def test_an_announced_case_is_retracted_once_whoever_retracts_it(daemon, hook):
    async with daemon() as store:
        commit(store, alert("a"))
    async with daemon() as store:
        commit(store, alert("a", 2))
    async with daemon(name=None, server="two") as store:
        commit(store, alert("a", 3, state="retracted"), server="two")
    for revision, state in ((3, "retracted"), (4, "open"), (5, "retracted")):
        async with daemon() as store:
            commit(store, alert("a", revision, state=state, final=False))
    assert heard(hook) == [("alert", "a", 1), ("retraction", "a", 3)]


async def test_a_retracted_case_is_announced_again_if_a_match_ends_with_it_open(daemon, hook):
    for revision, state in enumerate(("open", "retracted", "open", "open"), 1):
        async with daemon() as store:
            commit(store, alert("a", revision, state=state, final=True))
    assert heard(hook) == [("alert", "a", 1), ("retraction", "a", 2), ("alert", "a", 3)]
    assert len({body["id"] for body in hook.taken}) == 3


async def test_an_alert_that_may_have_arrived_is_retracted_too(daemon, hook):
    hook.then(HANG_UP)
    hook.status = 503
    async with daemon() as store:
        commit(store, alert("a"))
        await until(lambda: len(hook.requests) > 1)
    hook.status = 200
    async with daemon() as store:
        commit(store, alert("a", 2, state="retracted"))
    assert heard(hook) == [("retraction", "a", 2)]


async def test_daemons_on_one_store_do_not_each_send_it(daemon, hook):
    async with daemon() as one, daemon(server="two") as two:
        commit(one, alert("a"))
        commit(two, alert("a", 2), alert("b"), server="two")
    assert sorted(name for _, name, _ in heard(hook)) == ["a", "b"]


async def test_the_queue_is_bounded_in_length_and_age(daemon, hook, monkeypatch):
    monkeypatch.setattr(notices, "MOST_WAITING", 3)
    with capture_logs() as logged:
        async with daemon() as store:
            with monkeypatch.context() as past:
                past.setattr(time, "time", lambda: 1.0)
                commit(store, alert("stale"))
        async with daemon() as store:
            for name in "abcde":
                commit(store, alert(name))
    assert [name for _, name, _ in heard(hook)] == ["c", "d", "e"]
    assert sum("dropped" in line["event"] for line in logged) == 3


@pytest.mark.parametrize(
    ("name", "status", "headers", "answer"),
    [
        ("discord", 429, {}, b'{"retry_after": 0.3, "global": false}'),
        ("discord", 429, {"Retry-After": 0.3}, b"<html>"),
        ("discord", 200, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset-After": 0.3}, b"{}"),
        ("webhook", 503, {"Retry-After": 0.3}, b""),
    ],
)
async def test_a_pause_that_the_hook_asks_for_is_kept(daemon, hook, name, status, headers, answer):
    hook.then(status, headers, answer)
    async with daemon(name) as store:
        commit(store, alert("a"), alert("b"))
        await until(lambda: len(hook.taken) == 2)
    assert hook.requests[1].at - hook.requests[0].at >= 0.29


def test_retry_after_may_be_a_date_or_nonsense(hook):
    (webhook,) = hooks_in(Settings(webhook={"url": hook.url}))
    assert 500 < webhook.pause_s({"Retry-After": formatdate(time.time() + 600, usegmt=True)}, b"") <= 600
    pauses = [webhook.pause_s({"Retry-After": text}, b"") for text in ("soon", "nan", "-1", "1e99")]
    assert pauses == [0, 0, 0, 86_400]


async def test_failures_back_off_are_said_once_and_follow_no_redirect(daemon, hook):
    for _ in range(6):
        hook.then(307, {"Location": f"{hook.url}/elsewhere"})
    with capture_logs() as logged:
        async with daemon() as store:
            commit(store, alert("a"))
            await until(lambda: hook.taken)
    assert len({request.path for request in hook.requests}) == 1
    # The sixth span is 32 times the first, and the jitter takes at least half of it.
    assert hook.requests[6].at - hook.requests[5].at > 15 * delivery.FIRST_RETRY_S
    assert [line["log_level"] for line in logged] == ["warning", "info"]
    assert TOKEN not in str(logged)


@pytest.mark.parametrize(("statuses", "delivered"), [([400], ["b"]), ([500] * 5, ["b", "a"])])
async def test_one_bad_message_does_not_block_the_rest(daemon, hook, statuses, delivered):
    for status in statuses:
        hook.then(status)
    async with daemon() as store:
        commit(store, alert("a"), alert("b"))
        await until(lambda: hook.taken)
    assert [name for _, name, _ in heard(hook)] == delivered


async def test_a_deleted_discord_webhook_is_left_alone_and_nothing_is_lost(daemon, hook):
    hook.then(404)
    with capture_logs() as logged:
        async with daemon("discord") as store:
            commit(store, alert("a"), alert("b"))
            await until(lambda: logged)
    assert "set a working discord.url" in logged[0]["event"]
    assert len(hook.requests) == 1
    async with daemon("discord"):
        pass
    assert len(hook.taken) == 2


async def test_a_hook_that_hangs_does_not_hold_up_the_end(daemon, hook, monkeypatch):
    hook.then(HANG)
    with monkeypatch.context() as patch:
        patch.setattr("sidecar.daemon.notifying.DRAIN_S", 0.01)
        with capture_logs() as logged:
            async with daemon() as store:
                commit(store, alert("a"))
                await until(lambda: hook.requests)
    assert logged == []  # the request did not run into its timeout
    async with daemon():
        pass
    assert hook.requests[0].body["id"] == hook.taken[0]["id"]


async def test_a_locked_store_does_not_cause_a_repeat(daemon, hook, monkeypatch):
    mark, refusals = notices.Notices.mark, [StoreUnavailable("locked")] * 2

    def reluctant(self, notice, progress):
        if progress == notices.Progress.ANNOUNCED and refusals:
            raise refusals.pop()
        return mark(self, notice, progress)

    monkeypatch.setattr(notices.Notices, "mark", reluctant)
    for _ in range(2):
        async with daemon() as store:
            commit(store, alert("a"))
    assert (heard(hook), refusals) == ([("alert", "a", 1)], [])
