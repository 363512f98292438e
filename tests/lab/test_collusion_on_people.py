"""Fails when sides or pacts get worse on real matches. Each floor is a little under the measured figure."""

import pytest

from sidecar.lab.collusion import sides, trials
from sidecar.lab.recorded import read_matches
from sidecar.lab.report import Share
from sidecar.settings import AnalysisSettings
from tests.support import needs

pytestmark = pytest.mark.corpus

SETTINGS = AnalysisSettings(enabled=("collusion",))


@pytest.fixture(scope="module")
def matches():
    return list(read_matches([needs.corpus() / "communities/openarena-office/games.log.xz"], SETTINGS))


@pytest.mark.parametrize(("after_s", "floor"), [(60.0, 85), (float("inf"), 98)])
def test_hidden_teams_are_found(matches, after_s, floor):
    placed = Share.pooled(
        sides.place(match.until(match.first_fight_s + after_s), truth, SETTINGS).ours
        for match in matches
        if (truth := sides.declared_teams(match))
    )
    assert placed.trials > 200
    assert placed.percent >= floor


@pytest.mark.parametrize(("title", "floor"), [("Full pact", 97), ("Soft pact", 72)])
def test_staged_pacts_are_caught_and_bystanders_are_spared(matches, title, floor):
    [scenario] = [scenario for scenario in trials.SCENARIOS if scenario.title == title]
    caught = trials.catch(trials.stage_trials(matches, scenario), scenario, SETTINGS)
    assert caught.after[-1].trials > 30
    assert caught.after[-1].percent >= floor
    assert caught.bystanders.percent <= 10


def test_untouched_matches_raise_hardly_any_alert(matches):
    untouched = trials.leave_untouched(matches, SETTINGS, mid_match=False)
    assert untouched.matches > 200
    assert untouched.alerts.total() <= untouched.matches / 100
