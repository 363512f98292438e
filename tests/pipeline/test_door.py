"""`arrival`: once for each visit."""

import pytest

from sidecar.events import Join, Kill, MatchEnd, MatchStart, Quit, Rename
from sidecar.ids import account_id, name_id
from sidecar.messages import Alert, Identity
from sidecar.pipeline import Pipeline
from sidecar.records import Case
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache, Watch
from tests.support.play import learn_from, messages_of, steps_of

GUID, OTHER_GUID = "ab" * 16, "cd" * 16
VEX = account_id(GUID)


@pytest.fixture
def banned():
    state_cache = StateCache()
    state_cache.watched[VEX] = Watch("banned", "a private note")
    return state_cache


def level(start, *, vex=True, seconds=600, date=None, quits=True):
    """As Quake logs it: everyone joins at its start, and leaves after its end."""
    joins = [Join(start, 0, "Ada"), Join(start, 1, "Bo"), *[Join(start, 2, "Vex", GUID)] * vex]
    kills = [Kill(start + t, t % 2, len(joins) - 1, f"gun{start}") for t in range(1, seconds, 21)]
    end = start + seconds
    leaving = [Quit(end, each.slot) for each in joins if quits]
    return [MatchStart(start, "arena", "yard", "ffa", date=date), *joins, *kills, MatchEnd(end), *leaving]


def arrivals(events, state_cache):
    return [each for each in messages_of(events, Alert, state_cache) if each.kind == "arrival"]


@pytest.mark.parametrize("before", [[], level(0, vex=False)], ids=["in a match", "between matches"])
def test_it_is_raised_by_the_join_itself(banned, before):
    pipeline = Pipeline(AnalysisSettings(), banned)
    learn_from(pipeline, pipeline.feed(before))
    (step,) = pipeline.feed([Join(700, 5, "Vex", GUID)])
    (alert,) = (each.message for each in step.publications if each.durable)
    assert (alert.kind, alert.mentions(), alert.watched) == ("arrival", (VEX,), {VEX: "banned"})
    assert "private" not in alert.model_dump_json()


@pytest.mark.parametrize(
    ("events", "visits"),
    [
        ([*level(0), *level(620), *level(1240)], 1),
        ([*level(0), *level(0), *level(0)], 1),
        ([*level(0, quits=False), *level(620, quits=False)], 1),
        ([*level(0)[:-4], Join(599, 2, "Vex", GUID)], 1),
        ([*level(0)[:-4], Quit(599, 2), Join(660, 4, "Vexed", GUID)], 1),
        ([*level(0)[:-4], Quit(599, 2), Join(1599, 2, "Vex", GUID)], 2),
        ([*level(0), *level(620, vex=False, seconds=60), *level(700)], 2),
        ([*level(0), *level(9000)], 2),
        ([*level(0, date=1e9, quits=False), *level(0, date=1e9 + 86_400)], 2),
    ],
)
def test_it_is_raised_once_for_each_visit(banned, events, visits):
    found = arrivals(events, banned)
    assert [alert.evidence["visits"] for alert in found] == list(range(1, visits + 1))
    assert len({alert.case for alert in found}) == 1


def test_a_merged_account_and_a_name_taken_after_joining_raise_it(banned):
    banned.merged[account_id(OTHER_GUID)] = VEX
    banned.watched[name_id("Nyx")] = Watch("watched")
    events = [Join(0, 0, "Mask", OTHER_GUID), Join(1, 1, "UnnamedPlayer"), Rename(2, 1, "Nyx")]
    merged, named = arrivals(events, banned)
    assert (merged.mentions(), merged.evidence["came_as"]["id"]) == ((VEX,), account_id(OTHER_GUID))
    assert "by name only" in named.reason


@pytest.mark.parametrize("verdict", ["confirmed", "dismissed"])
def test_a_verdict_covers_one_visit(banned, verdict):
    pipeline = Pipeline(AnalysisSettings(), banned)
    learn_from(pipeline, pipeline.feed(level(0)))
    (case,) = banned.cases
    banned.cases[case] = Case(banned.cases[case].alert.model_copy(update={"state": verdict, "revision": 2}))
    learn_from(pipeline, pipeline.feed(level(620)))
    assert banned.cases[case].alert.state == verdict
    learn_from(pipeline, pipeline.feed(level(9000)))
    assert (banned.cases[case].alert.state, banned.cases[case].alert.revision) == ("open", 3)


def test_a_backlog_raises_none_nor_does_the_visit_that_it_ends_in(banned):
    pipeline = Pipeline(AnalysisSettings(), banned)
    learn_from(pipeline, pipeline.feed(level(0), backlog=True))
    learn_from(pipeline, pipeline.feed(level(620)))
    assert not banned.cases


def test_a_restart_raises_none_again(banned):
    first, second = level(0), [*level(620)[:-4], Quit(1219, 2), Join(2000, 2, "Vex", GUID)]
    steps = steps_of(first + second, banned)
    boundary = [step.boundary for step in steps if step.boundary][-1]
    assert [case.alert.revision for case in banned.cases.values()] == [2]
    resumed = Pipeline(AnalysisSettings(), banned, resume=boundary.resume)
    assert not any(step.cases for step in resumed.feed((first + second)[boundary.position :]))


def test_only_what_admins_read_has_the_mark(banned):
    said = [each for step in steps_of(level(0), banned) for each in step.publications]
    assert {type(each.message) for each in said if "banned" in each.payload} == {Alert, Identity}
