from hypothesis import given
from hypothesis import strategies as st

from sidecar.events import Fire, Hurt, Input, Kill, Pickup, ShotHit, Spawn, WeaponChange
from sidecar.features.weapons import Shots, Trigger
from tests.support.counting import fed, group, made

ARMED = [Spawn(0, 0), WeaponChange(0, 0, "machinegun"), Pickup(1, 0, "weapon_rocketlauncher", "weapon")]


def toggles(*times):
    return [Input(t, 0, buttons=() if n % 2 else ("fire",)) for n, t in enumerate(times)]


def counted(events):
    return fed(made(Trigger), events).counts(0)


def test_holds_and_the_pauses_within_a_fight_are_timed():
    assert counted([Spawn(0, 0), *toggles(1, 1.1, 1.4, 2.2, 9)]) == {
        "fire_hold:0.075 to 0.15": 1,
        "fire_pause/tap:0.25 to 0.35": 1,
        "fire_hold:0.75 to 0.85": 1,
    }


def test_clicking_to_respawn_is_not_firing():
    assert not counted([Spawn(0, 0), Kill(1, 0), *toggles(2, 2.1, 2.2, 2.3)])
    assert not counted([Spawn(0, 0), Kill(1, 0), Fire(1, 0, "rail"), *toggles(2, 2.1, 2.2, 2.3)])


def test_in_a_log_without_spawns_a_life_counts_from_its_first_shot():
    clicks = toggles(0, 0.1, 1, 1.5, 9, 9.1, 11, 11.3)
    events = [*clicks[:3], Fire(1, 0, "rail"), *clicks[3:6], Kill(10, 0), *clicks[6:]]
    assert counted(events) == {"fire_hold:0.075 to 0.15": 1}


@given(st.lists(st.floats(0, 100), max_size=30).map(sorted))
def test_every_release_is_one_hold(times):
    assert sum(group(counted([Spawn(0, 0), *toggles(*times)]), "fire_hold").values()) == len(times) // 2


def test_only_the_first_choice_of_a_life_counts():
    shots = [Fire(1.2, 0, "machinegun"), Fire(2, 0, "rocket"), Fire(3, 0, "rocket"), Fire(9, 0, "machinegun")]
    assert counted([*ARMED, *shots]) == {"choice/machinegun or rocketlauncher:rocketlauncher": 1}


def test_weapons_are_lost_at_death():
    again = [Kill(2, 0), Spawn(3, 0), WeaponChange(3, 0, "machinegun"), Fire(5, 0, "machinegun")]
    assert not counted([*ARMED, *again])


def test_shots_are_no_misses_on_a_log_without_hits():
    shots = [Fire(t, 0, "rifle") for t in range(3)]
    assert not fed(Shots(3), shots).counts(0)
    counts = fed(Shots(3), [*shots, ShotHit(3, 0, "rifle")]).counts(0)
    assert group(counts, "aim/rifle") == {"hits": 1, "misses": 2}


def test_a_shot_that_hurts_several_hits_once_and_self_harm_is_no_hit():
    blast = [Hurt(2, victim, 0, "rocket", inferred=True) for victim in (1, 2)]
    shots = fed(Shots(3), [Fire(1, 0, "rocket"), *blast, Fire(5, 0, "rocket"), Hurt(5, 0, 0, "rocket")])
    assert shots.shots(0) == {"rocket": (2, 1)}
    assert shots.inferred
    assert not fed(Shots(3), [Hurt(0, 1, 0, "ak47", damage=5)]).inferred
