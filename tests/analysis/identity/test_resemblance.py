import pytest

from sidecar.analysis.identity import IdentityAnalysis, resemblances
from sidecar.ids import name_id
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache, Watch
from tests.support.play import steps_of
from tests.support.regulars import history, match

MASK, ADA = name_id("Mask"), name_id("Ada")


@pytest.fixture
def known():
    state_cache, events = (
        StateCache(),
        history() + match({"Mask": 0, "Bo": 1, "Cy": 2, "Di": 3}, 10, turns=40),
    )
    steps_of(events, state_cache, analyses=[IdentityAnalysis(AnalysisSettings())], periodic=False)
    return state_cache


def test_only_those_who_could_be_the_same_person_are_listed_and_the_clues_add_up(known):
    best, *rest = resemblances(known, MASK)
    assert best.candidate.name == "Ada"
    assert {each.candidate.name for each in rest} == {"Ed", "Flo"}
    assert sum(clue.weight for clue in best.explain()) == pytest.approx(best.weight, abs=0.05)


def test_someone_who_played_beside_them_can_be_compared_but_has_no_chance(known):
    [found] = resemblances(known, MASK, [name_id("Bo"), MASK, "nobody"])
    assert (found.candidate.name, found.candidate.p, found.played_together) == ("Bo", 0, True)


def test_behaviour_can_be_asked_for_alone(known):
    [found] = resemblances(known, MASK, [ADA], behaviour_only=True)
    assert {clue.view for clue in found.explain()} == {"play"}


def test_a_ban_raises_the_chance_and_leaves_the_evidence(known):
    [before] = resemblances(known, MASK, [name_id("Ed")])
    known.watched[name_id("Ed")] = Watch("banned")
    [after] = resemblances(known, MASK, [name_id("Ed")])
    assert after.candidate.p > before.candidate.p
    assert after.weight == before.weight
