"""Expiry, erasure and training, where many servers and daemons share the store."""

import json
import time
from types import SimpleNamespace

import pytest

from sidecar.analysis.skill.model import shipped
from sidecar.errors import SidecarError
from sidecar.lab.skill.training import Trained, save
from sidecar.messages import Publication
from sidecar.pipeline import AGGREGATES as PIPELINE_LEDGERS
from sidecar.privacy.erasure import forget_players
from sidecar.privacy.export import export_player
from sidecar.privacy.retention import expire_players
from sidecar.records import Step
from sidecar.settings import RetentionSettings
from sidecar.store import Store
from tests.support.command import sidecar
from tests.support.stored import AGGREGATES, case, commit_step, match_step, on_postgresql, player, spelled
from tests.support.waiting import wait_until

ANN, BOB, CAT = (player(number) for number in range(3))
NEXT_YEAR = time.time() + 400 * 86_400


def waiting(store, server):
    return [(each.topic, each.payload) for _, each in store.pending(server, 99)]


def test_expiry_clears_a_rating_only_where_the_broker_has_one(store):
    commit_step(store, match_step(1, [ANN]), server="one", send=False)
    commit_step(store, match_step(2, [BOB], "two"), server="two", send=False)
    topic = f"sidecar/two/skill/{ANN.id}"
    deletion = Publication(topic, "", retain=True, durable=True, mentions=(ANN.id,))
    commit_step(store, Step([deletion]), server="two", send=True)

    assert expire_players(store, RetentionSettings(), NEXT_YEAR) == 2

    assert waiting(store, "one") == [(f"sidecar/one/skill/{ANN.id}", "")]
    assert sorted(waiting(store, "two")) == sorted([(topic, ""), (f"sidecar/two/skill/{BOB.id}", "")])


def test_forgetting_twice_queues_one_deletion_for_each_server(store):
    commit_step(store, match_step(1, [ANN]), server="one", send=False)
    commit_step(store, match_step(2, [BOB], "two"), server="two", send=False)
    for _ in range(2):
        forget_players(store, [ANN.id])
        for server in ("one", "two"):
            assert waiting(store, server) == [(f"sidecar/{server}/skill/{ANN.id}", "")]


@on_postgresql
def test_one_daemon_looks_for_the_overdue_and_another_takes_over(state, store):
    with Store(state, AGGREGATES) as first:
        assert expire_players(first, RetentionSettings(), NEXT_YEAR) == 0
        commit_step(store, match_step(1, [ANN]), server="one", send=False)
        assert expire_players(store, RetentionSettings(), NEXT_YEAR) == 0
    wait_until(lambda: expire_players(store, RetentionSettings(), NEXT_YEAR) == 1)


@pytest.mark.parametrize("erased", [ANN, CAT], ids=["a teacher", "someone else"])
def test_a_model_is_not_saved_if_a_teacher_was_erased_during_training(store, other, erased):
    games = [SimpleNamespace(name="arena", names=[ANN.id, BOB.id])]
    trained = [Trained("arena", shipped(), {}, {}, {})]
    state_cache = store.load()
    forget_players(other, [erased.id])
    if erased is ANN:
        with pytest.raises(SidecarError, match="train again"):
            save(store, state_cache, games, trained)
    else:
        save(store, state_cache, games, trained)
    assert export_player(store, BOB.id)["models_taught"] == ([] if erased is ANN else ["skill/arena"])


@on_postgresql
def test_alerts_and_audit_work_on_postgresql(state):
    def answer(*args):
        done = sidecar(*args, "--json", "--state", spelled(state))
        assert done.returncode == 0, done.stderr
        return json.dumps(json.loads(done.stdout))

    with Store(state, PIPELINE_LEDGERS) as store:
        commit_step(store, Step(cases=[case("abcdef12", [ANN, BOB])]), server="one", send=False)
    answer("alerts", "dismiss", "abcdef", "--note", "old friends")
    assert "abcdef12" in answer("alerts", "list", "--only", "dismissed")
    assert "old friends" in answer("audit", "--case", "abcdef")
