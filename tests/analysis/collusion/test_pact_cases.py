"""Groups, team modes, times to look at, sensitivity and allowed pairs, in simulated matches."""

import pytest

from sidecar.analysis.collusion import CollusionAnalysis
from sidecar.analysis.collusion.aggregates import PAIRS
from sidecar.analysis.collusion.pacts import find_cliques
from sidecar.analysis.protocol import Finding
from sidecar.events import Join, Kill, TeamChange
from sidecar.ids import account_id, name_id
from sidecar.messages import Alert, Player
from sidecar.pipeline.alerts import is_allowed
from sidecar.records import Case
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache
from tests.analysis.collusion.test_pacts import PACT, accused, alerts_of, evening
from tests.support.brawls import NAMES, joins, kills, match, sides, sparing
from tests.support.play import messages_of

TEAMS = ("red", "blue")
IN_TEAMS = [Join(0.0, slot, NAMES[slot], team=TEAMS[slot % 2]) for slot in range(8)]
STEAM = "STEAM_0:1:1234"


def clique(size):
    return lambda a, b: float(max(a, b) >= size)


def names(alert):
    return sorted(player.name for player in alert.players)


@pytest.mark.parametrize("size", [3, 4])
def test_a_clique_is_one_standing_alert(size):
    latest = {alert.case: alert for alert in alerts_of(evening(clique(size), players=8))}
    (alert,) = [alert for alert in latest.values() if alert.state == "open"]
    evidence = alert.evidence
    assert names(alert) == NAMES[:size]
    assert len(evidence["pairs"]) == size * (size - 1) // 2
    for parts in (evidence["pairs"], evidence["matches"]):
        assert sum(part["expected"] for part in parts) == pytest.approx(evidence["expected"])


def test_two_who_share_a_partner_but_fight_are_not_accused_together():
    events = evening(lambda a, b: PACT(a, b) * sparing((0, 2))(a, b), matches=10, players=7)
    assert accused(events) == {("P00", "P01"), ("P00", "P02")}


def test_a_clique_needs_evidence_on_every_pair():
    assert find_cliques({(0, 1): 99, (0, 2): 9, (1, 2): 0.05}, 1, 6) == [([0, 1], 99), ([0, 2], 9)]
    assert find_cliques({(0, 1): 99, (0, 2): 9, (1, 2): 0.5}, 1, 6) == [([0, 1, 2], 3)]


def test_the_cases_of_pairs_merge_when_they_become_a_clique():
    state_cache = StateCache()
    alerts_of(evening(lambda a, b: PACT(a, b) * sparing((0, 2))(a, b), players=7), state_cache)
    assert len([case for case in state_cache.cases.values() if case.alert.kind == "pact"]) == 2
    latest = {a.case: a for a in alerts_of(evening(clique(3), players=7, first=6), state_cache)}
    group, merged = sorted(latest.values(), key=lambda alert: alert.state)
    assert (group.state, names(group)) == ("open", NAMES[:3])
    assert merged.state == "retracted"
    assert merged.reason.startswith(f"Merged into case {group.case}")


def test_a_verdict_on_a_pair_does_not_spread_to_a_third():
    state_cache = StateCache()
    pair = alerts_of(evening(PACT, players=7), state_cache)[-1]
    state_cache.cases[pair.case] = Case(pair.model_copy(update={"state": "confirmed"}))
    alerts = alerts_of(evening(clique(3), players=7, first=6), state_cache)
    assert {alert.state for alert in alerts if names(alert) == NAMES[:3]} == {"open"}
    kept = state_cache.cases[pair.case].alert
    assert (kept.state, names(kept)) == ("confirmed", NAMES[:2])


def across_teams(a, b):
    return sides(2)(a, b) * PACT(a, b)


def test_opponents_who_spare_each_other_are_accused_and_team_mates_are_not():
    state_cache = StateCache()
    alerts = alerts_of(evening(across_teams, players=8, seated=IN_TEAMS, teams=True), state_cache)
    assert {tuple(names(alert)) for alert in alerts} == {("P00", "P01")}
    assert "matches as opponents" in alerts[-1].reason
    assert len(state_cache.table(PAIRS, "arena").states) == 16


def test_honest_teams_and_teams_of_two_are_not_accused():
    assert accused(evening(sides(2), matches=20, players=8, seated=IN_TEAMS, teams=True)) == set()
    assert accused(evening(across_teams, players=4, seated=IN_TEAMS[:4], teams=True)) == set()


def test_someone_who_changes_team_late_is_not_accused_with_old_team_mates():
    events = []
    for n in range(10):
        late = [TeamChange(601.0, 0, "blue"), Kill(602.0, victim=6, attacker=0)]
        events += match(IN_TEAMS, kills(n, range(8), sides(2)) + late, teams=True)
    assert accused(events) == set()


def test_a_stock_log_points_at_when_both_fought_the_same_player():
    events = []
    for n in range(4):
        scenes = [Kill(t + s, victim=4, attacker=s) for t in (700.0, 800.0, 900.0) for s in (0, 1)]
        events += match(joins(6), kills(n, range(6), PACT) + scenes)
    assert [shown["look_at"] for shown in alerts_of(events)[-1].evidence["matches"]] == [[700, 800, 900]] * 4


def test_accepting_more_false_alerts_catches_a_pact_sooner():
    def alerts(false_alerts):
        analysis = CollusionAnalysis(AnalysisSettings(false_alerts_per_100_matches=false_alerts))
        events = evening(sparing((0, 1), 0.25), matches=10)
        return sum(a.kind == "pact" for a in messages_of(events, Alert, analyses=[analysis], periodic=False))

    assert alerts(0.1) < alerts(2) < alerts(50)


@pytest.mark.parametrize(
    ("given", "allowed"),
    [
        ("p01", True),
        (STEAM, True),
        ("[U:1:2469]", True),
        ("76561197960268197", True),
        (account_id(STEAM), True),
        ("P02", False),
    ],
)
def test_an_allowed_pair_raises_nothing(given, allowed):
    seated = [Join(0.0, 1, "P01", account=STEAM) if join.slot == 1 else join for join in joins(6)]
    settings = AnalysisSettings(enabled=("collusion",), period_s=200, allowed_pairs=[[given, "P00"]])
    alerts = messages_of(evening(PACT, matches=3, seated=seated), Alert, settings=settings)
    assert any(alert.kind == "pact" for alert in alerts) != allowed


@pytest.mark.parametrize(
    ("kind", "players", "allowed"),
    [
        ("feeding", ["Bo", "Ada"], True),
        ("alias", ["Ada", "Bo"], False),
        ("pact", ["Ada", "Bo", "Cy"], False),
        ("pact", ["Ada", STEAM], False),
    ],
)
def test_allowing_a_pair_excuses_nothing_else(kind, players, allowed):
    named = [Player(id=name_id(name), name=name, verified=False) for name in players]
    assert is_allowed(Finding(kind, named, 1.0, "", {}), [("Ada", "Bo"), ("Ada", STEAM)], set()) == allowed
