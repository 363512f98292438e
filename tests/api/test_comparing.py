"""Simulated regulars, of whom Ada comes back as Mask. They test the plumbing, and not the accuracy."""

import json

import pytest

from sidecar.errors import SidecarError
from sidecar.ids import name_id
from sidecar.pipeline import AGGREGATES
from sidecar.store import Store
from tests.api.parts import ask, guid, play
from tests.support.command import sidecar
from tests.support.regulars import REGULARS, match, renamed

ADA, MASK = name_id("Ada"), name_id("Mask")
PLAYED = [
    *(match(REGULARS, seed) for seed in range(8)),
    *(match(renamed("Ada", "Mask"), seed) for seed in (20, 21)),
    match(renamed("Ada", "Stranger", 7), 22),
]


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return tmp_path_factory.mktemp("comparing")


@pytest.fixture(scope="module")
def store(state):
    with Store(state, AGGREGATES) as store:
        play(store, store.load(), *PLAYED)
        yield store


def test_two_accounts_have_one_chance_in_either_order_and_on_either_page(store):
    found = ask(store, "compare", ids=["Ada", "Mask"])
    assert found == ask(store, "compare", ids=[MASK, ADA])
    assert ([each.id for each in found.players], found.outcome) == ([MASK, ADA], "scored")
    assert found.p > 0.5 > ask(store, "compare", ids=["Ada", "Stranger"]).p
    weights = [clue.weight for clue in found.clues]
    assert weights == sorted(weights, reverse=True)
    assert weights[0] > 0
    for one, other in ((ADA, MASK), (MASK, ADA)):
        best = ask(store, "player", player=one, resembles=True).resembles[0]
        assert (best.id, best.p) == (other, found.p)


def test_there_is_no_chance_for_two_who_played_together_or_for_one_who_never_played(store):
    ask(store, "watch", ids=[guid("Absent")])
    for other, outcome in (("Bo", "played together"), (guid("Absent"), "too little")):
        found = ask(store, "compare", ids=["Ada", other])
        assert (found.outcome, found.p) == (outcome, None)
    for other, why in ((ADA, "one account"), (guid("Nobody"), "has not played")):
        with pytest.raises(SidecarError, match=why):
            ask(store, "compare", ids=["Ada", other])


def test_the_commands_go_from_a_resemblance_to_a_merge_and_back(store, state):
    def players(*words):
        return sidecar("players", *words, "--state", state).stdout

    assert f"Most resembles\n  {MASK}" in players("show", "Ada")
    said = players("compare", ADA, MASK)
    assert said.index("The chance that they are one person is") < said.index("\N{MULTIPLICATION SIGN}")
    assert json.loads(players("merge", MASK, ADA, "--json"))[0]["action"] == "merge"
    assert ask(store, "compare", ids=[ADA, MASK]).outcome == "merged"
    assert [each.name for each in ask(store, "player", player=ADA).merged] == ["Ada", "Mask"]
    assert ask(store, "audit")[0].names == {MASK: "Mask", ADA: "Ada"}
    assert "unmerge" in players("unmerge", MASK)
    assert players("compare", ADA, MASK) == said
