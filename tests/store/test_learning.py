import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidecar.match.aggregates import ACCOUNTS, Appearance
from sidecar.records import Step
from sidecar.state import StateCache
from sidecar.store import Store
from tests.support.stored import (
    AGGREGATES,
    RIVALRIES,
    Duel,
    case,
    commit_step,
    contents,
    match_step,
    on_both,
    other_program,
    player,
    put_model,
    record,
    refold,
    spelled,
)

ANN, BOB, CAT, DAN = EVERYONE = [player(number) for number in range(4)]


def learn(store, *records):
    return [commit_step(store, Step(record=each), server="one", send=False) for each in records]


def emptied(state):
    if isinstance(state, Path):
        shutil.rmtree(state, ignore_errors=True)
    else:
        with other_program(state) as connection:
            connection.execute("DROP SCHEMA IF EXISTS sidecar CASCADE")
    return state


@on_both
@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.integers(0, 9), st.sets(st.sampled_from(range(4))), st.sampled_from("ab"), st.booleans())
    )
)
def test_the_store_learns_what_memory_learns(state, matches):
    with Store(emptied(state), AGGREGATES) as store:
        expected, followed = StateCache(), store.load()
        for number, players, game, refresh in matches:
            match = record(number, [player(each) for each in players], game)
            assert learn(store, match) == [match.header.key not in expected.learned]
            expected.learn(match)
            if refresh:
                store.refresh(followed)
                assert contents(followed) == contents(expected)
        assert contents(store.load()) == contents(expected)
        refold(store, (each.id for each in EVERYONE))
        store.refresh(followed)
        assert contents(followed) == contents(store.load()) == contents(expected)


def test_refolding_restores_states_from_rows(state, store):
    learn(store, record(2, EVERYONE), record(1, EVERYONE))
    before = contents(store.load())
    with other_program(state) as connection:
        connection.execute(f"DELETE FROM ledger_states WHERE '{BOB.id}' IN (player, other)")
    assert contents(store.load()) != before
    refold(store, [BOB.id])
    assert contents(store.load()) == before


def test_a_repeated_match_changes_nothing(store):
    assert commit_step(store, match_step(1, [ANN, BOB]), server="one", send=True)
    before = contents(store.load()), store.pending("one", 99), store.retained("one", 99)
    repeat = replace(match_step(2, [CAT, DAN]), record=record(1, [CAT, DAN]))
    assert not commit_step(store, repeat, server="one", send=True)
    assert (contents(store.load()), store.pending("one", 99), store.retained("one", 99)) == before


def test_a_commit_that_fails_late_leaves_nothing(store):
    step = match_step(1, [ANN, BOB])
    step.cases[0].alert.evidence["not plain"] = object()
    with pytest.raises(NotImplementedError):
        commit_step(store, step, server="one", send=True)
    assert contents(store.load()) == contents(StateCache())
    assert commit_step(store, match_step(1, [ANN, BOB]), server="one", send=True)


def test_refresh_brings_in_only_what_another_writer_changed(store, other):
    learn(other, record(1, [ANN, BOB]))
    state_cache = store.load()
    changed = state_cache.table(ACCOUNTS).watch()
    changed.clear()
    step = match_step(2, [BOB, CAT])
    commit_step(other, step, server="two", send=False)
    put_model(other, "skill", b"old")
    put_model(other, "skill", b"new")
    store.refresh(state_cache)
    assert changed == {(BOB.id, ""), (CAT.id, "")}
    assert state_cache.models == {"skill": b"new"}
    assert state_cache.cases == {"case2": step.cases[0]}
    assert state_cache.learned == {"key1", "key2"}
    changed.clear()
    store.refresh(state_cache)
    assert not changed


def test_a_case_never_goes_back(store):
    def after(revision, provisional_in):
        commit_step(
            store, Step(cases=[case("c", [ANN, BOB], revision, provisional_in)]), server="one", send=False
        )
        kept = store.load().cases["c"]
        return kept.alert.revision, kept.provisional_in

    assert after(2, "m1") == (2, "m1")
    assert after(1, None) == (2, "m1")
    assert after(2, None) == (2, None)
    assert after(2, "m1") == (2, None)
    assert after(3, "m2") == (3, "m2")


def test_numpy_floats_are_stored(store):
    row = ACCOUNTS.row("", ANN.id, "", Appearance("Ann", True, False, True, played_s=np.float64(1.5)))
    learn(store, replace(record(1, []), rows=(row,)))
    assert store.load().table(ACCOUNTS).get(ANN.id).played_s == 1.5


def test_a_ledger_that_the_store_was_not_given_is_kept_but_not_written(state, store):
    learn(store, record(1, [ANN, BOB]))
    before = contents(store.load())
    with Store(state, [ACCOUNTS]) as narrow:
        assert list(narrow.load().tables) == [("accounts", "")]
        refold(narrow, [ANN.id])
        with pytest.raises(ValueError, match="rivalries"):
            learn(narrow, replace(record(2, []), rows=(RIVALRIES.row("", ANN.id, BOB.id, Duel(1)),)))
    assert contents(store.load()) == before


def test_threads_share_a_store(store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: learn(store, record(number, EVERYONE)), range(40)))
    assert store.load().table(ACCOUNTS).get(ANN.id).matches == 40


WRITER = """
import sys
from sidecar.settings import Settings
from sidecar.store import Store
from tests.support.stored import AGGREGATES, commit_step, match_step, player

print("ready", flush=True)
sys.stdin.readline()
with Store(Settings(state=sys.argv[1]).state, AGGREGATES) as store:
    for number in range(int(sys.argv[2]), int(sys.argv[3])):
        step = match_step(number, [player(0), player(1)])
        print(commit_step(store, step, server="one", send=True), flush=True)
"""


def start_writers(state, *spans):
    writers = [
        subprocess.Popen(
            [sys.executable, "-c", WRITER, spelled(state), *map(str, span)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=Path(__file__).parents[2],
        )
        for span in spans
    ]
    assert all(writer.stdout.readline() == "ready\n" for writer in writers)
    for writer in writers:
        print(file=writer.stdin, flush=True)
    return writers


@on_both
def test_processes_that_start_together_on_a_new_state_count_each_match_once(state):
    writers = start_writers(state, (0, 60), (30, 90), (60, 120))
    said = "".join(writer.communicate()[0] for writer in writers)
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert (said.count("True"), said.count("False")) == (120, 60)
    with Store(state, AGGREGATES) as store:
        assert store.load().table(ACCOUNTS).get(ANN.id).matches == 120


def test_a_killed_writer_leaves_only_whole_matches(state, store):
    (writer,) = start_writers(state, (0, 1_000_000))
    with writer:
        for _ in range(20):
            writer.stdout.readline()
        writer.kill()
    state_cache = store.load()
    learned = len(state_cache.learned)
    assert learned >= 20
    assert state_cache.table(ACCOUNTS).get(ANN.id).matches == len(state_cache.cases) == learned
    assert store.outbox_depths(["one"]) == {"one": 3 * learned}
