"""When a match was played, and when a player was last seen."""

import pytest
from msgspec.structs import replace

from sidecar.analysis.collusion import aggregates
from sidecar.analysis.collusion.aggregates import PAIRS
from sidecar.analysis.skill.rating import RATINGS
from sidecar.match.aggregates import ACCOUNTS
from sidecar.pipeline import AGGREGATES, Pipeline
from sidecar.settings import AnalysisSettings
from sidecar.store import Store
from tests.api.parts import ask, id_of, match
from tests.support.stored import commit_step

MAY_2012 = 1_336_400_000.0
MIDNIGHT = 1_800_057_600.0
HOUR = 3600


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path, AGGREGATES) as store:
        yield store


def read(store, events, at, *, date=None, live=False):
    state_cache = store.load()
    pipeline = Pipeline(AnalysisSettings(), state_cache, periodic=False, wall_clock=lambda: at)
    steps = list(pipeline.feed([replace(events[0], date=date), *events[1:]], live=live))
    for step in steps:
        commit_step(store, step, server="game", send=False)
    return [each.payload for step in steps for each in step.publications]


def by_last_seen(store, *names):
    return [each.name for each in ask(store, "players").players if each.name in names]


def test_the_day_on_which_a_log_is_read_gives_way_to_any_real_date(store):
    read(store, match(1, "Ada", "Bo"), MIDNIGHT)
    read(store, match(2, "Ada"), MIDNIGHT, date=MAY_2012)
    read(store, match(3, "Ada"), MIDNIGHT)
    ada, bo = (ask(store, "player", player=name) for name in ("Ada", "Bo"))
    assert (ada.first_seen, ada.last_seen, ada.undated) == (MAY_2012, MAY_2012, False)
    assert [each.played_at for each in ada.history] == [None, MAY_2012, None]
    assert bo.undated
    assert by_last_seen(store, "Ada", "Bo") == ["Ada", "Bo"]


def test_time_passes_between_dated_matches_that_follow_an_undated_one(store):
    later = MAY_2012 + aggregates.EXCESS_TEST.half_life_s
    for seed, date in enumerate((None, MAY_2012, later, MAY_2012 + HOUR)):
        read(store, match(seed, "Ada"), MIDNIGHT, date=date)
    state_cache = store.load()
    for aggregate, scope in ((RATINGS, "invented/ffa"), (PAIRS, "invented")):
        assert {state.date for state in state_cache.table(aggregate, scope).states.values()} == {later}
    with store.admin() as admin:
        headers = [header for header, _, _ in admin.history(ACCOUNTS, [id_of("Ada")])]
    state = None
    for header in headers:
        state = aggregates.fold_excess(state, aggregates.Excess(5, 1.0, 9, 2.0, 0.1, ()), header)
    assert state.date == later


def test_live_matches_of_one_day_have_their_times(store):
    for hour, name in enumerate(("Ada", "Bo", "Cy"), 9):
        read(store, match(hour, name), MIDNIGHT + hour * HOUR, live=True)
    assert by_last_seen(store, "Ada", "Bo", "Cy") == ["Cy", "Bo", "Ada"]
    (played,) = ask(store, "player", player="Bo").history
    assert (played.date, played.live, played.dated) == (MIDNIGHT + 10 * HOUR, True, False)


def test_the_time_of_day_changes_no_message(store, tmp_path):
    with Store(tmp_path / "replayed", AGGREGATES) as replayed:
        for hour in (1, 23):
            events, at = match(hour, "Ada"), MIDNIGHT + hour * HOUR
            assert read(store, events, at, live=True) == read(replayed, events, MIDNIGHT)
