"""On a simulated server where the shipped model is wrong: the best players strafe least."""

import random
from functools import cache

import msgspec
import pytest
import structlog
from structlog.testing import capture_logs

from sidecar.analysis.skill.model import RapidModel, model_name, shipped
from sidecar.analysis.skill.refit import EXAMPLES, KEPT, attempt_name, refit
from sidecar.daemon.ingest import LogIngester
from sidecar.events import Input, Join
from sidecar.ids import name_id
from sidecar.pipeline import AGGREGATES, Pipeline
from sidecar.privacy.erasure import forget_players
from sidecar.privacy.export import export_player
from sidecar.records import Fitted
from sidecar.replay import drive
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache
from sidecar.store import Journal, Store
from tests.support.skilled import deathmatch, write_log
from tests.support.stored import put_model

SETTINGS = AnalysisSettings(enabled=("skill",))
SKILLS = {f"Regular{n}": n / 6 for n in range(14)}
MODEL, GONE = model_name("arena"), name_id("Regular3")


@cache
def match(seed):
    dice = random.Random(seed)
    events = deathmatch(SKILLS, seed, date=1.7e9 + 3600 * seed)
    keys = [
        Input(t, slot, forward=1, right=float(dice.random() > 0.1 + skill / 3))
        for slot, skill in enumerate(SKILLS.values())
        for t in (step / 2 for step in range(30))
    ]
    return sorted([*events, *keys], key=lambda event: event.t)


def replay(tmp_path, matches, store=None, *, periodic=False):
    state_cache = store.load() if store else StateCache()
    log = write_log(tmp_path / "games.jsonl", matches)
    list(drive([log], Pipeline(SETTINGS, state_cache, periodic=periodic), store, refit=True))
    return state_cache


@pytest.fixture(autouse=True)
def debug_log():
    """Outside live play a refit is logged at debug level."""
    before = structlog.get_config()["wrapper_class"]
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("debug"))
    yield
    structlog.configure(wrapper_class=before)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "state", AGGREGATES) as opened:
        yield opened


def test_a_daemon_that_restarts_refits_at_the_same_match_as_a_replay(tmp_path, store):
    assert MODEL not in replay(tmp_path, map(match, range(24))).models
    with capture_logs() as lines:
        replayed = replay(tmp_path, map(match, range(27)), periodic=True)
    assert [(line["event"], line["matches"]) for line in lines] == [("refitted the skill model", 25)]
    assert lines[0]["log_level"] == "debug", "a replay opens with its report"
    for count in (20, 27):
        log, live = write_log(tmp_path / "live.jsonl", map(match, range(count))), store.load()
        with Journal(tmp_path / "state", "game") as journal:
            ingester = LogIngester("game", log, SETTINGS, live, store, journal)
            while ingester.poll().busy:
                pass
            ingester.close()
    assert live.models[MODEL] == replayed.models[MODEL]
    for place, table in replayed.tables.items():
        assert live.tables[place].states == table.states
    assert len(live.table(EXAMPLES, "arena").get(GONE).looks) == KEPT


def test_a_live_matchs_messages_can_go_out_before_its_refit(tmp_path, store):
    log, live = write_log(tmp_path / "live.jsonl", map(match, range(24))), store.load()
    whole = write_log(tmp_path / "whole.jsonl", map(match, range(26))).read_bytes()
    with Journal(tmp_path / "state", "game") as journal:
        ingester = LogIngester("game", log, SETTINGS, live, store, journal)
        while ingester.poll().busy:
            pass
        with log.open("ab") as file:
            file.write(whole[log.stat().st_size :])
        while (news := ingester.poll()).busy and not news.send_first:
            pass
        assert (news.send_first, news.outbox, len(live.learned)) == (True, True, 25)
        assert MODEL not in live.models
        while ingester.poll().busy:
            pass
        ingester.close()
    assert live.models[MODEL] == replay(tmp_path, map(match, range(26))).models[MODEL]


def test_a_model_that_is_no_better_is_not_kept(tmp_path):
    state_cache = replay(tmp_path, map(match, range(25)))
    del state_cache.models[attempt_name("arena")]
    again = refit(state_cache, "arena")
    assert again.model is None
    assert "14 regulars" in again.verdict


def test_a_model_from_labels_is_left_alone(tmp_path, store):
    labelled = msgspec.structs.replace(shipped(), labelled=True).encode()
    put_model(store, MODEL, labelled)
    assert replay(tmp_path, map(match, range(25)), store).models[MODEL] == labelled


def test_a_withdrawn_model_is_refitted_without_the_erased_player(tmp_path, store):
    replay(tmp_path, map(match, range(25)), store)
    assert forget_players(store, [GONE], opt_out=True).withdrawn == (MODEL,)
    with capture_logs() as lines:
        state_cache = replay(tmp_path, [match(25)], store)
    assert "13 regulars" in lines[0]["input"]
    assert msgspec.json.decode(state_cache.models[MODEL], type=RapidModel).parts
    assert state_cache.table(EXAMPLES, "arena").get(GONE) is None
    assert export_player(store, GONE)["models_taught"] == []
    assert export_player(store, name_id("Regular4"))["models_taught"] == [MODEL]


@pytest.mark.parametrize(
    "meanwhile", [lambda s: forget_players(s, [GONE]), lambda s: put_model(s, MODEL, b"admin's")]
)
def test_a_fit_is_dropped_if_the_admin_acted_while_it_ran(store, meanwhile):
    state_cache = store.load()
    meanwhile(store)
    assert not store.put_fitted([Fitted(MODEL, b"late", [GONE])], state_cache)
    assert store.load().models.get(MODEL) != b"late"


def test_a_model_that_keeps_an_old_part_keeps_its_teachers(store):
    put_model(store, MODEL, b"old", [GONE])
    assert store.put_fitted([Fitted(MODEL, b"new", [name_id("Other")], inherits=True)], store.load())
    assert forget_players(store, [GONE]).withdrawn == (MODEL,)


def test_a_log_without_input_stores_no_examples_and_fits_nothing(tmp_path):
    with capture_logs() as lines:
        state_cache = replay(tmp_path, [deathmatch(SKILLS, seed) for seed in range(26)])
    assert (lines, state_cache.table(EXAMPLES, "arena").states) == ([], {})


def test_a_refit_keeps_the_play_part_that_was_trained(tmp_path, store):
    play = msgspec.structs.replace(shipped().parts["play"], curves=shipped().parts["play"].curves[:1])
    put_model(store, MODEL, RapidModel(1, {"play": play}).encode(), [name_id("Teacher")])
    model = msgspec.json.decode(replay(tmp_path, map(match, range(25)), store).models[MODEL], type=RapidModel)
    assert (model.parts.keys(), model.parts["play"]) == ({"play", "input"}, play)
    assert forget_players(store, [name_id("Teacher")]).withdrawn == (MODEL,)


def test_lobbies_of_newcomers_fit_nothing(tmp_path):
    lobbies = [
        [msgspec.structs.replace(e, name=f"{e.name}-{n}") if isinstance(e, Join) else e for e in match(n)]
        for n in range(26)
    ]
    with capture_logs() as lines:
        assert MODEL not in replay(tmp_path, lobbies).models
    assert lines == []
