import pytest
from msgspec.structs import replace

from sidecar.events import Join, TeamChange
from sidecar.messages import Alert
from tests.support.brawls import NAMES, kills, match, published, sides

SEATED = [Join(0.0, slot, NAMES[slot], team=("red", "blue")[slot % 2]) for slot in range(8)]


def traitor(a, b):
    """Slot 0 hunts their own team."""
    return float(b % 2 == 0) if a == 0 else sides(2, 0.03)(a, b)


def alerts_of(play, matches=4, teams=True):
    events = [event for n in range(matches) for event in match(SEATED, play(n), teams=teams)]
    return [alert for alert in published(events, Alert, periodic=False) if alert.kind == "team-betrayal"]


def accused(play, **options):
    return {player.name for alert in alerts_of(play, **options) for player in alert.players}


def test_a_traitor_is_one_case_that_a_person_can_check():
    alerts = alerts_of(lambda n: kills(n, range(8), traitor))
    own = [kill.t for n in range(4) for kill in kills(n, range(8), traitor) if kill.attacker == 0]
    last = alerts[-1]
    assert {alert.case for alert in alerts} == {last.case}
    assert last.reason.startswith(f"P00 began {len(own)} fights in 4 matches, and {len(own)} of them were")
    assert last.evidence["seen"] == len(own) > 10 * last.evidence["expected"]
    assert {t for shown in last.evidence["matches"] for t in shown["look_at"]} <= set(own)


def test_team_mates_who_defend_themselves_are_not_accused():
    def hostility(a, b):
        return traitor(0, a) if b == 0 else traitor(a, b)

    assert accused(lambda n: kills(n, range(8), hostility), matches=15) == {"P00"}


@pytest.mark.parametrize("friendly_fire", [0.0, 0.1, 0.4, 1.0])
def test_friendly_fire_that_everyone_shares_accuses_nobody(friendly_fire):
    assert accused(lambda n: kills(n, range(8), sides(2, friendly_fire)), matches=15) == set()


def test_teams_in_a_free_for_all_mean_nothing():
    assert accused(lambda n: kills(n, range(8), traitor), teams=False) == set()


@pytest.mark.parametrize("how", [{"weapon": "hegrenade"}, {"weapon": "rocket", "means": "splash"}])
def test_explosives_are_left_out(how):
    def play(n):
        return [replace(k, **how) if k.attacker == 0 else k for k in kills(n, range(8), traitor)]

    assert accused(play) == set()


@pytest.mark.parametrize("movers", [[0], range(8)], ids=["one switches", "half-time"])
def test_a_change_of_team_is_followed(movers):
    side = {slot: (slot + (slot in movers)) % 2 for slot in range(8)}
    changes = [TeamChange(201.0, slot, ("red", "blue")[side[slot]]) for slot in movers]

    def play(n):
        after = kills(n, range(8), lambda a, b: float(side[a] != side[b]), start=202)
        return [*kills(n, range(8), sides(2), count=40, seconds=200), *changes, *after]

    assert accused(play) == set()
