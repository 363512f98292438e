import msgspec
import pytest

from sidecar.analysis.collusion import CollusionAnalysis
from sidecar.analysis.collusion.aggregates import FED, Suspicion
from sidecar.events import Join, Kill
from sidecar.ids import name_id
from sidecar.messages import Alert
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache
from tests.support.brawls import NAMES, joins, kills, match, published, sides, sparing
from tests.support.play import messages_of

DAY_S = 86_400.0
GIFTS = [Kill(31.0 + 60 * n, victim=0, attacker=1) for n in range(9)]
TEAMS = [Join(0.0, slot, NAMES[slot], team=("red", "blue")[slot % 2]) for slot in range(6)]


def evening(hostility=lambda a, b: 1.0, extra=(), matches=4, first=0, seated=None, **start):
    seated = seated or joins(6)
    return [
        event
        for n in range(first, first + matches)
        for event in match(seated, [*kills(n, range(len(seated)), hostility), *extra], **start)
    ]


def alerts_of(events, state_cache=None):
    return [
        alert for alert in published(events, Alert, state_cache, periodic=False) if alert.kind == "feeding"
    ]


def accused(events, state_cache=None):
    found = (alert for alert in alerts_of(events, state_cache) if not alert.matches_since)
    return {tuple(player.name for player in alert.players) for alert in found}


def test_feeding_is_one_case_that_a_person_can_check():
    events = evening(extra=GIFTS)
    alerts = alerts_of(events)
    last, fed = alerts[-1], [e for e in events if isinstance(e, Kill) and (e.victim, e.attacker) == (0, 1)]
    assert {alert.case for alert in alerts} == {last.case}
    assert last.reason.startswith(f"P00 died to P01 {len(fed)} times in 4 matches")
    assert last.evidence["seen"] == sum(shown["seen"] for shown in last.evidence["matches"]) == len(fed)
    assert last.evidence["expected"] == pytest.approx(4 * 120 / 30, rel=0.3)
    for shown in last.evidence["matches"]:
        assert shown["look_at"]
        assert set(shown["look_at"]) <= {kill.t for kill in fed}


def test_feeding_across_teams():
    assert accused(evening(sides(2), GIFTS, matches=6, seated=TEAMS, teams=True)) == {("P00", "P01")}


def test_honest_play_stays_within_the_allowance_of_false_alerts():
    styles = {
        "even": lambda a, b: 1.0,
        "weak": lambda a, b: 4.0 if b == 0 else 0.2 if a == 0 else 1.0,
        "strong": lambda a, b: 5.0 if a == 1 else 1.0,
        "weak and strong": lambda a, b: (4.0 if a == 1 else 1.0) * (3.0 if b == 0 else 1.0),
        "idle": lambda a, b: float(a != 0),
        "rivals": sparing((0, 1), 3.0),
        "bitter rivals": sparing((0, 1), 8.0),
    }
    cases = [(style, pair) for style, how in styles.items() for pair in accused(evening(how, matches=25))]
    assert len(cases) <= 0.6 / 100 * 25 * len(styles), cases


def test_a_pact_does_not_make_the_rest_look_fed():
    assert accused(evening(sparing((0, 1)), matches=20, seated=joins(4))) == set()


def test_opponents_are_expected_to_kill_each_other():
    assert accused(evening(sides(2), matches=20, seated=TEAMS, teams=True)) == set()


def test_a_lost_duel_before_the_others_arrive_is_not_feeding():
    events = []
    for n in range(6):
        duel = kills(n, [0, 1], lambda a, b: 3.0 if a == 1 else 1.0, count=20, seconds=300)
        events += match(joins(6), duel + kills(n, range(6), start=400))
    assert accused(events) == set()


def test_nothing_is_kept_or_said_of_a_bot():
    state_cache, seated = StateCache(), [Join(0.0, 0, "Sarge", bot=True), *joins(6)[1:]]
    assert accused(evening(extra=GIFTS, seated=seated), state_cache) == set()
    kept = {player for key in state_cache.table(FED, "arena").states for player in key}
    assert kept
    assert kept <= {name_id(name, bot=False) for name in NAMES}


@pytest.mark.parametrize(("days_later", "remembered"), [(1, True), (400, False)])
def test_evidence_is_stored_and_fades(days_later, remembered):
    state_cache = StateCache()
    assert accused(evening(extra=GIFTS, date=0.0), state_cache)
    table = state_cache.table(FED, "arena")
    for key, state in list(table.states.items()):
        table.put(key, msgspec.json.decode(msgspec.json.encode(state), type=Suspicion))
    later = match(joins(6), [*kills(9, range(6), count=30), *GIFTS[:5]], date=days_later * DAY_S)
    assert bool(accused(later, state_cache)) == remembered


def test_feeding_that_has_ended_is_not_repeated():
    state_cache = StateCache()
    alerts_of(evening(extra=GIFTS) + evening(matches=8, first=4), state_cache)
    assert accused(evening(matches=10, first=12), state_cache) == set()


def test_allowing_more_false_alerts_catches_it_sooner():
    def revisions(rate):
        analyses = [CollusionAnalysis(AnalysisSettings(false_alerts_per_100_matches=rate))]
        alerts = messages_of(evening(extra=GIFTS[:6], matches=6), Alert, analyses=analyses, periodic=False)
        return sum(alert.kind == "feeding" for alert in alerts)

    assert revisions(20) > revisions(0.1)
