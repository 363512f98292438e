"""Letting players go easy on each other."""

import json
import time

import pytest

from sidecar.errors import SidecarError
from sidecar.pipeline import AGGREGATES
from sidecar.privacy.erasure import forget_players
from sidecar.privacy.export import export_player
from sidecar.privacy.retention import expire_players
from sidecar.settings import RetentionSettings
from sidecar.store import Store
from tests.api.parts import ask, guid, id_of, match, play, raise_alias
from tests.support.command import sidecar

ADA, BO, CY = map(id_of, ("Ada", "Bo", "Cy"))


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path, AGGREGATES) as store:
        yield store


def pact(store, state_cache, *names, seeds=range(6)):
    play(store, state_cache, *(match(seed, *names, seconds=200, pact=(0, 1)) for seed in seeds))
    return ask(store, "alerts", kind="pact")


def actions(entries):
    return [entry.action for entry in entries]


def test_an_allowed_pair_raises_no_alert_until_it_is_disallowed(store):
    running = store.load()
    (entry,) = ask(store, "allow", ids=[guid("Bo").upper(), ADA], note="siblings", by="mod")
    assert (entry.action, set(entry.players), entry.note, entry.by) == ("allow", {ADA, BO}, "siblings", "mod")
    assert ask(store, "allow", ids=[ADA, BO]) == []
    assert pact(store, running, "Ada", "Bo") == []
    assert [(other.id, other.name) for other in ask(store, "player", player=ADA).allowed] == [(BO, "Bo")]

    assert actions(ask(store, "disallow", ids=[BO, ADA])) == ["disallow"]
    assert ask(store, "disallow", ids=[BO, ADA]) == ask(store, "player", player=ADA).allowed == []
    (alert,) = pact(store, running, "Ada", "Bo", seeds=[6])
    assert set(alert.mentions()) == {ADA, BO}


def test_allowing_a_case_dismisses_it_and_says_so_on_its_topic(store):
    (alert,) = pact(store, store.load(), "Ada", "Bo")
    done = ask(store, "allow", case=alert.case[:6], note="siblings")
    assert [(e.action, e.case, e.note) for e in done] == [
        ("allow", alert.case, "siblings"),
        ("dismiss", alert.case, ""),
    ]
    assert [json.loads(each.payload)["state"] for _, each in store.pending("game", 9)] == ["dismissed"]
    assert store.load().allowed == {frozenset((ADA, BO))}
    assert ask(store, "allow", case=alert.case) == []
    assert actions(ask(store, "disallow", case=alert.case)) == ["disallow"]
    assert (store.load().allowed, ask(store, "alerts")[0].state) == (set(), "dismissed")


def test_disallowing_part_of_a_group_leaves_its_other_pairs(store):
    ask(store, "allow", ids=[ADA, BO, CY])
    ask(store, "disallow", ids=[ADA, BO])
    assert store.load().allowed == {frozenset((ADA, CY)), frozenset((BO, CY))}


@pytest.mark.parametrize("verb", ["allow", "disallow"])
def test_a_mistake_is_named_and_changes_nothing(store, verb):
    case = raise_alias(store, "Bo", "Ada")
    for given, cause in [
        ({}, "give either"),
        ({"ids": [ADA, BO], "case": case}, "give either"),
        ({"ids": [ADA]}, "one player"),
        ({"ids": [ADA, guid("Ada")]}, "one player"),
        ({"ids": [ADA, "Bo"]}, "no player's id"),
        ({"ids": [id_of(str(n)) for n in range(65)]}, "at most 64"),
        ({"case": case}, "only pact and feeding"),
    ]:
        with pytest.raises(SidecarError, match=cause):
            ask(store, verb, **given)
    assert (ask(store, "audit"), ask(store, "alerts")[0].state) == ([], "open")


def test_it_covers_the_person_while_accounts_are_merged(store):
    running = store.load()
    play(store, running, match(20, "Ada"), match(21, "Cy"))
    case = raise_alias(store, "Cy", "Ada")
    ask(store, "allow", ids=[CY, BO])
    ask(store, "confirm", case=case)
    assert pact(store, running, "Ada", "Bo") == []
    assert [other.id for other in ask(store, "player", player=BO).allowed] == [ADA]
    ask(store, "undo", case=case)
    assert store.load().allowed == {frozenset((CY, BO))}
    ask(store, "confirm", case=case)
    ask(store, "disallow", ids=[ADA, BO])
    assert store.load().allowed == set()


def test_it_is_exported_outlasts_expiry_and_goes_with_an_erased_player(store):
    running = store.load()
    play(store, running, match(0, "Ada"))
    ask(store, "allow", ids=[ADA, BO, CY])
    store.refresh(running)
    assert export_player(store, ADA)["allowed"] == sorted([sorted([ADA, BO]), sorted([ADA, CY])])
    expire_players(store, RetentionSettings(), time.time() + 400 * 86_400)
    assert len(store.load().allowed) == 3
    forget_players(store, [ADA])
    store.refresh(running)
    assert running.allowed == {frozenset((BO, CY))}
    assert ADA not in json.dumps(export_player(store, BO))


def test_the_commands(store, tmp_path):
    def said(*args):
        done = sidecar(*args, "--state", tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (alert,) = pact(store, store.load(), "Ada", "Bo")
    assert "dismiss" in said("alerts", "allow", alert.case)
    assert f"Allowed with  {BO}  Bo" in said("players", "show", "Ada")
    assert "disallow" in said("players", "disallow", ADA, BO)
