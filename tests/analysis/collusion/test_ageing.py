"""Cases that later play does not bear out. The matches are simulated."""

import json

import pytest

from sidecar.messages import Alert, to_publication
from sidecar.pipeline.alerts import LAPSES_AFTER
from sidecar.records import Case
from sidecar.state import StateCache
from tests.analysis.collusion import test_betrayal, test_feeding
from tests.analysis.collusion.test_pacts import PACT, alerts_of, evening
from tests.support.brawls import joins, kills, match, published, sides

MARCH = 1_710_000_000.0


def honest(a, b):
    return 1.0


@pytest.fixture
def raised():
    state_cache = StateCache()
    return state_cache, alerts_of(evening(PACT, matches=3, date=MARCH), state_cache)[-1]


def test_a_pact_fades_with_honest_play_and_keeps_the_time_at_which_it_was_true(raised):
    state_cache, first = raised
    later = alerts_of(evening(honest, matches=1, first=3, date=MARCH), state_cache)
    pact = [first, *later][-1]  # one honest match does not yet outweigh three
    aged = alerts_of(evening(honest, matches=11, first=4, date=MARCH + 86_400), state_cache)
    assert [alert.matches_since for alert in aged] == list(range(1, LAPSES_AFTER + 1))
    assert [alert.state for alert in aged] == ["open"] * (LAPSES_AFTER - 1) + ["retracted"]
    assert first.p > pact.p > aged[0].p > aged[-1].p
    assert aged[-1].reason == f"{pact.reason} Since then, {LAPSES_AFTER} matches have not borne it out."
    assert {(alert.case, alert.match, alert.played_at) for alert in aged} == {(pact.case, pact.match, MARCH)}


def test_a_pact_that_resumes_is_fresh_again(raised):
    state_cache, pact = raised
    alerts_of(evening(honest, matches=2, first=3), state_cache)
    last = alerts_of(evening(PACT, matches=5, first=5), state_cache)[-1]
    assert (last.case, last.state, last.matches_since) == (pact.case, "open", 0)
    assert last.p > 0.9
    assert "Since then" not in last.reason


def test_matches_without_one_of_them_do_not_age_it(raised):
    state_cache, _ = raised
    assert alerts_of(match(joins(6)[1:], kills(9, range(1, 6), honest)), state_cache) == []


def test_a_verdict_does_not_age(raised):
    state_cache, pact = raised
    state_cache.cases[pact.case] = Case(pact.model_copy(update={"state": "confirmed"}))
    later = alerts_of(evening(honest, matches=12, first=3), state_cache)
    assert {(alert.state, alert.matches_since) for alert in later} <= {("confirmed", 0)}
    assert state_cache.cases[pact.case].alert.state == "confirmed"


def test_feeding_lapses():
    events = test_feeding.evening(extra=test_feeding.GIFTS * 2) + test_feeding.evening(matches=16, first=4)
    states = [alert.state for alert in test_feeding.alerts_of(events)]
    assert (states[0], states[-1]) == ("open", "retracted")


def test_betrayal_lapses():
    def play(n):
        return kills(n, range(8), test_betrayal.traitor if n < 3 else sides(2, 0.03))

    states = [alert.state for alert in test_betrayal.alerts_of(play, matches=15)]
    assert (states[0], states[-1]) == ("open", "retracted")


def test_the_time_of_an_alert_is_no_part_of_its_payload():
    alert = published(evening(PACT, matches=3, date=MARCH), Alert, periodic=False)[-1]
    payload = to_publication(alert, "game").payload
    assert to_publication(alert.model_copy(update={"played_at": 1.0}), "game").payload == payload
    assert "played_at" not in json.loads(payload)
